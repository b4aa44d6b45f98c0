// The operators as docs/operators.md defines them: scalar, a step at a time, and sharing no code with the
// library. Problems must be valid. Pointers are to the first element of host tensors, with the problem's
// strides; an image is taken as the dense tensor that it holds.
#pragma once

#include <vector>

#include "harness/numbers.h"
#include "harness/views.h"
#include "operators/problem.h"

namespace riffle::test {

// The problem's output, or else a dense tensor of the result's type and shape.
TensorDesc reference_output(const detail::Problem& problem);

// Writes the output's own elements and nothing else. `inputs` are those of Plan::run_with.
void reference(const detail::Problem& problem, const std::vector<const void*>& inputs, void* output);

// One element of the slope's gradient.
struct SlopeSum {
  double sum = 0;
  double magnitude = 0;  // the sum of the terms' absolute values
  int64_t terms = 0;

  // Whether an element is this sum, but for accumulating in f32 (f64 for f64) and rounding once.
  bool accepts(DType dtype, const void* element) const;
};

// Writes dx if the problem has one, and gives the slope's gradient in row-major order.
std::vector<SlopeSum> reference_backward(const detail::Problem& problem, const void* x, const void* slope,
                                         const void* dy, void* dx);

}  // namespace riffle::test
