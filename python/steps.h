// From Python's steps to the planner's. In Python a step is a tuple of an operator's name and its arguments:
//
//   ("reshape", shape)                     ("pixel_shuffle" or "pixel_unshuffle", factor, layout, order)
//   ("transpose", perm)                    ("channel_shuffle" or "channel_unshuffle", groups, layout)
//   ("flip", axis)                         ("slice", axis, start, stop, step)
//   ("prelu" or "prelu_backward", slope, mode, layout)
#pragma once

#include <functional>
#include <vector>

#include "arrays/array.h"
#include "operators/problem.h"

namespace riffle::python {

struct Steps {
  std::vector<detail::Step> list;  // with no strides for the slopes
  std::vector<Array> slopes;       // of the PReLUs, in order
};

// Views a slope that is no plain number.
using OpenSlope = std::function<Array(nb::handle slope)>;

// Checks the arguments' Python types and words. Their values are the planner's to check.
Steps read_steps(const nb::tuple& steps, const Array& x, const OpenSlope& open_slope);

detail::Operator operator_of(nb::handle step);

// The step's slope, or an invalid handle if it has none.
nb::handle slope_of(nb::handle step);

bool is_plain_number(nb::handle value);

int64_t read_integer(const char* function, const char* argument, nb::handle value);

}  // namespace riffle::python
