// Cases that are too large for the machine get an error with their place and size.
#pragma once

#include <new>
#include <stdexcept>

#include "harness/device.h"
#include "tuning/case_file.h"

namespace riffle::bench {

// Throws if a valid case cannot fit. Linux would grant the memory, and end the process when it is used.
void check_size(const detail::Case& item, const test::TestDevice& device);

std::runtime_error too_large(const detail::Case& item, const std::string& cause);

template <class Work>
auto within_memory(const detail::Case& item, const Work& work) try {
  return work();
} catch (const std::bad_alloc&) {
  throw too_large(item, "the memory ran out");
}

}  // namespace riffle::bench
