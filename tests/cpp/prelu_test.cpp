#include <cfenv>
#include <cmath>
#include <numeric>

#include "fixture.h"
#include "random_cases.h"
#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace riffle::test {
namespace {

using namespace detail;
using Floats = std::vector<float>;

RIFFLE_ON_EVERY_BACKEND(Rectifier);

TEST_P(Rectifier, MatchesTheReferenceInEveryMode) {
  RandomCases random(3);
  for (int i = 0; i < rounds(1600) && !HasFailure(); ++i) {
    const size_t misalign = random.one_in(2) ? 0 : random.between(1, 63);
    expect_right(random.prelu(false), {misalign, false, true});
  }
}

TEST_P(Rectifier, RunsInPlaceAtEveryLengthOfARow) {
  for (int length = 1; length <= 70; length += GetParam() == Backend::cpu ? 1 : 23) {
    for (const char* rest : {" dtype=f32", " dtype=f16 layout=nhwc", " dtype=bf16 mode=scalar"}) {
      for (const char* name : {"prelu", "prelu_backward"})
        expect_right(name + (" shape=3,5," + std::to_string(length)) + rest, {0, true});
    }
  }
}

// `found` has the result for each 16-bit value, at the place of its bits.
void expect_every_value_rectified(DType dtype, uint16_t slope, const std::vector<uint16_t>& found) {
  const auto factor = static_cast<float>(load_number(dtype, &slope));
  for (size_t place = 0; place < found.size(); ++place) {
    const auto bits = static_cast<uint16_t>(place);
    const auto value = static_cast<float>(load_number(dtype, &bits));
    uint16_t expected = 0;
    store_number(dtype, value > 0 ? value : value * factor, &expected);
    ASSERT_TRUE(same_number(dtype, &found[bits], &expected))
        << name_of(dtype) << " " << bits << " by " << factor;
  }
}

TEST_P(Rectifier, RoundsEvery16BitValueOnce) {
  std::vector<uint16_t> values(1 << 16);
  std::iota(values.begin(), values.end(), 0);
  const Buffer x = upload(values);
  const Buffer y = upload(values);
  for (const DType dtype : {f16, bf16}) {
    for (const double number : {0.25, -0.3337, 3e-4, 0.0, 700.0, double{INFINITY}, double{NAN}}) {
      std::vector<uint16_t> slope(1);
      store_number(dtype, number, slope.data());
      const Buffer slopes = upload(slope);
      ASSERT_TRUE(succeeds(prelu({x.at(), dtype, {1 << 16}}, {slopes.at(), dtype, {1}},
                                 {y.at(), dtype, {1 << 16}}, {}, device)));
      expect_every_value_rectified(dtype, slope[0], download<uint16_t>(y));
    }
  }
}

TEST_P(Rectifier, KeepsInfinitiesAndSubnormals) {
  const Buffer x = upload(Floats{INFINITY, -INFINITY, 5e30F, -2.5F, -0x1p-140F, 0x1p-149F});
  const Buffer slope = upload(Floats{0.25F});
  const Tensor both(x.at(), f32, {6});
  ASSERT_TRUE(succeeds(prelu(both, {slope.at(), f32, {1}}, both, {Mode::scalar}, device)));
  EXPECT_EQ(download<float>(x), (Floats{INFINITY, -INFINITY, 5e30F, -0.625F, -0x1p-142F, 0x1p-149F}));
}

TEST_P(Rectifier, KeepsNanAndNeverLetsASlopeTouchAPositiveValue) {
  const Buffer x = upload(std::vector<uint32_t>{0x7fffffff, 0xffc00001, 0x7f800001, 0x40000000, 0});
  const Buffer slope = upload(Floats{INFINITY});
  const Tensor both(x.at(), f32, {5});
  ASSERT_TRUE(succeeds(prelu(both, {slope.at(), f32, {}}, both, {Mode::scalar}, device)));
  const Floats found = download<float>(x);
  for (const int i : {0, 1, 2, 4}) EXPECT_TRUE(std::isnan(found[i])) << i;
  EXPECT_EQ(found[3], 2);
}

TEST(RectifierOnCpu, WidensEverySlopeOfF16Exactly) {
  constexpr size_t kRow = 64, kUses = 8;
  constexpr uint16_t kMinusOne = 0xbc00, kSign = 0x8000;
  const Case item = parse_case("prelu dtype=f16 shape=1024,8,64 mode=broadcast slope=1024,1,64");
  std::vector<uint16_t> slopes(1 << 16);
  std::iota(slopes.begin(), slopes.end(), 0);
  const std::vector<uint16_t> x(slopes.size() * kUses, kMinusOne);
  int kernels = 0;
  for (const Choice& choice : kernel_candidates(item.problem(), Cpu{})) {
    if (!choice.variant->wide_slopes) continue;
    ++kernels;
    std::vector<uint16_t> y(x.size());
    const PlanPointer plan = value_of(make_plan(item.problem(), Cpu{}, &choice));
    ASSERT_TRUE(succeeds(plan->run({{x.data(), y.data(), slopes.data()}}, Cpu{})));
    for (size_t i = 0; i < y.size(); ++i) {
      const uint16_t expected = slopes[i / (kUses * kRow) * kRow + i % kRow] ^ kSign;
      ASSERT_TRUE(same_number(f16, &y[i], &expected)) << choice.variant->name << " " << expected;
    }
  }
  if (kernels == 0) GTEST_SKIP() << "only AVX2 and AVX-512 have such kernels";
}

TEST(RectifierOnCpu, IgnoresTheCallersFloatingPointModesAndRestoresThem) {
  Floats x(64, -0x1p-140F);
  x[1] = -1.1F;
  const float slope = 0.3F;
  const Floats expected = {x[0] * slope, x[1] * slope};
  std::fenv_t before;
  std::fegetenv(&before);
  std::fesetround(FE_TOWARDZERO);
#if defined(__x86_64__)
  _mm_setcsr(_mm_getcsr() | 0x8040);
  const unsigned modes = _mm_getcsr() & ~0x3FU;
#endif
  const Status status = prelu({x.data(), f32, {64}}, {&slope, f32, {1}}, {x.data(), f32, {64}});
#if defined(__x86_64__)
  EXPECT_EQ(_mm_getcsr() & ~0x3FU, modes);
#endif
  EXPECT_EQ(std::fegetround(), FE_TOWARDZERO);
  std::fesetenv(&before);
  EXPECT_TRUE(succeeds(status));
  EXPECT_EQ(Floats(x.begin(), x.begin() + 2), expected);
}

#if defined(__GLIBC__)
TEST(RectifierOnCpu, TrapsNothingAndKeepsTheCallersTraps) {
  Floats x(4096, std::numeric_limits<float>::signaling_NaN());
  Floats y(x.size());
  const float slope = 0.3F;
  std::fenv_t before;
  std::fegetenv(&before);
  std::feclearexcept(FE_ALL_EXCEPT);
  if (feenableexcept(FE_ALL_EXCEPT) == -1) GTEST_SKIP() << "this processor has no traps";
  float sum = 0;
  const Tensor dslope(&sum, f32, {1});
  const TensorDesc desc(f32, {61, 67});
  const Status statuses[] = {prelu({x.data(), desc}, {&slope, f32, {1}}, {y.data(), desc}, {Mode::scalar}),
                             prelu_backward({x.data(), desc}, {&slope, f32, {1}}, {x.data(), desc}, nullptr,
                                            &dslope, {Mode::scalar}),
                             transpose({x.data(), desc}, {y.data(), f32, {67, 61}}),
                             Chain(desc).transpose().prelu({f32, {1}}).plan().status()};
  const int traps = fegetexcept();
  std::fesetenv(&before);
  EXPECT_EQ(traps, FE_ALL_EXCEPT);
  for (const Status& status : statuses) EXPECT_TRUE(succeeds(status));
  EXPECT_TRUE(std::isnan(y[0]) && std::isnan(sum));
}
#endif

RIFFLE_ON_EVERY_BACKEND(Gradients);

TEST_P(Gradients, OfTheSlopeStayAccurateOverManyEqualTerms) {
  constexpr int64_t kTerms = 100000;
  struct Layout {
    int64_t slopes, x_step, dy_step;
  };
  for (const auto& [slopes, x_step, dy_step] :
       {Layout{1, 1, 0}, {1, 1, 1}, {1, 3, 0}, {3, 1, 1}, {72, 1, 0}}) {
    for (const float value : {-0.1F, -0.7F, -1.3F}) {
      const Buffer x = upload(Floats(kTerms * slopes * x_step, value));
      const Buffer dy = upload(Floats(dy_step == 0 ? 1 : kTerms * slopes, 1));
      const Buffer slope = upload(Floats(slopes, 0.5F));
      const Buffer sums = upload(Floats(slopes));
      const Buffer workspace = hardware->allocate(4 << 20);
      const Tensor dslope(sums.at(), f32, {slopes});
      ASSERT_TRUE(succeeds(prelu_backward({x.at(), f32, {kTerms, slopes}, {slopes * x_step, x_step}},
                                          {slope.at(), f32, {slopes}},
                                          {dy.at(), f32, {kTerms, slopes}, {slopes * dy_step, dy_step}},
                                          nullptr, &dslope, {}, {workspace.at(), workspace.size}, device)));
      EXPECT_NEAR(download<float>(sums).back() / (double{value} * kTerms), 1, 2e-6)
          << slopes << " " << x_step << " " << dy_step;
    }
  }
}

TEST_P(Gradients, MatchTheReferenceInEveryMode) {
  RandomCases random(4);
  for (int i = 0; i < rounds(1600) && !HasFailure(); ++i) {
    const size_t misalign = random.one_in(2) ? 0 : random.between(1, 63);
    expect_right(random.prelu(true), {misalign, false, true});
  }
}

TEST_P(Gradients, FollowTheSignOfXAndNotOfY) {
  const Buffer x = upload(Floats{2, -4, 0});
  const Buffer dy = upload(Floats{10, 100, 1000});
  const Buffer slope = upload(Floats{-0.5F});
  const Buffer sum = upload(Floats{7});
  const Buffer workspace = hardware->allocate(256);
  const Tensor dx(dy.at(), f32, {3});
  const Tensor dslope(sum.at(), f32, {1});
  ASSERT_TRUE(succeeds(prelu_backward({x.at(), f32, {3}}, {slope.at(), f32, {1}}, dx, &dx, &dslope, {},
                                      {workspace.at(), 256}, device)));
  EXPECT_EQ(download<float>(dy), (Floats{10, -50, -500}));
  EXPECT_EQ(download<float>(sum), Floats{-400});
}

TEST_P(Gradients, TellTheSignOfEvery16BitValueAndRoundEachOnce) {
  const Shape shape{1 << 16};
  std::vector<uint16_t> values(shape[0]);
  std::iota(values.begin(), values.end(), 0);
  const Buffer all = upload(values);
  const Buffer dx = upload(values);
  for (const DType dtype : {f16, bf16}) {
    std::vector<uint16_t> slope(1);
    store_number(dtype, -0.3337, slope.data());
    const Buffer slopes = upload(slope);
    const Tensor result(dx.at(), dtype, shape);
    const Tensor both(all.at(), dtype, shape);  // x and dy
    ASSERT_TRUE(
        succeeds(prelu_backward(both, {slopes.at(), dtype, {1}}, both, &result, nullptr, {}, {}, device)));
    expect_every_value_rectified(dtype, slope[0], download<uint16_t>(dx));
  }
}

TEST_P(Gradients, OfTheSlopeIgnoreWhateverMeetsAPositiveX) {
  constexpr uint16_t kInfinity = 0x7f80;  // these are bf16
  constexpr uint16_t kNan = 0x7fc0;
  constexpr uint16_t kMinusOne = 0xbf80;
  for (const int64_t slopes : {1, 75}) {  // a row of 75 ends in a cell that overlaps
    std::vector<uint16_t> xs(150, kInfinity);
    std::vector<uint16_t> dys(150, kNan);
    std::fill_n(xs.begin(), 75, kMinusOne);
    std::fill_n(dys.begin(), 75, kMinusOne);
    const Buffer x = upload(xs);
    const Buffer dy = upload(dys);
    const Buffer slope = upload(std::vector<uint16_t>(slopes, kMinusOne));
    const Buffer sums = upload(std::vector<uint16_t>(slopes));
    const Buffer workspace = hardware->allocate(4096);
    const Tensor dslope(sums.at(), bf16, {slopes});
    ASSERT_TRUE(succeeds(prelu_backward({x.at(), bf16, {2, 75}}, {slope.at(), bf16, {slopes}},
                                        {dy.at(), bf16, {2, 75}}, nullptr, &dslope, {},
                                        {workspace.at(), 4096}, device)));
    for (const uint16_t bits : download<uint16_t>(sums)) EXPECT_EQ(load_number(bf16, &bits), 75 / slopes);
  }
}

TEST_P(Gradients, OfTheSlopeAreZeroForAnEmptyX) {
  expect_right("prelu_backward dtype=f16 shape=0,5,3");
  expect_right("prelu_backward dtype=f64 shape=4,0 mode=scalar");
  expect_right("prelu_backward dtype=f32 shape=0,40,700 mode=element dslope_strides=-1,41");
}

// On the CPU these read copies of the slopes, which change from strip to strip and end within a loop.
TEST_P(Rectifier, TakesTinyPlanesAndSlopesInAnyOrder) {
  for (const char* rest :
       {"dtype=f16 shape=9,1501,3,3", "dtype=f64 shape=70,300,2,2 slope_strides=-2",
        "dtype=f32 shape=9,50,101 mode=element slope_strides=1,50", "dtype=bf16 shape=8,9001 slope_strides=3",
        "dtype=f32 shape=5,3,2500,2 mode=broadcast slope=3,1,2"}) {
    for (const bool in_place : {false, true}) expect_right(std::string("prelu ") + rest, {4, in_place, true});
  }
}

TEST_P(Gradients, HaveTheSameBitsWhateverTheThreadsAndTheAlignmentAndNeedLittleWorkspace) {
  for (const char* rest :
       {"dtype=f32 shape=3,7,60013", "dtype=bf16 shape=1,2000003 mode=scalar",
        "dtype=f32 shape=150001,10 layout=nhwc", "dtype=f16 shape=1,2000,1000 mode=element",
        "dtype=f64 shape=700,1001 mode=element", "dtype=f16 shape=100,512,7,7", "dtype=f16 shape=6,5,104,104",
        "dtype=f32 shape=1,2000012 mode=scalar", "dtype=f32 shape=1,1048576 mode=scalar",
        "dtype=f32 shape=65531,10 layout=nhwc"}) {
    const Case item = parse_case(std::string("prelu_backward ") + rest);
    const PlanPointer plan = value_of(make_plan(item.problem(), device));
    Bytes first;
    for (const int threads : {1, 2, 7}) {
      const ParallelFor backwards = [](void*, int count, void (*task)(void*, int), void* data) {
        while (count-- > 0) task(data, count);
      };
      const size_t misalign = threads == 7 ? 8 : 0;
      Trial trial(item, *hardware, {misalign});
      ASSERT_EQ(
          trial.check(*plan,
                      GetParam() == Backend::cpu ? Cpu{threads, threads == 7 ? backwards : nullptr} : device),
          "")
          << rest;
      const Bytes sums(trial.found(kSums).begin() + static_cast<ptrdiff_t>(misalign),
                       trial.found(kSums).end());
      if (first.empty()) first = sums;
      EXPECT_EQ(sums, first) << rest;
      EXPECT_LE(plan->outline.workspace_size, trial.bytes() / 7) << rest;
    }
  }
}

}  // namespace
}  // namespace riffle::test
