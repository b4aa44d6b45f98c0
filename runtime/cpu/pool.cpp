// On pthreads: std::thread would throw, and a forked child must be able to start the pool afresh.
#include "cpu/pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <csignal>

namespace riffle::detail::cpu {
namespace {

constexpr int kMaxWorkers = 255;

struct Job {
  void (*task)(void*, int);
  void* data;
  int count;
  int wanted;  // helpers that may still join
  Job* later = nullptr;
  std::atomic<int> next{0};
  std::atomic<int> helpers{0};

  void work() {
    for (int i = 0; (i = next.fetch_add(1, std::memory_order_relaxed)) < count;) task(data, i);
  }
};

struct Pool {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
  pthread_cond_t left = PTHREAD_COND_INITIALIZER;
  Job* jobs = nullptr;
  pthread_t workers[kMaxWorkers] = {};
  int worker_count = 0;
  bool stopping = false;
};
Pool pool;

void lock() { pthread_mutex_lock(&pool.mutex); }
void unlock() { pthread_mutex_unlock(&pool.mutex); }

void* serve(void* /*unused*/) {
  lock();
  while (!pool.stopping) {
    Job* job = pool.jobs;
    while (job != nullptr && job->wanted == 0) job = job->later;
    if (job == nullptr) {
      pthread_cond_wait(&pool.posted, &pool.mutex);
      continue;
    }
    --job->wanted;
    ++job->helpers;
    unlock();
    job->work();
    lock();
    if (--job->helpers == 0) pthread_cond_broadcast(&pool.left);  // the job may be gone from here on
  }
  unlock();
  return nullptr;
}

// Needs the lock. The workers take no signal: the program's handlers do not expect them.
void grow(int workers) {
  if (pool.stopping || pool.worker_count >= workers) return;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  while (pool.worker_count < workers &&
         pthread_create(&pool.workers[pool.worker_count], nullptr, serve, nullptr) == 0) {
    ++pool.worker_count;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

// At exit and at dlclose, which would unmap the code under the workers. Later calls run on their caller.
[[gnu::destructor]] void stop() {
  lock();
  pool.stopping = true;
  const int count = pool.worker_count;
  pool.worker_count = 0;
  pthread_cond_broadcast(&pool.posted);
  unlock();
  for (int i = 0; i < count; ++i) pthread_join(pool.workers[i], nullptr);
}

void forget_workers() { pool = Pool(); }

}  // namespace

void run_in_pool(int threads, int count, void (*task)(void*, int), void* data) noexcept {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, forget_workers); });

  const int wanted = std::min({threads - 1, count - 1, kMaxWorkers});
  Job job{task, data, count, wanted};
  lock();
  grow(wanted);
  job.later = pool.jobs;
  pool.jobs = &job;
  const bool everyone = wanted >= pool.worker_count;
  unlock();
  if (everyone) pthread_cond_broadcast(&pool.posted);
  for (int i = 0; i < wanted && !everyone; ++i) pthread_cond_signal(&pool.posted);

  job.work();

  // A helper's last task is usually shorter than a sleep and a wake.
  for (int spins = 0; spins < 100000 && job.helpers.load(std::memory_order_relaxed) != 0;) ++spins;
  lock();
  Job** link = &pool.jobs;
  while (*link != &job) link = &(*link)->later;
  *link = job.later;
  while (job.helpers != 0) pthread_cond_wait(&pool.left, &pool.mutex);
  unlock();
}

}  // namespace riffle::detail::cpu
