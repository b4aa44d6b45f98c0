// A program of its own, as it replaces operator new.
#include <cstdlib>
#include <cstring>
#include <new>

#include "fixture.h"

namespace {

thread_local int allowed = -1;  // allocations until they start to fail; negative: all succeed

}  // namespace

void* operator new(size_t size) {
  if (allowed == 0) throw std::bad_alloc();
  if (allowed > 0) --allowed;
  return std::malloc(size + 1);
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return allowed == 0 ? nullptr : operator new(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

namespace riffle::test {
namespace {

template <class Call>
Status with_allocations(int count, Call call) {
  allowed = count;
  const Status status = call();
  allowed = -1;
  return status;
}

bool says(const Plan& plan, const char* text) { return std::strstr(plan.describe(), text) != nullptr; }

TEST(Allocation, IsNotNeededToRunAPlanOrAOneShotCallOnTheCpu) {
  std::vector<float> x(1 << 20);
  std::vector<float> y(x.size());
  const TensorDesc desc(f32, {1024, 1024});
  const Plan plan = value_of(Chain(desc).transpose().plan());
  EXPECT_TRUE(says(plan, "/tile/")) << plan.describe();
  EXPECT_TRUE(succeeds(with_allocations(0, [&] { return plan.run(x.data(), y.data()); })));
  EXPECT_TRUE(succeeds(with_allocations(0, [&] { return transpose({x.data(), desc}, {y.data(), desc}); })));

  // A movement and PReLU in two kernels, with a last piece that is planned as it runs.
  const TensorDesc pixels(f16, {1, 101, 103, 27});
  const Plan tandem = value_of(Chain(pixels).pixel_shuffle({3, Layout::nhwc}).prelu({f16, {1}}).plan());
  EXPECT_TRUE(says(tandem, "pieces of") && says(tandem, "then rectifies each")) << tandem.describe();
  EXPECT_TRUE(succeeds(with_allocations(0, [&] { return tandem.run(x.data(), y.data(), x.data()); })));

  const Plan parts = value_of(Chain({u8, {100, 100}}).pad(0, 1, 1).transpose().cast(f32).plan());
  EXPECT_TRUE(says(parts, "the largest of 3 parts") && says(parts, "moves each")) << parts.describe();
  EXPECT_TRUE(succeeds(with_allocations(0, [&] { return parts.run(x.data(), y.data()); })));
}

TEST(Allocation, ThatFailsAnywhereInPlanningIsAnError) {
  Status (*const plans[])() = {
      [] {
        return Chain(Chain({f32, {1, 8, 5, 5}}).prelu({f32, {8}})).pixel_shuffle({2}).plan().status();
      },
      [] {
        return Chain::concat({{u8, {2, 3, 9}}, {u8, {2, 2, 9}}}, 1)
            .pack_channels(4)
            .cast(f16)
            .plan()
            .status();
      }};
  for (const auto plan : plans) {
    int count = 0;
    for (; !with_allocations(count, plan).ok(); ++count) {
      ASSERT_TRUE(fails_with(with_allocations(count, plan), "out of memory", Code::out_of_memory));
    }
    EXPECT_GT(count, 3);
  }
}

}  // namespace
}  // namespace riffle::test
