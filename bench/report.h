// The benchmark proper: each case's speed beside a copy's.
#pragma once

#include <map>

#include "commands.h"

namespace riffle::bench {

struct Measurement {
  std::string kernel;
  double seconds;
  std::map<std::string, double> ratios;  // by their columns' names
};

// Checks the case first.
Measurement measure(const detail::Case& item, const Options& options, test::TestDevice& hardware);

// Prints a line for the device, one for each case as it comes, and the means.
class Table {
 public:
  Table(const Options& options, const test::TestDevice& hardware);

  void add(const std::string& name, const Measurement& measurement);
  void finish();

 private:
  std::map<std::string, std::vector<double>> columns_;
};

}  // namespace riffle::bench
