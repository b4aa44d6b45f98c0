#include "timing.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "cpu/cores.h"
#include "cpu/pool.h"

namespace riffle::bench {
namespace {

using namespace detail;

// Several times the largest GPU cache.
constexpr size_t kRotatedBytes = size_t{400} << 20;
// Long enough to hide the clock and the first launch.
constexpr double kSampleSeconds = 1e-3;
constexpr double kMostCallsInSample = 1e4;
// After streamed stores, a last-level cache can take several calls to fill again. Larger tensors never fit.
constexpr int kCpuWarmUps = 4;
constexpr size_t kMostWarmedBytes = size_t{64} << 20;
constexpr size_t kLineBytes = 64;

#if defined(__x86_64__)
[[gnu::target("avx2")]] void stream_bytes(char* to, const char* from, size_t bytes) {
  constexpr size_t kVector = sizeof(__m256i);
  size_t done = std::min(bytes, -reinterpret_cast<uintptr_t>(to) % kVector);
  std::memcpy(to, from, done);
  for (; done + kVector <= bytes; done += kVector) {
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to + done),
                        _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from + done)));
  }
  std::memcpy(to + done, from + done, bytes - done);
  _mm_sfence();
}
#endif

void copy_on_threads(void (*copy_bytes)(char*, const char*, size_t), char* to, const char* from, size_t bytes,
                     int threads) {
  struct Copy {
    void (*copy_bytes)(char*, const char*, size_t);
    char* to;
    const char* from;
    size_t bytes, share;
  } copy{copy_bytes, to, from, bytes, (bytes / threads / kLineBytes + 1) * kLineBytes};
  const auto task = [](void* data, int i) {
    const Copy& c = *static_cast<Copy*>(data);
    const size_t start = std::min(c.bytes, i * c.share);
    c.copy_bytes(c.to + start, c.from + start, std::min(c.share, c.bytes - start));
  };
  threads == 1 ? task(&copy, 0) : cpu::run_in_pool(threads, threads, task, &copy);
}

}  // namespace

Stand::Stand(const Case& item, const Options& options, test::TestDevice& hardware)
    : trial(item, hardware,
            {options.misalign, false, false, 1, options.backend == Backend::cpu ? 0 : kRotatedBytes}),
      device(call_device(options, hardware)),
      hardware_(hardware) {}

test::PlanPointer Stand::plan(const Choice* choice) const {
  const auto made = make_plan(trial.item().problem(), device, choice);
  if (choice != nullptr && choice->variant != nullptr && made.status().code() == Code::unsupported)
    return nullptr;
  return test::value_of(made);
}

void Stand::check(const PlanImpl& plan) {
  const std::string wrong = trial.check(plan, device);
  if (!wrong.empty()) throw std::runtime_error(trial.item().name + ": " + wrong + "\n" + plan.description);
}

Work Stand::run(const test::PlanPointer& plan) {
  return [this, plan] { test::require(plan->run(trial.arguments(plan->outline.workspace_size), device)); };
}

Work Stand::copy() {
  return copy_by([](char* to, const char* from, size_t bytes) { std::memcpy(to, from, bytes); });
}

Work Stand::streaming_copy() {
#if defined(__x86_64__)
  constexpr size_t kLeastBytes = 32'000'000;
  if (device.backend() == Backend::cpu && trial.bytes() >= kLeastBytes && __builtin_cpu_supports("avx2"))
    return copy_by(stream_bytes);
#endif
  return {};
}

Work Stand::copy_by(CopyBytes on_cpu) {
  const Case& item = trial.item();
  if (item.input.storage == Storage::image && item.output->storage == Storage::image &&
      !item.problem().is_composite()) {
    const auto image = [&] {
      return hardware_.images()->allocate(item.input.dtype, test::image_size(item.input.shape));
    };
    return [this, to = image()] {
      trial.arguments();
      hardware_.images()->copy(to, trial.image(kIn));
    };
  }
  // The case's own buffers, where they can take a dense copy.
  const auto is_dense = [](const TensorDesc& desc) {
    return desc.strides.empty() && desc.storage == Storage::linear;
  };
  const bool own = is_dense(item.input) && item.output && is_dense(*item.output) &&
                   item.input.dtype == item.output->dtype &&
                   test::element_count(item.input.shape) == test::element_count(item.output->shape);
  for (test::Buffer& spare : spare_) {
    if (own || spare.handle) continue;
    spare = hardware_.allocate(trial.bytes() + 1);
    hardware_.fill(spare.at(), 1, trial.bytes());
  }
  const int threads = device.cpu().threads == 0 ? cpu::usable_cores() : device.cpu().threads;
  return [this, on_cpu, own, threads, bytes = trial.bytes()] {
    const Arguments arguments = trial.arguments();
    const ConstMemory from = own ? arguments.memory[kIn] : ConstMemory(spare_[0].at());
    const ConstMemory target = own ? arguments.memory[kOut] : ConstMemory(spare_[1].at());
    void* to = const_cast<void*>(target.handle());
    if (device.backend() == Backend::cpu)
      return copy_on_threads(on_cpu, static_cast<char*>(to), static_cast<const char*>(from.handle()), bytes,
                             threads);
    hardware_.copy(
        device.backend() == Backend::cuda ? Memory(to) : ClBuffer{static_cast<_cl_mem*>(to), target.offset()},
        from, bytes);
  };
}

double Stand::speed(double seconds, double copy_seconds) const {
  return copy_seconds / seconds * (trial.item().dy && trial.item().output ? 1.5 : 1);
}

std::vector<Timing> Stand::time(const std::vector<Work>& contenders, int repeats) {
  std::vector<int> calls;
  for (const Work& work : contenders) {
    work();
    const double wanted = std::ceil(kSampleSeconds / hardware_.time(work));
    calls.push_back(static_cast<int>(std::clamp(wanted, 1.0, kMostCallsInSample)));
  }
  const int warm_ups = device.backend() != Backend::cpu   ? 1
                       : trial.bytes() < kMostWarmedBytes ? kCpuWarmUps
                                                          : 0;
  std::vector<std::vector<double>> samples(contenders.size());
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (size_t i = 0; i < contenders.size(); ++i) {
      // Each starts from the caches as it leaves them itself, and on a GPU behind queued work.
      for (int call = 0; call < warm_ups; ++call) contenders[i]();
      samples[i].push_back(hardware_.time([&] {
        for (int call = 0; call < calls[i]; ++call) contenders[i]();
      }) / calls[i]);
    }
  }
  std::vector<Timing> timings;
  for (std::vector<double>& s : samples) {
    std::sort(s.begin(), s.end());
    timings.push_back({s[s.size() / 4], s[s.size() / 2], s[s.size() - 1 - s.size() / 4]});
  }
  return timings;
}

double geometric_mean(const std::vector<double>& values) {
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

}  // namespace riffle::bench
