// Calls on a small stack.
#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>

#include "fixture.h"

namespace riffle::test {
namespace {

using namespace detail;

// Runs `work` on a new thread, and gives how much of its stack was written, with the thread's own storage.
size_t stack_used_by(std::function<void()> work) {
  constexpr size_t kSize = 1 << 20;
  constexpr char kPaint = 0x5a;
  char* stack =
      static_cast<char*>(mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::fill_n(stack, kSize, kPaint);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, kSize);
  pthread_t thread{};
  const auto run = [](void* function) -> void* {
    (*static_cast<std::function<void()>*>(function))();
    return nullptr;
  };
  EXPECT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  const size_t used =
      stack + kSize - std::find_if(stack, stack + kSize, [](char byte) { return byte != kPaint; });
  munmap(stack, kSize);
  return used;
}

TEST(Stack, Of64KibHoldsEveryKindOfCall) {
#ifndef __has_feature  // Clang's way to tell, where GCC has macros
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || __has_feature(address_sanitizer) || \
    __has_feature(thread_sanitizer)
  GTEST_SKIP() << "a sanitizer's frames are larger";
#endif
  const Opened cpu = open_device(Backend::cpu);
  for (const char* line :
       {"prelu dtype=f32 shape=1,64,7,7", "transpose dtype=u8 shape=4100,4100",
        "pixel_shuffle dtype=u8 shape=1,90,160,48 factor=4 layout=nhwc",
        "pixel_shuffle dtype=f16 shape=1,101,103,27 factor=3 layout=nhwc | prelu mode=scalar",
        "transpose dtype=u8 shape=1,1500,2000,3 perm=0,3,1,2 | normalize type=f32 axis=1",
        "pad dtype=u8 shape=90,90,3 axis=1 before=2 | cast type=f16 axis=2 terms=scale out_strides=368,4,1",
        "pad dtype=u8 shape=30,90,90 axis=1 before=2 | transpose perm=2,1,0",
        "prelu_backward dtype=f64 shape=4100,512,2,2",
        "prelu_backward dtype=f32 shape=8,64,14,14 dy_strides=16384,256,16,1",
        "prelu_backward dtype=f32 shape=8,16,28,28 out_strides=25088,1568,56,2",
        "prelu_backward dtype=f16 shape=8,64,56,56 dy_strides=200704,1,3584,64"}) {
    const Case item = parse_case(line);
    PlanPointer plan;
    EXPECT_LE(stack_used_by([&] { plan = value_of(make_plan(item.problem(), Cpu{})); }), 64U << 10) << line;
    Trial trial(item, *cpu.device, {4, plan->footprint.may_run_in_place && item.steps.size() == 1});
    const auto once = [&](const Arguments& arguments) {
      Status status;
      EXPECT_LE(stack_used_by([&] { status = run_once(item.problem(), arguments, Cpu{}); }), 64U << 10)
          << line;
      return status;
    };
    EXPECT_EQ(trial.check(once, plan->outline.workspace_size), "") << line;
  }
}

}  // namespace
}  // namespace riffle::test
