// How a call's units of work are split among threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "operators/error.h"
#include "riffle/device.h"

namespace riffle::detail::cpu {

// Below this a thread's share is done in about the time that it takes to wake.
inline constexpr int64_t kBytesPerThread = 384 << 10;

// Where part i of `parts` starts, among `count` things.
inline int64_t boundary(int64_t count, int64_t parts, int64_t i) {
  return count / parts * i + std::min(i, count % parts);
}

inline Status check_threads(const Cpu& cpu) {
  return cpu.threads < 0 ? invalid("threads is %d; expected 0 or more", cpu.threads) : Status();
}

int threads_for_shares(int64_t units, int64_t bytes, int64_t thread_bytes, const Cpu& cpu);

// How many threads a call gets. `bytes` is the size of the whole, `thread_bytes` is that of Arguments, and
// `cpu` has passed check_threads.
inline int thread_count(int64_t units, int64_t bytes, int64_t thread_bytes, const Cpu& cpu) {
  if (thread_bytes == 0) thread_bytes = kBytesPerThread;
  return cpu.threads == 1 || bytes < 2 * thread_bytes ? 1
                                                      : threads_for_shares(units, bytes, thread_bytes, cpu);
}

using RunUnits = bool (*)(const void* context, int64_t first, int64_t last);
bool run_on_threads(int64_t units, int threads, const Cpu& cpu, RunUnits run, const void* context);

// Calls run(first, last) on ranges that cover the units, and gives whether each call gave true.
template <class Run>
bool share_out(int64_t units, int threads, const Cpu& cpu, const Run& run) {
  if (threads == 1) return run(0, units);
  const RunUnits call = [](const void* context, int64_t first, int64_t last) {
    return (*static_cast<const Run*>(context))(first, last);
  };
  return run_on_threads(units, threads, cpu, call, &run);
}

}  // namespace riffle::detail::cpu
