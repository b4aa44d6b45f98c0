// The context in which a call runs, and the order between two streams.
#pragma once

#include "cuda/driver.h"

namespace riffle::detail::cuda {

// Makes the call's context current while it lives, and leaves the thread as it was.
class ContextScope {
 public:
  ContextScope() = default;
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  // A default stream belongs to the thread's context, which may be a green one. A thread that has none takes
  // that of `memory`, if given. With `follows_memory`, so does one whose context is on another device.
  Status enter(CUstream_st* stream, const void* memory, bool follows_memory = false);

  bool has_context() const { return context_ != nullptr; }

 private:
  Status follow(uint64_t pointer);

  const Driver& driver_ = driver();
  Context context_ = nullptr;
  bool pushed_ = false;
  int retained_ = -1;  // the device whose primary context this holds, if any
};

// What is queued on `later` from now on waits for all that `earlier` has. Both are on the device of `memory`.
Status order_streams(CUstream_st* earlier, CUstream_st* later, const void* memory);

}  // namespace riffle::detail::cuda
