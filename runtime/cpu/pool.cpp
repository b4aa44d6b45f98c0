// On pthreads: std::thread would throw, and a forked child must be able to start the pool afresh.
#include "cpu/pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <new>

namespace riffle::detail::cpu {
namespace {

constexpr int kMaxWorkers = 255;
// About the time that a sleep and a wake take, so that spinning never wastes more than sleeping would.
constexpr std::chrono::microseconds kSpin{50};
// Some systems' default is 128 KiB, of which the program's thread-local storage takes its part.
constexpr size_t kLeastStackBytes = size_t{1} << 20;

// One thread waits here for a condition that another makes true.
class Signal {
 public:
  template <class Condition>
  void wait(Condition holds) {
    if (spin(holds)) return;
    pthread_mutex_lock(&mutex_);
    sleeping_ = true;
    while (!holds()) pthread_cond_wait(&changed_, &mutex_);
    sleeping_ = false;
    pthread_mutex_unlock(&mutex_);
  }

  // After the change.
  void notify() {
    if (!sleeping_) return;
    pthread_mutex_lock(&mutex_);
    pthread_mutex_unlock(&mutex_);
    pthread_cond_signal(&changed_);
  }

  bool has_sleeper() const { return sleeping_; }

 private:
  template <class Condition>
  static bool spin(Condition holds) {
    if (holds()) return true;
    const auto end = std::chrono::steady_clock::now() + kSpin;
    while (!holds()) {
      if (std::chrono::steady_clock::now() > end) return false;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("yield");
#endif
    }
    return true;
  }

  std::atomic<bool> sleeping_{false};
  pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t changed_ = PTHREAD_COND_INITIALIZER;
};

// The tasks of one thread that nobody has taken yet.
struct alignas(64) Share {
  std::atomic<int> next{0};
  int end = 0;
};

struct Worker;

// One call. Its caller has the first seat, and a worker each of the others.
struct Job {
  Worker& worker(int seat) const;
  Share& share(int seat);
  void work(int seat);

  Share own;
  void (*task)(void*, int);
  void* data;
  int seats;
  uint8_t workers[kMaxWorkers];
};

enum class State : uint8_t { idle, posted, working };

struct Worker {
  Share share;
  alignas(64) std::atomic<State> state{State::idle};
  std::atomic<bool> hired{false};  // by a caller, which alone may post to it
  std::atomic<unsigned> posts{0};
  Job* job = nullptr;
  int seat = 0;
  Signal posted, finished;
  pthread_t thread{};
};

struct Pool {
  pthread_mutex_t growing = PTHREAD_MUTEX_INITIALIZER;
  std::atomic<int> size{0};
  std::atomic<bool> stopping{false};
  Worker workers[kMaxWorkers];
};
Pool pool;

Worker& Job::worker(int seat) const { return pool.workers[workers[seat - 1]]; }
Share& Job::share(int seat) { return seat == 0 ? own : worker(seat).share; }

void Job::work(int seat) {
  for (int turn = 0; turn < seats; ++turn) {
    Share& tasks = share((seat + turn) % seats);
    while (tasks.next.load(std::memory_order_relaxed) < tasks.end) {
      const int i = tasks.next.fetch_add(1, std::memory_order_relaxed);
      if (i < tasks.end) task(data, i);
    }
  }
}

bool change(std::atomic<State>& state, State from, State to) {
  return state.compare_exchange_strong(from, to);
}

void* serve(void* self) {
  Worker& w = *static_cast<Worker*>(self);
  while (!pool.stopping) {
    // Even if the caller takes its job back, it is likely to bring another: so any wake starts a new spin.
    w.posted.wait(
        [&, seen = w.posts.load()] { return w.state == State::posted || w.posts != seen || pool.stopping; });
    if (!change(w.state, State::posted, State::working)) continue;
    w.job->work(w.seat);
    w.state = State::idle;  // the job may be gone from here on
    w.finished.notify();
  }
  return nullptr;
}

// The workers take no signal: the program's handlers do not expect them.
void grow(int workers) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) return;
  size_t stack_bytes = 0;
  pthread_attr_getstacksize(&attributes, &stack_bytes);
  pthread_attr_setstacksize(&attributes, std::max(stack_bytes, kLeastStackBytes));

  pthread_mutex_lock(&pool.growing);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  for (int i = pool.size; i < workers && !pool.stopping; pool.size = ++i) {
    if (pthread_create(&pool.workers[i].thread, &attributes, serve, &pool.workers[i]) != 0) break;
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_mutex_unlock(&pool.growing);
  pthread_attr_destroy(&attributes);
}

// At exit and at dlclose, which would unmap the code under the workers. Later calls run on their caller.
[[gnu::destructor]] void stop() {
  pthread_mutex_lock(&pool.growing);
  pool.stopping = true;
  const int count = pool.size.exchange(0);
  pthread_mutex_unlock(&pool.growing);
  for (int i = 0; i < count; ++i) pool.workers[i].posted.notify();
  for (int i = 0; i < count; ++i) pthread_join(pool.workers[i].thread, nullptr);
}

void forget_workers() { new (&pool) Pool; }

}  // namespace

void run_in_pool(int threads, int count, void (*task)(void*, int), void* data) noexcept {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { pthread_atfork(nullptr, nullptr, forget_workers); });

  const int wanted = std::min({threads - 1, count - 1, kMaxWorkers});
  if (pool.size < wanted) grow(wanted);
  Job job{{}, task, data, 1, {}};
  for (int i = 0, size = pool.size; i < size && job.seats <= wanted; ++i) {
    if (!pool.workers[i].hired.exchange(true)) job.workers[job.seats++ - 1] = static_cast<uint8_t>(i);
  }
  const int seats = job.seats;
  for (int seat = 0; seat < seats; ++seat) {
    job.share(seat).next.store(static_cast<int>(int64_t{count} * seat / seats), std::memory_order_relaxed);
    job.share(seat).end = static_cast<int>(int64_t{count} * (seat + 1) / seats);
  }

  for (int seat = 1; seat < seats; ++seat) {
    Worker& w = job.worker(seat);
    w.job = &job;
    w.seat = seat;
    ++w.posts;
    w.state = State::posted;
    w.posted.notify();
  }
  job.work(0);
  // A worker that has not started by now is not waited for. The others may still look at any share.
  for (int seat = 1; seat < seats; ++seat) {
    Worker& w = job.worker(seat);
    if (!change(w.state, State::posted, State::idle)) w.finished.wait([&] { return w.state == State::idle; });
  }
  for (int seat = 1; seat < seats; ++seat) job.worker(seat).hired = false;
}

bool pool_is_awake() noexcept { return pool.size != 0 && !pool.workers[0].posted.has_sleeper(); }

}  // namespace riffle::detail::cpu
