// The GPU planner, which needs no device.
#include "fixture.h"
#include "gpu/program.h"
#include "planning/simplify.h"

namespace riffle::test {
namespace {

using namespace detail;

gpu::Launch first_launch(const std::string& line, const gpu::Limits& limits = {}) {
  Description description;
  require(describe(parse_case(line).problem(), description));
  simplify(description.nest);
  gpu::Program program;
  require(gpu::make_program(description.nest, limits, {}, program));
  return program.launches[0];
}

const Variant& kernel_of(const std::string& line) { return *first_launch(line).variant; }

TEST(GpuPlanner, RealignsOnlyTheTensorsWhoseRowsNeedIt) {
  EXPECT_EQ(kernel_of("transpose dtype=f16 shape=4096,4096").realigned, Realigned::none);
  EXPECT_EQ(kernel_of("transpose dtype=f16 shape=4095,4096").realigned, Realigned::output);
  EXPECT_EQ(kernel_of("transpose dtype=f16 shape=4095,4097").realigned, Realigned::both);
}

TEST(GpuPlanner, MovesNoWordsWhereOneMayStartBeforeTheInput) {
  gpu::Limits unaligned;
  unaligned.alignment = 1;
  EXPECT_TRUE(kernel_of("transpose dtype=u8 shape=4094,4097").is_skewed());
  EXPECT_FALSE(first_launch("transpose dtype=u8 shape=4094,4097", unaligned).variant->is_skewed());
  EXPECT_FALSE(kernel_of("transpose dtype=u8 shape=4094,4097 strides=-4097,1").is_skewed());
}

TEST(GpuPlanner, StartsASkewedTilesInputOnAWord) {
  const gpu::Launch launch = first_launch("slice dtype=u8 shape=4095,4097 axis=1 start=7 | transpose");
  ASSERT_TRUE(launch.variant->is_skewed());
  EXPECT_EQ(launch.bindings[kIn].offset, 4);
  EXPECT_EQ(launch.scalars[kFirstBase + kIn], 3);
  EXPECT_EQ(launch.scalars[first_formula_scalar(*launch.variant) + kInputLength], 4095 * 4097 - 4);
}

TEST(GpuPlanner, GathersOnlyTheInputOfBackwardThatHasAnotherLayout) {
  const std::string layer = "prelu_backward dtype=f16 shape=128,64,56,56";
  EXPECT_EQ(kernel_of(layer).gathered, Gathered::none);
  EXPECT_EQ(kernel_of(layer + " strides=200704,1,3584,64").gathered, Gathered::x);
  EXPECT_EQ(kernel_of(layer + " dy_strides=200704,1,3584,64").gathered, Gathered::dy);
  EXPECT_EQ(kernel_of(layer + " dy_strides=0,0,0,0").gathered, Gathered::dy);
}

TEST(GpuPlanner, LoadsABroadcastElementOnceForACell) {
  EXPECT_EQ(kernel_of("transpose dtype=u8 shape=4096,4096 strides=4096,0 perm=0,1").step, 0);
}

}  // namespace
}  // namespace riffle::test
