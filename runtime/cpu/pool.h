// Riffle's threads. They start when first needed and sleep when idle.
#pragma once

namespace riffle::detail::cpu {

// Calls task(data, i) for each i below count, on the caller and up to `threads - 1` others. Many callers may
// do so at once. If no thread can be started, the caller does all the work.
void run_in_pool(int threads, int count, void (*task)(void* data, int i), void* data) noexcept;

}  // namespace riffle::detail::cpu
