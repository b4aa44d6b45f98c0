// From Python's steps to the planner's. In Python a step is a tuple of an operator's name and its arguments:
//
//   ("reshape", shape)                     ("pixel_shuffle" or "pixel_unshuffle", factor, layout, order)
//   ("transpose", perm)                    ("channel_shuffle" or "channel_unshuffle", groups, layout)
//   ("flip", axis)                         ("slice", axis, start, stop, step)
//   ("pad", axis, before, after, value)    ("pack_channels", block), ("unpack_channels", channels)
//   ("concat", axis, the other arrays)     ("prelu" or "prelu_backward", slope, mode, layout)
//   ("normalize", "quantize" or "dequantize", dtype, first, second, axis)
//   ("cast", dtype, scale, shift, axis, clamp, rounding, saturate)
//
// A dtype is a name. A conversion's parameter is None, a float, a tuple of floats or an array.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "arrays/array.h"
#include "operators/problem.h"

namespace riffle::python {

struct Steps {
  // Has the type of the result, if x has gone through the steps so far.
  const Array& like(const Array& x) const { return converted ? *converted : x; }

  std::vector<detail::Step> list;  // with no strides for the arrays
  std::vector<Array> arrays;       // what the steps read, in the order of Plan::run_with
  std::unique_ptr<Array> converted;
};

// Views an argument that is an array. It must have the type of `like`, unless that is null. An array with
// no library could not be viewed, and the steps will not run.
using Open = std::function<Array(const char* argument, nb::handle object, const Array* like)>;

// With `outlines`, no array is made: the steps then serve only to find the result's shape.
enum class Reading { whole, outlines };

// Checks the arguments' Python types and words. Their values are the planner's to check.
Steps read_steps(const nb::tuple& steps, const Array& x, const Open& open, Reading reading = Reading::whole);

// Checks the steps, and gives the result's shape.
Dims output_shape(const Array& x, const Steps& steps);

detail::Operator operator_of(nb::handle step);

// Of a PReLU.
nb::handle slope_of(nb::handle step);

// What a concat or a conversion takes that is meant as an array.
std::vector<nb::handle> arrays_of(nb::handle step);

}  // namespace riffle::python
