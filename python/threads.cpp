// PyTorch's OpenMP threads spin for a while after each operator. Riffle's own pool would fight them for the
// cores, so a call on PyTorch's tensors runs on those threads, which are awake and have the data in their
// caches.
#include "threads.h"

#include <pthread.h>

#include <climits>
#include <optional>

#include "arguments.h"
#include "arrays/library.h"
#include "arrays/torch_symbols.h"
#include "cpu/cores.h"

namespace riffle::python {
namespace {

// The least share that is worth a thread that is spinning. PyTorch too keeps 128 KiB of f32 on one thread,
// and on 16 cores of Emerald Rapids 96 KiB take longer on three threads than on one.
constexpr int64_t kSpinningThreadBytes = 64 << 10;

int chosen_count = 0;  // by set_num_threads

// A forked child has none of OpenMP's threads, and would wait for them for ever.
bool is_forked = false;
[[maybe_unused]] const int kWatchesForks = pthread_atfork(nullptr, nullptr, [] { is_forked = true; });

// The OpenMP library that PyTorch uses. GNU's, LLVM's and Intel's all have these.
struct OpenMp {
  void (*parallel)(void (*body)(void*), void* data, unsigned threads, unsigned flags);
  int (*thread_number)();
  int (*team_size)();
  int (*binds_threads)();
};

struct Torch {
  nb::handle get_num_threads;
  std::optional<OpenMp> openmp;  // none in a build with another pool
};

std::optional<OpenMp> find_openmp(nb::handle torch) {
  if (!is_true(torch.attr("_C").attr("has_openmp"))) return {};
  TorchSymbols symbols(torch);
  OpenMp openmp{};
  symbols.find(openmp.parallel, "GOMP_parallel");
  symbols.find(openmp.thread_number, "omp_get_thread_num");
  symbols.find(openmp.team_size, "omp_get_num_threads");
  symbols.find(openmp.binds_threads, "omp_get_proc_bind");
  return symbols.found_all() ? std::optional(openmp) : std::nullopt;
}

// Null until the program has imported it.
Torch* loaded_torch() {
  static Torch* loaded = nullptr;
  if (loaded != nullptr) return loaded;
  const nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!torch.is_valid() || !nb::hasattr(torch, "get_num_threads")) return nullptr;
  loaded = new Torch{nb::object(torch.attr("get_num_threads")).release(), find_openmp(torch)};
  return loaded;
}

// Always on the whole team, as PyTorch's operators are: GNU OpenMP ends the threads that a smaller team
// leaves out, and starts new ones for the next operator. Thread i takes task i, the same share as in
// PyTorch's loops.
void run_on_team(void* context, int count, void (*task)(void*, int), void* data) {
  struct Work {
    const OpenMp& openmp;
    int count;
    void (*task)(void*, int);
    void* data;
  } work{*static_cast<const OpenMp*>(context), count, task, data};
  const auto body = [](void* shared) {
    const Work& w = *static_cast<const Work*>(shared);
    for (int i = w.openmp.thread_number(); i < w.count; i += w.openmp.team_size()) w.task(w.data, i);
  };
  work.openmp.parallel(body, &work, 0, 0);
}

// With OMP_PROC_BIND, OpenMP has bound the caller to one core, and the pool's threads would inherit that.
bool is_bound_by(const Torch* torch) {
  return torch != nullptr && torch->openmp && torch->openmp->binds_threads() != 0;
}

// This also sets the size of the calling thread's team, if the thread has never used PyTorch.
int count_of(const Torch& torch) { return nb::cast<int>(call(torch.get_num_threads)); }

}  // namespace

Threads threads_for(const Library& library, int64_t bytes) {
  if (bytes < 2 * kSpinningThreadBytes) return {};
  Torch* torch = loaded_torch();
  if (torch == nullptr || !(library.is_torch() || is_bound_by(torch))) return {Cpu{chosen_count}};
  const int team = count_of(*torch);
  const int count = chosen_count != 0 ? chosen_count : team;
  if (!torch->openmp || is_forked || (count > team && !is_bound_by(torch))) return {Cpu{count}};
  return {Cpu{std::min(count, team), run_on_team, &*torch->openmp}, kSpinningThreadBytes};
}

void set_num_threads(nb::handle count) {
  const int64_t n = read_integer("set_num_threads", "n", count);
  if (n < 1 || n > INT_MAX)
    refuse("set_num_threads", "n is " + std::to_string(n) + "; expected 1 or more, below 2^31");
  chosen_count = static_cast<int>(n);
}

int get_num_threads() {
  if (chosen_count != 0) return chosen_count;
  const Torch* torch = loaded_torch();
  return is_bound_by(torch) ? count_of(*torch) : detail::cpu::usable_cores();
}

}  // namespace riffle::python
