// The commands of riffle-bench. They throw std::runtime_error, and return the exit status.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "harness/device.h"
#include "tuning/case_file.h"

namespace riffle::bench {

struct Options {
  std::vector<detail::Case> cases;
  Backend backend = Backend::cpu;
  int threads = 1;
  size_t misalign = 0;  // bytes past an aligned address
  int repeats = 11;
  double budget = 300;  // seconds
  bool images = false;
  std::vector<std::string> choices;
  std::string output, declarations;
};

int report(const Options& options, test::TestDevice& device);
int tune(const Options& options, test::TestDevice& device);
int search(const Options& options, test::TestDevice& device);
int list_kernels(const Options& options, test::TestDevice& device);
int overheads(const Options& options, test::TestDevice& device);

inline Device call_device(const Options& options, const test::TestDevice& device) {
  return options.backend == Backend::cpu ? Device(Cpu{options.threads}) : device.device();
}

}  // namespace riffle::bench
