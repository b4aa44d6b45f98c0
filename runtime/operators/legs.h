// Cuts a chain into the fewest single passes.
#pragma once

#include <vector>

#include "operators/problem.h"

namespace riffle::detail {

// What one plan does: some of a chain's steps.
struct Leg {
  Problem problem() const { return {&input, steps.data(), steps.size(), &output}; }

  size_t first_step, end_step;    // in the chain
  size_t first_array, end_array;  // among all that the chain's steps read
  TensorDesc input, output;
  std::vector<Step> steps;
};

// `run_bytes` is 1, or else the elements are runs of so many bytes: then the tensors are of u8, and their
// strides are in bytes. The legs' tensors have one more axis for those.
Result<std::vector<Leg>> cut_into_legs(const TensorDesc& input, const std::vector<Step>& steps,
                                       const TensorDesc& output, int64_t run_bytes);

}  // namespace riffle::detail
