#include "case_size.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/trial.h"
#include "operators/describe.h"

namespace riffle::bench {
namespace {

// Beside the device's tensors, the host has their first contents, and the output as expected and as found.
constexpr double kCopies = 3;

std::vector<double> bytes_of_tensors(const detail::Case& item) {
  detail::Description description;
  test::require(detail::describe(item.problem(), description));
  std::vector<double> sizes;
  const auto add = [&](detail::Span span) { sizes.push_back(static_cast<double>(span.high - span.low)); };
  for (const detail::Span& span : description.footprint.span) add(span);
  for (const detail::Extra& extra : description.footprint.extras) add(extra.span);
  return sizes;
}

double sum_of(const std::vector<double>& sizes) { return std::accumulate(sizes.begin(), sizes.end(), 0.0); }

std::string megabytes(double bytes) { return std::to_string(std::llround(bytes / 1e6)) + " MB"; }

}  // namespace

void check_size(const detail::Case& item, const test::TestDevice& device) {
  const std::vector<double> sizes = bytes_of_tensors(item);
  const double memory = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(getpagesize());
  if (kCopies * sum_of(sizes) > memory)
    throw too_large(item, "checking them takes three times that, and this machine has " + megabytes(memory));
  const auto largest = static_cast<double>(device.largest_buffer());
  if (*std::max_element(sizes.begin(), sizes.end()) > largest)
    throw too_large(item, "the device's largest buffer has " + megabytes(largest));
}

std::runtime_error too_large(const detail::Case& item, const std::string& cause) {
  return std::runtime_error(item.place + ": the case is too large: its tensors take " +
                            megabytes(sum_of(bytes_of_tensors(item))) + "; " + cause);
}

}  // namespace riffle::bench
