// The commands of riffle-bench. They throw std::runtime_error, and return the exit status.
#pragma once

#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <system_error>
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

using Command = int (*)(const Options&, test::TestDevice&);

int report(const Options& options, test::TestDevice& device);
int tune(const Options& options, test::TestDevice& device);
int search(const Options& options, test::TestDevice& device);
int list_kernels(const Options& options, test::TestDevice& device);
int overheads(const Options& options, test::TestDevice& device);

// The whole program, but for its name among the arguments. It prints its errors, and does not throw. `bench`
// is the default command.
int run_command_line(const std::vector<std::string>& arguments, Command bench = report);

// With errno's cause.
inline std::system_error cannot_write(const std::string& what) {
  return {errno, std::generic_category(), "cannot write " + what};
}

inline void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw cannot_write("the output");
}

inline Device call_device(const Options& options, const test::TestDevice& device) {
  return options.backend == Backend::cpu ? Device(Cpu{options.threads}) : device.device();
}

}  // namespace riffle::bench
