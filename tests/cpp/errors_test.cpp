// Bad input gets a clear error, and the output stays as it was.
#include "fixture.h"

namespace riffle::test {
namespace {

class Errors : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped()) return;
    x = upload(Bytes(kSize, 1));
    y = upload(Bytes(kSize, 2));
  }
  void TearDown() override {
    if (!IsSkipped()) {
      EXPECT_EQ(download<uint8_t>(y), Bytes(kSize, 2));
    }
  }

  Tensor in(const Dims& shape, DType dtype = f32, const Dims& strides = {}) const {
    return {x.at(), dtype, shape, strides};
  }
  Tensor out(const Dims& shape, DType dtype = f32, const Dims& strides = {}) const {
    return {y.at(), dtype, shape, strides};
  }

  static constexpr size_t kSize = 1 << 20;
  Buffer x, y;
};
INSTANTIATE_TEST_SUITE_P(, Errors, testing::Values(Backend::cpu, Backend::cuda, Backend::opencl),
                         backend_name);

TEST_P(Errors, InAPerm) {
  EXPECT_TRUE(fails_with(transpose(in({2, 3}), out({3, 2}), {0}, device), "transpose: perm [0] has 1 axes"));
  EXPECT_TRUE(
      fails_with(transpose(in({2, 3}), out({3, 2}), {2, 0}, device), "axis 2, which is out of range"));
  EXPECT_TRUE(fails_with(transpose(in({2, 3}), out({3, 2}), {INT64_MIN, 0}, device), "out of range"));
  EXPECT_TRUE(fails_with(transpose(in({2, 3}), out({3, 2}), {1, -1}, device), "repeats the axis 1"));
}

TEST_P(Errors, InATensor) {
  EXPECT_TRUE(fails_with(transpose(in(std::vector<int>(33, 1)), out({1}), {}, device), "rank 33"));
  EXPECT_TRUE(fails_with(transpose(in({2, -3}), out({3, 2}), {}, device), "negative extent"));
  EXPECT_TRUE(
      fails_with(transpose(in({1LL << 40, 1LL << 40}), out({1}), {}, device), "size of the input overflows"));
  EXPECT_TRUE(
      fails_with(transpose(in({3}, f32, {INT64_MIN}), out({3}), {}, device), "span of the input overflows"));
  EXPECT_TRUE(
      fails_with(transpose(in({2, 3}, f32, {1}), out({3, 2}), {}, device), "1 strides for its rank of 2"));
  EXPECT_TRUE(
      fails_with(transpose(in({2}, static_cast<DType>(99)), out({2}), {}, device), "unknown type 99"));
  EXPECT_TRUE(fails_with(transpose(in({2, 3}), out({2, 3}), {}, device),
                         "the output has shape [2, 3]; expected [3, 2]"));
  EXPECT_TRUE(fails_with(transpose(in({2, 3}), out({3, 2}, i32), {}, device), "type i32; expected f32"));
}

TEST_P(Errors, InGroupsAndFactors) {
  const Dims shape{1, 2, 2, 2};
  EXPECT_TRUE(
      fails_with(channel_shuffle(in(shape), out(shape), {0}, device), "channel_shuffle: groups is 0"));
  EXPECT_TRUE(fails_with(channel_unshuffle(in(shape), out(shape), {3}, device),
                         "2 channels are not divisible by groups = 3"));
  EXPECT_TRUE(fails_with(channel_shuffle(in({4}), out({4}), {2}, device), "expected rank 2 or more"));
  EXPECT_TRUE(fails_with(pixel_shuffle(in(shape), out(shape), {0}, device), "factor is 0"));
  EXPECT_TRUE(fails_with(pixel_shuffle(in(shape), out(shape), {10000000000}, device), "10000000000"));
  EXPECT_TRUE(
      fails_with(pixel_unshuffle(in(shape), out(shape), {3}, device), "not both divisible by factor = 3"));
  EXPECT_TRUE(fails_with(pixel_shuffle(in({0, 1 << 20, 1 << 20}), out(shape), {1 << 30}, device),
                         "overflows the output's size"));
}

TEST_P(Errors, InAnEnumeration) {
  const Dims shape{1, 4, 1, 1};
  EXPECT_TRUE(
      fails_with(channel_shuffle(in(shape), out(shape), {2, static_cast<Layout>(7)}, device), "layout 7"));
  EXPECT_TRUE(fails_with(
      pixel_shuffle(in(shape), out(shape), {1, Layout::nchw, static_cast<Order>(7)}, device), "order 7"));
  EXPECT_TRUE(fails_with(prelu(in(shape), in({1}), out(shape), {static_cast<Mode>(7)}, device), "mode 7"));
}

TEST_P(Errors, InASlope) {
  const Dims shape{1, 64, 56, 56};
  EXPECT_TRUE(
      fails_with(prelu(in(shape), in({64}), out(shape), {Mode::broadcast}, device), "use mode channel"));
  EXPECT_TRUE(
      fails_with(prelu(in(shape), in({56}), out(shape), {}, device), "slope has shape [56]; expected [64]"));
  EXPECT_TRUE(
      fails_with(prelu(in(shape), in({64}), out(shape), {Mode::scalar}, device), "expected one value"));
  EXPECT_TRUE(
      fails_with(prelu(in(shape), in({64}), out(shape), {Mode::element}, device), "expected [64, 56, 56]"));
  EXPECT_TRUE(fails_with(prelu(in(shape, bf16), in({64}), out(shape, bf16), {}, device),
                         "type f32; expected the input's, bf16"));
  EXPECT_TRUE(fails_with(prelu(in(shape, i32), in({64}, i32), out(shape, i32), {}, device),
                         "expected f16, bf16, f32 or f64"));
}

TEST_P(Errors, InMemory) {
  EXPECT_TRUE(fails_with(transpose({nullptr, f32, {2}}, out({2}), {}, device), "the input is null"));
  EXPECT_TRUE(fails_with(transpose(in({2}), {y.at(2), f32, {2}}, {}, device), "the output is misaligned"));
  EXPECT_TRUE(
      fails_with(transpose(in({2, 2}), out({2, 2}, f32, {1, 1}), {}, device), "the output overlaps itself"));
  EXPECT_TRUE(
      fails_with(transpose(in({2, 2}), out({2, 2}, f32, {0, 1}), {}, device), "the output overlaps itself"));
  EXPECT_TRUE(
      fails_with(transpose(in({3, 4}), out({4, 3}, f32, {2, 3}), {}, device), "the output overlaps itself"));
  EXPECT_TRUE(fails_with(transpose(out({2, 2}), out({2, 2}), {}, device), "the output overlaps the input"));
  EXPECT_TRUE(
      fails_with(prelu(out({4}), in({1}), {y.at(4), f32, {4}}, {}, device), "the output overlaps the input"));
  EXPECT_TRUE(fails_with(prelu(out({2, 2}), in({1}), out({2, 2}, f32, {1, 2}), {}, device),
                         "the output overlaps the input"));
  EXPECT_TRUE(fails_with(prelu(in({4}), out({1}), out({4}), {}, device), "the output overlaps slope"));
}

TEST_P(Errors, InGradients) {
  const Dims shape{200000};
  const Tensor dx = out(shape);
  const Tensor dslope(y.at(kSize - 4), f32, {1});
  const auto backward = [&](const Tensor& dy, const Tensor& sums, const Workspace& workspace) {
    return prelu_backward(in(shape), in({1}), dy, &dx, &sums, {}, workspace, device);
  };
  EXPECT_TRUE(fails_with(backward(in({5}), dslope, {}), "dy has shape [5]; expected [200000]"));
  EXPECT_TRUE(fails_with(backward(in(shape), out({2}), {}), "dslope has shape [2]; expected [1]"));
  EXPECT_TRUE(fails_with(backward(in(shape), out({1}), {}), "dx overlaps dslope"));
  EXPECT_TRUE(fails_with(backward(in(shape), dslope, {}), "the workspace has 0 bytes"));
  EXPECT_TRUE(fails_with(backward(in(shape), dslope, {nullptr, kSize}), "the workspace is null"));
  EXPECT_TRUE(fails_with(backward(in(shape), dslope, {y.at(), kSize}), "the workspace overlaps dx"));
}

TEST_P(Errors, InAPlan) {
  EXPECT_TRUE(fails_with(Plan().run(x.at(), y.at(), device), "the plan is empty"));
  EXPECT_TRUE(fails_with(Chain({f32, {6}}).reshape({4, -1}).transpose().plan(device).status(),
                         "step 1 (reshape): shape [4, -1] does not fit"));
  EXPECT_TRUE(fails_with(Chain({f32, {6}}).flip(-2).plan(device).status(),
                         "flip: axis is -2, which is out of range for rank 1"));
  EXPECT_TRUE(fails_with(Chain({f32, {6}}).slice(0, 0, 6, 0).plan(device).status(), "slice: step is 0"));
  const Plan plan = value_of(Chain({f32, {6}}).prelu({f32, {1}}).plan(device));
  EXPECT_TRUE(fails_with(plan.run(x.at(), y.at(), device), "slope is null"));
  EXPECT_TRUE(
      fails_with(plan.run(x.at(), y.at(), x.at(), GetParam() == Backend::cpu ? Device(Cuda{}) : Device()),
                 "the plan is for the"));
}

TEST(AbsentBackend, IsAnErrorAndNoFallbackToTheCpu) {
  if (check_backend(Backend::cuda).ok()) GTEST_SKIP() << "this machine has CUDA";
  const float x = 1;
  float y = 2;
  EXPECT_TRUE(fails_with(transpose({&x, f32, {1}}, {&y, f32, {1}}, {}, Cuda{}), "CUDA", Code::unavailable));
  EXPECT_EQ(y, 2);
}

}  // namespace
}  // namespace riffle::test
