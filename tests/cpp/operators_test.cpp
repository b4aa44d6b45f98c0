// Data movement, with the planner's own choices.
#include <algorithm>
#include <numeric>

#include "fixture.h"
#include "random_cases.h"

namespace riffle::test {
namespace {

using Values = std::vector<int32_t>;

Values count_to(int size) {
  Values values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

RIFFLE_ON_EVERY_BACKEND(Movement);

TEST_P(Movement, MatchesTheReferenceOnRandomShapesStridesAndAlignments) {
  RandomCases random(1);
  for (int i = 0; i < rounds(3000) && !HasFailure(); ++i) {
    const size_t misalign = random.one_in(2) ? 0 : random.between(1, 63);
    expect_right(random.movement(), {misalign, false, true});
  }
}

TEST_P(Movement, OfAnotherCaseIsNoticedByTheCheck) {
  Trial trial(parse_case("transpose dtype=f32 shape=4,4 out_strides=5,1"), *hardware);
  for (const char* wrong :
       {"transpose dtype=f32 shape=4,4 out_strides=5,1 perm=0,1", "transpose dtype=f32 shape=4,4"}) {
    EXPECT_NE(trial.check(*value_of(detail::make_plan(parse_case(wrong).problem(), device)), device), "");
  }
}

TEST_P(Movement, ChannelUnshuffleIsTheInverseAndNotTheShuffleAgain) {
  const Buffer x = upload(count_to(6));
  const Buffer y = upload(Values(6));
  const Tensor in(x.at(), i32, {1, 6});
  const Tensor out(y.at(), i32, {1, 6});
  ASSERT_TRUE(succeeds(channel_unshuffle(in, out, {2}, device)));
  EXPECT_EQ(download<int32_t>(y), (Values{0, 2, 4, 1, 3, 5}));
  ASSERT_TRUE(succeeds(channel_shuffle(in, out, {2}, device)));
  EXPECT_EQ(download<int32_t>(y), (Values{0, 3, 1, 4, 2, 5}));
  ASSERT_TRUE(succeeds(channel_unshuffle(out, in, {2}, device)));
  EXPECT_EQ(download<int32_t>(x), count_to(6));
}

TEST_P(Movement, PixelUnshuffleFollowsTheOrder) {
  const Buffer x = upload(count_to(8));
  const Buffer y = upload(Values(8));
  const Tensor in(x.at(), i32, {1, 2, 2, 2});
  const Tensor out(y.at(), i32, {1, 8, 1, 1});
  ASSERT_TRUE(succeeds(pixel_unshuffle(in, out, {2}, device)));
  EXPECT_EQ(download<int32_t>(y), count_to(8));
  ASSERT_TRUE(succeeds(pixel_unshuffle(in, out, {2, Layout::nchw, Order::dcr}, device)));
  EXPECT_EQ(download<int32_t>(y), (Values{0, 4, 1, 5, 2, 6, 3, 7}));
}

TEST_P(Movement, PixelShuffleNeverGuessesTheLayout) {
  const Buffer x = upload(count_to(16));
  const Buffer y = upload(Values(16));
  const Tensor in(x.at(), i32, {1, 4, 2, 2});
  const Tensor out(y.at(), i32, {1, 1, 4, 4});
  ASSERT_TRUE(succeeds(pixel_shuffle(in, out, {2}, device)));
  EXPECT_EQ(download<int32_t>(y), (Values{0, 4, 1, 5, 8, 12, 9, 13, 2, 6, 3, 7, 10, 14, 11, 15}));
  EXPECT_TRUE(fails_with(pixel_shuffle(in, out, {2, Layout::nhwc}, device),
                         "2 channels are not divisible by factor^2 = 4"));
}

TEST_P(Movement, EmptyTensorsMayBeNullAndAreStillChecked) {
  const Tensor empty(nullptr, f32, {6, 0, 6});
  const Tensor flat(nullptr, f32, {1, 1, 1, 1, 0});
  EXPECT_TRUE(succeeds(channel_shuffle(empty, empty, {2}, device)));
  EXPECT_TRUE(succeeds(pixel_shuffle(flat, flat, {1}, device)));
  EXPECT_TRUE(fails_with(transpose(empty, empty, {1, 0, 2}, device), "expected [0, 6, 6]"));
  EXPECT_EQ(Chain({f32, {0, 8, 3, 5}}).pixel_shuffle({2}).output()->shape, (Dims{0, 2, 6, 10}));
}

TEST_P(Movement, TakesRank32AndTwentyLoopsThatDoNotMerge) {
  std::string shape = "2";
  for (int axis = 1; axis < 32; ++axis) shape += axis < 20 ? ",2" : ",1";
  expect_right("transpose dtype=u16 shape=" + shape);
}

TEST_P(Movement, TakesLoopsLongerThanAGridSide) {
  expect_right("transpose dtype=f16 shape=1,1440,2560,3 perm=0,3,1,2");
  expect_right("transpose dtype=u8 shape=70001,8,12 perm=0,2,1");
  expect_right("transpose dtype=u8 shape=4200001,5 perm=1,0");
  expect_right("transpose dtype=u8 shape=5,4200001 perm=1,0");
}

TEST_P(Movement, TakesOddSizesWhoseLastElementsGetALaunchOfTheirOwn) {
  expect_right("transpose dtype=u8 shape=9000001");
  expect_right("prelu dtype=f16 shape=4500007 mode=scalar");
}

TEST_P(Movement, WritesASliceOfAConcatenationAndNothingBesideIt) {
  expect_right("channel_shuffle dtype=f32 shape=2,12,5,5 groups=2 out_strides=600,25,5,1");
  expect_right("channel_shuffle dtype=u8 shape=2,5,5,116 groups=2 layout=nhwc out_strides=5800,1160,232,1");
}

TEST_P(Movement, TakesAnOutputWhoseAxesInterleaveWithoutMeeting) {
  expect_right("transpose dtype=f32 shape=2,3 out_strides=2,3");
}

RIFFLE_ON_EVERY_BACKEND(Chains);

TEST_P(Chains, EqualTheirStepsOneByOneOrNameTheStepToCutAt) {
  RandomCases random(2);
  int fused = 0;
  for (int i = 0; i < rounds(1600) && !HasFailure(); ++i) {
    const std::string line = random.chain();
    const Status status = detail::make_plan(parse_case(line).problem(), device).status();
    if (status.ok()) {
      expect_right(line, {0, false, true});
      ++fused;
    } else {
      EXPECT_TRUE(fails_with(status, "cut the chain", Code::unsupported)) << line;
    }
  }
  EXPECT_GT(fused, rounds(1600) * 2 / 3);
}

TEST_P(Chains, OfRealNetworksFuse) {
  expect_right("pixel_shuffle dtype=f16 shape=2,16,10,24 factor=2 | prelu mode=channel");
  expect_right(
      "pixel_shuffle dtype=f16 shape=2,5,6,128 factor=2 layout=nhwc | prelu mode=channel layout=nhwc");
  expect_right("prelu dtype=f32 shape=2,12,7,7 | channel_shuffle groups=2");
  expect_right("pixel_shuffle dtype=f16 shape=1,48,9,16 factor=4 | transpose perm=0,2,3,1");
  expect_right("reshape dtype=f16 shape=2,10,96 to=2,10,3,32 | transpose perm=0,2,1,3 | reshape to=6,10,32");
  expect_right(
      "reshape dtype=f32 shape=2,14,14,12 to=2,2,7,2,7,12 | transpose perm=0,1,3,2,4,5 | reshape "
      "to=-1,49,12");
  expect_right(
      "reshape dtype=f32 shape=2,3,32,32 to=2,3,2,16,2,16 | transpose perm=0,2,4,3,5,1 | reshape to=2,4,768");
}

TEST_P(Chains, FlipAndSliceAsPythonDoes) {
  const Buffer x = upload(count_to(6));
  const auto result = [&](const Chain& chain) {
    const Plan plan = value_of(chain.plan(device));
    const Buffer y = upload(Values(6, -1));
    require(plan.run(x.at(), y.at(), device));
    return download<int32_t>(y);
  };
  const auto row = [] { return Chain({i32, {6}}); };
  EXPECT_EQ(result(row().flip(-1)), (Values{5, 4, 3, 2, 1, 0}));
  EXPECT_EQ(result(row().slice(0, 1, -1)), (Values{1, 2, 3, 4, -1, -1}));
  EXPECT_EQ(result(row().slice(0, -100, INT64_MAX, 4)), (Values{0, 4, -1, -1, -1, -1}));
  EXPECT_EQ(result(row().slice(0, INT64_MAX, INT64_MIN, -2)), (Values{5, 3, 1, -1, -1, -1}));
  EXPECT_EQ(result(row().slice(0, 4, 0, INT64_MIN)), (Values{4, -1, -1, -1, -1, -1}));
  EXPECT_EQ(result(row().slice(0, 4, 2)), Values(6, -1));
  EXPECT_EQ(result(row().reshape({2, 3}).flip(0).slice(1, 0, 2).transpose()), (Values{3, 0, 4, 1, -1, -1}));
}

TEST_P(Chains, FlipAndSliceElementsOfEveryWidth) {
  for (const std::string dtype : {"u8", "f16", "f32", "f64", "c32", "c64", "c128"})
    expect_right("flip dtype=" + dtype + " shape=7,40 axis=1 | slice axis=0 start=2");
}

TEST_P(Chains, SliceAShuffledAxisInOnePassOnlyWhereLoopsAreLeft) {
  const std::string shuffled = "pixel_shuffle dtype=f32 shape=1,16,5,12 factor=4 | prelu | slice axis=3 ";
  for (const char* bounds :
       {"start=4 stop=-8", "start=1 step=2", "start=3 step=8", "start=5 stop=7", "step=-2"})
    expect_right(shuffled + bounds);
  EXPECT_TRUE(fails_with(make_plan(parse_case(shuffled + "start=1").problem(), device).status(),
                         "step 3 (slice): this is no single strided pass", Code::unsupported));
}

TEST_P(Chains, ThatSliceOrFlipRunInPlaceOnlyIfNothingMoves) {
  const auto may_run_in_place = [&](const std::string& rest) {
    const detail::Case item = parse_case("prelu dtype=f32 shape=4,6 | " + rest);
    return value_of(make_plan(item.problem(), device))->footprint.may_run_in_place;
  };
  EXPECT_TRUE(may_run_in_place("flip axis=1 | slice axis=1 step=-1"));
  EXPECT_FALSE(may_run_in_place("flip axis=1 out_strides=6,-1"));
  EXPECT_FALSE(may_run_in_place("slice axis=0 start=1"));
}

TEST_P(Chains, ThatAreNoSinglePassSaySo) {
  Chain chain({f32, {2, 3}});
  chain.transpose().reshape({2, 3});
  EXPECT_TRUE(succeeds(chain.plan(device).status()));
  EXPECT_TRUE(
      fails_with(Chain(chain).transpose().plan(device).status(), "step 3 (transpose)", Code::unsupported));
  EXPECT_TRUE(
      fails_with(chain.plan({f32, {2, 3}, {4, 1}}, device).status(), "step 2 (reshape)", Code::unsupported));
  const TensorDesc one(f32, {1});
  EXPECT_TRUE(fails_with(chain.prelu(one).prelu(one).plan(device).status(),
                         "step 4 (prelu): a chain has at most one", Code::unsupported));
}

TEST_P(Chains, GivePlansThatOutliveThemAndDescribeThemselves) {
  const Plan plan = value_of(Chain({i32, {2, 3}}).transpose().plan(device));
  EXPECT_EQ(plan.output().shape, (Dims{3, 2}));
  EXPECT_NE(std::string(plan.describe()).find(plan.kernel()), std::string::npos);
  const Buffer x = upload(count_to(6));
  const Buffer y = upload(Values(6));
  ASSERT_TRUE(succeeds(plan.run(x.at(), y.at(), device)));
  EXPECT_EQ(download<int32_t>(y), (Values{0, 3, 1, 4, 2, 5}));
}

}  // namespace
}  // namespace riffle::test
