#include "cuda/context.h"

#include "operators/error.h"

namespace riffle::detail::cuda {

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed_) driver_.pop_context(&popped);
  if (retained_ >= 0) driver_.release_primary(retained_);
}

Status ContextScope::enter(CUstream_st* stream, const void* memory, bool follows_memory) {
  constexpr uintptr_t kLastDefaultStream = 2;  // after null come CU_STREAM_LEGACY and CU_STREAM_PER_THREAD
  Context current = nullptr;
  RIFFLE_TRY(driver_.check(driver_.current_context(&current), "cuCtxGetCurrent"));
  context_ = current;
  if (reinterpret_cast<uintptr_t>(stream) > kLastDefaultStream) {
    RIFFLE_TRY(driver_.check(driver_.stream_context(stream, &context_), "cuStreamGetCtx"));
  } else if ((current == nullptr || follows_memory) && memory != nullptr) {
    RIFFLE_TRY(follow(reinterpret_cast<uintptr_t>(memory)));
  }
  if (context_ == current) return {};
  RIFFLE_TRY(driver_.check(driver_.push_context(context_), "cuCtxPushCurrent"));
  pushed_ = true;
  return {};
}

Status ContextScope::follow(uint64_t pointer) {
  int device = 0;
  if (driver_.pointer_attribute(&device, kDeviceOrdinal, pointer) != 0)
    return invalid("this thread has no CUDA context, and the output is no device memory that would name one");
  if (int own = 0; has_context() && driver_.current_device(&own) == 0 && own == device) return {};
  if (driver_.pointer_attribute(static_cast<void*>(&context_), kOwningContext, pointer) == 0 && has_context())
    return {};
  // Memory of a pool has no owner.
  RIFFLE_TRY(driver_.check(driver_.retain_primary(&context_, device), "cuDevicePrimaryCtxRetain"));
  retained_ = device;
  return {};
}

Status order_streams(CUstream_st* earlier, CUstream_st* later, const void* memory) {
  constexpr unsigned kWithoutTiming = 2;
  if (earlier == later) return {};
  const Driver& d = driver();
  RIFFLE_TRY(d.status);
  Event event = nullptr;
  const auto on = [&](CUstream_st* stream, const auto& work) -> Status {
    ContextScope scope;
    RIFFLE_TRY(scope.enter(stream, memory, true));
    return work();
  };
  Status status = on(earlier, [&]() -> Status {
    RIFFLE_TRY(d.check(d.create_event(&event, kWithoutTiming), "cuEventCreate"));
    return d.check(d.record_event(event, earlier), "cuEventRecord");
  });
  if (status.ok())
    status = on(later, [&] { return d.check(d.wait_for_event(later, event, 0), "cuStreamWaitEvent"); });
  if (event != nullptr) d.destroy_event(event);
  return status;
}

}  // namespace riffle::detail::cuda
