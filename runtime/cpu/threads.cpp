#include "cpu/threads.h"

#include <atomic>

#include "cpu/cores.h"
#include "cpu/pool.h"

namespace riffle::detail::cpu {

int threads_for_shares(int64_t units, int64_t bytes, int64_t thread_bytes, const Cpu& cpu) {
  // A thread of the pool that is still spinning is worth a smaller share.
  constexpr int64_t kBytesPerAwakeThread = 96 << 10;
  if (cpu.parallel_for == nullptr && pool_is_awake())
    thread_bytes = std::min(thread_bytes, kBytesPerAwakeThread);
  const int64_t allowed = cpu.parallel_for != nullptr && cpu.threads > 0 ? cpu.threads
                          : cpu.threads > 0 ? std::min(cpu.threads, usable_cores())
                                            : usable_cores();
  return static_cast<int>(std::min({allowed, units, bytes / thread_bytes}));
}

bool run_on_threads(int64_t units, int threads, const Cpu& cpu, RunUnits run, const void* context) {
  // More tasks than threads, so that a thread that wakes late or is preempted does not hold up the call.
  constexpr int kTasksPerThread = 4;
  struct Work {
    RunUnits run;
    const void* context;
    int64_t units, tasks;
    std::atomic<bool> sound{true};
  } work{
      run, context, units,
      cpu.parallel_for != nullptr ? threads : std::min<int64_t>(units, int64_t{threads} * kTasksPerThread)};
  const auto task = [](void* data, int i) {
    Work& w = *static_cast<Work*>(data);
    if (!w.run(w.context, boundary(w.units, w.tasks, i), boundary(w.units, w.tasks, i + 1))) w.sound = false;
  };
  if (cpu.parallel_for != nullptr) {
    cpu.parallel_for(cpu.context, threads, task, &work);
  } else {
    run_in_pool(threads, static_cast<int>(work.tasks), task, &work);
  }
  return work.sound;
}

}  // namespace riffle::detail::cpu
