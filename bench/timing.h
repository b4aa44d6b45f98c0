// Fair timing: contenders take turns, and each is judged by its median.
#pragma once

#include <functional>
#include <vector>

#include "commands.h"
#include "harness/trial.h"

namespace riffle::bench {

using Work = std::function<void()>;

// Seconds for one call.
struct Timing {
  double low, median, high;  // the quartiles
};

// A case that is ready to be timed.
class Stand {
 public:
  Stand(const detail::Case& item, const Options& options, test::TestDevice& device);

  // Null if the choice's kernel cannot serve the case. With no choice, as users get it: with any tuning
  // entry.
  test::PlanPointer plan(const detail::Choice* choice) const;
  // Throws unless the plan gives the reference's results.
  void check(const detail::PlanImpl& plan);

  Work run(const test::PlanPointer& plan);
  // A plain copy that reads and writes as many bytes as the tensors have, on as many threads.
  Work copy();
  // The same with non-temporal stores, which memcpy may not use even far past the caches. Empty on a GPU, on
  // a processor that has no AVX2, and under 32 MB.
  Work streaming_copy();
  // Beside the copy's. Backward moves three tensors in the time that the copy has for two.
  double speed(double seconds, double copy_seconds) const;

  std::vector<Timing> time(const std::vector<Work>& contenders, int repeats);

  test::Trial trial;
  const Device device;

 private:
  using CopyBytes = void (*)(char* to, const char* from, size_t bytes);
  Work copy_by(CopyBytes on_cpu);

  test::TestDevice& hardware_;
  test::Buffer spare_[2];
};

double geometric_mean(const std::vector<double>& values);

}  // namespace riffle::bench
