// Riffle's threads. They start when first needed. After a call they spin for some tens of microseconds, in
// case another follows, and then sleep.
#pragma once

namespace riffle::detail::cpu {

// Calls task(data, i) for each i below count, on the caller and up to `threads - 1` others. Each thread
// starts on its own share of the tasks, the same from call to call, and then helps with the others'. Many
// callers may do so at once. If no thread is free or can be started, the caller does all the work.
void run_in_pool(int threads, int count, void (*task)(void* data, int i), void* data) noexcept;

// Whether a call would find threads that are still spinning.
bool pool_is_awake() noexcept;

}  // namespace riffle::detail::cpu
