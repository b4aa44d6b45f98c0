#include <gtest/gtest.h>

#include <string>
#include <vector>

#if __has_include(<dlpack/dlpack.h>)
#include <dlpack/dlpack.h>
#endif

#include "riffle/riffle_c.h"

namespace {

using Floats = std::vector<float>;

struct View {
  View(Floats& values, std::vector<int64_t> extents)
      : shape(std::move(extents)), tensor{{values.data()}, RIFFLE_F32, shape.size(), shape.data()} {}

  std::vector<int64_t> shape;
  riffle_tensor tensor;
};

bool error_has(const char* words) {
  return std::string(riffle_last_error()).find(words) != std::string::npos;
}

TEST(CInterface, RunsEachOneShotCall) {
  Floats x{0, -1, 2, -3, 4, -5, 6, -7};
  Floats y(8);
  Floats half{0.5F};
  const View deep(x, {1, 8, 1, 1}), same(y, {1, 8, 1, 1}), wide(y, {1, 2, 2, 2}), slope(half, {1}),
      rows(x, {2, 4}), columns(y, {4, 2});  // NOLINT
  ASSERT_EQ(riffle_channel_shuffle(&deep.tensor, &same.tensor, 2, RIFFLE_NCHW, nullptr), RIFFLE_OK);
  EXPECT_EQ(y, (Floats{0, 4, -1, -5, 2, 6, -3, -7}));
  ASSERT_EQ(riffle_channel_unshuffle(&deep.tensor, &same.tensor, 2, RIFFLE_NCHW, nullptr), RIFFLE_OK);
  EXPECT_EQ(y, (Floats{0, 2, 4, 6, -1, -3, -5, -7}));
  ASSERT_EQ(riffle_prelu(&deep.tensor, &slope.tensor, &same.tensor, RIFFLE_MODE_SCALAR, RIFFLE_NCHW, nullptr),
            RIFFLE_OK);
  EXPECT_EQ(y, (Floats{0, -0.5F, 2, -1.5F, 4, -2.5F, 6, -3.5F}));
  ASSERT_EQ(riffle_pixel_shuffle(&deep.tensor, &wide.tensor, 2, RIFFLE_NCHW, RIFFLE_DCR, nullptr), RIFFLE_OK);
  EXPECT_EQ(y, (Floats{0, 2, 4, 6, -1, -3, -5, -7}));
  ASSERT_EQ(riffle_pixel_unshuffle(&wide.tensor, &deep.tensor, 2, RIFFLE_NCHW, RIFFLE_CRD, nullptr),
            RIFFLE_OK);
  EXPECT_EQ(x, y);
  ASSERT_EQ(riffle_transpose(&rows.tensor, &columns.tensor, nullptr, 0, nullptr), RIFFLE_OK);
  EXPECT_EQ(y, (Floats{0, -1, 2, -3, 4, -5, 6, -7}));
}

TEST(CInterface, FlipsAndSlices) {
  Floats x{1, 2, 3, 4, 5};
  Floats y(2);
  const View in(x, {5}), out(y, {2});  // NOLINT
  riffle_chain* chain = nullptr;
  riffle_plan* plan = nullptr;
  ASSERT_EQ(riffle_chain_create(&in.tensor, &chain), RIFFLE_OK);
  riffle_chain_flip(chain, 0);
  riffle_chain_slice(chain, 0, 1, INT64_MAX, 3);
  ASSERT_EQ(riffle_chain_plan(chain, nullptr, nullptr, &plan), RIFFLE_OK);
  riffle_chain_destroy(chain);
  EXPECT_EQ(riffle_plan_run(plan, &in.tensor.memory, &out.tensor.memory, nullptr, nullptr), RIFFLE_OK);
  riffle_plan_destroy(plan);
  EXPECT_EQ(y, (Floats{4, 1}));
}

TEST(CInterface, PlansChainsAndGradients) {
  Floats x{1, -2, 3, -4};
  Floats y(4);
  Floats half{0.5F};
  Floats sum(1);
  const View in(x, {4}), out(y, {4}), slope(half, {1}), dslope(sum, {1});  // NOLINT
  riffle_chain* chain = nullptr;
  riffle_plan* plan = nullptr;
  const int64_t square[] = {2, 2};
  ASSERT_EQ(riffle_chain_create(&in.tensor, &chain), RIFFLE_OK);
  riffle_chain_reshape(chain, square, 2);
  riffle_chain_transpose(chain, nullptr, 0);
  riffle_chain_prelu(chain, &slope.tensor, RIFFLE_MODE_SCALAR, RIFFLE_NCHW);
  ASSERT_EQ(riffle_chain_plan(chain, nullptr, nullptr, &plan), RIFFLE_OK);
  riffle_chain_destroy(chain);
  EXPECT_EQ(riffle_plan_output(plan)->rank, 2U);
  EXPECT_EQ(riffle_plan_run(plan, &in.tensor.memory, &out.tensor.memory, &slope.tensor.memory, nullptr),
            RIFFLE_OK);
  riffle_plan_destroy(plan);
  EXPECT_EQ(y, (Floats{1, 3, -1, -2}));

  riffle_backward_plan* backward = nullptr;
  ASSERT_EQ(riffle_plan_prelu_backward(&in.tensor, &slope.tensor, &in.tensor, &out.tensor, &dslope.tensor,
                                       RIFFLE_MODE_SCALAR, RIFFLE_NCHW, nullptr, &backward),
            RIFFLE_OK);
  EXPECT_EQ(riffle_backward_plan_run(backward, &in.tensor.memory, &slope.tensor.memory, &in.tensor.memory,
                                     &out.tensor.memory, &dslope.tensor.memory, nullptr, 0, nullptr),
            RIFFLE_OK);
  riffle_backward_plan_destroy(backward);
  EXPECT_EQ(y, (Floats{1, -1, 3, -2}));
  EXPECT_EQ(sum[0], 20);
}

TEST(CInterface, JoinsPadsPacksAndConverts) {
  Floats a{1};
  Floats b{20};
  Floats shifts{0, 0.5F, 1};
  Floats y(3);
  const View first(a, {1, 1}), second(b, {1, 1}), shift(shifts, {3}), out(y, {1, 3});  // NOLINT
  const riffle_tensor both[] = {first.tensor, second.tensor};
  const float two = 2;
  const float clamp[] = {0, 30};
  const riffle_values number{1, &two};
  const riffle_values array{3, nullptr};
  const auto result_of = [&](const std::function<void(riffle_chain*)>& convert, size_t count) {
    riffle_chain* chain = nullptr;
    riffle_plan* plan = nullptr;
    EXPECT_EQ(riffle_chain_create_concat(both, 2, 1, &chain), RIFFLE_OK);
    riffle_chain_pad(chain, 1, 0, 1, 5);
    riffle_chain_pack_channels(chain, 2);
    riffle_chain_unpack_channels(chain, 3);
    convert(chain);
    EXPECT_EQ(riffle_chain_plan(chain, nullptr, nullptr, &plan), RIFFLE_OK) << riffle_last_error();
    const riffle_memory read[] = {first.tensor.memory, second.tensor.memory, shift.tensor.memory};
    EXPECT_EQ(riffle_plan_run_with(plan, read, count, &out.tensor.memory, nullptr), RIFFLE_OK);
    riffle_plan_destroy(plan);
    riffle_chain_destroy(chain);
    return y;
  };
  EXPECT_EQ(
      result_of([&](auto* c) { riffle_chain_cast(c, RIFFLE_F32, &number, &array, 1, clamp, RIFFLE_EVEN, 1); },
                3),
      (Floats{2, 30, 11}));
  EXPECT_EQ(result_of([&](auto* c) { riffle_chain_normalize(c, RIFFLE_F32, &array, &number, 1); }, 3),
            (Floats{0.5F, 9.75F, 2}));
  EXPECT_EQ(result_of([&](auto* c) { riffle_chain_quantize(c, RIFFLE_F32, &number, nullptr, 1); }, 2),
            (Floats{0, 10, 2}));
  EXPECT_EQ(result_of([&](auto* c) { riffle_chain_dequantize(c, RIFFLE_F32, &number, &number, 1); }, 2),
            (Floats{-2, 36, 6}));
}

TEST(CInterface, ReportsNullsAndKeepsTheMessage) {
  Floats x(4);
  View in(x, {4});
  EXPECT_EQ(riffle_transpose(&in.tensor, nullptr, nullptr, 0, nullptr), RIFFLE_INVALID_ARGUMENT);
  EXPECT_TRUE(error_has("output")) << riffle_last_error();
  EXPECT_EQ(riffle_plan_run(nullptr, nullptr, nullptr, nullptr, nullptr), RIFFLE_INVALID_ARGUMENT);
  in.tensor.shape = nullptr;
  EXPECT_EQ(riffle_transpose(&in.tensor, &in.tensor, nullptr, 0, nullptr), RIFFLE_INVALID_ARGUMENT);
  EXPECT_TRUE(error_has("input has 1 axes, but a null pointer")) << riffle_last_error();
}

TEST(CInterface, TakesADlTensor) {
#ifdef DLPACK_DLPACK_H_
  Floats x{9, 1, 2, 3, 4};
  Floats y(4);
  int64_t shape[] = {2, 2};
  DLTensor source{x.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, nullptr, sizeof(float)};
  riffle_tensor view;
  ASSERT_EQ(riffle_from_dlpack(&source, &view), RIFFLE_OK);
  const View out(y, {2, 2});
  ASSERT_EQ(riffle_transpose(&view, &out.tensor, nullptr, 0, nullptr), RIFFLE_OK);
  EXPECT_EQ(y, (Floats{1, 3, 2, 4}));
  source.dtype.lanes = 3;
  EXPECT_NE(riffle_from_dlpack(&source, &view), RIFFLE_OK);
#else
  GTEST_SKIP() << "dlpack.h is not installed";
#endif
}

}  // namespace
