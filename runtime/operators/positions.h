// The parts of a tensor, on their way through a chain.
//
// In kOut, each part's nest counts *positions*: the tensor's elements in row-major order. A step reads a
// position as *digits*, such as its indices along the axes, and builds a new position from those. That keeps
// a part a nest only if none of its loops carries from one digit into the next, so parts are cut until none
// does. With digits of 8, the 58 positions from 0 become 7 x 8 of them, and 2 more.
//
// A part starts anywhere and may skip positions. A chain that is not composite has one nest over all of them,
// which is never cut: the cheaper Axes of describe.cpp serves that.
#pragma once

#include <vector>

#include "operators/part.h"

namespace riffle::detail {

// A chain that needs more is faster in two passes.
inline constexpr size_t kMostParts = 64;

struct Digit {
  int64_t extent;
  int64_t stride;  // what each of its steps is worth afterwards
};
using Digits = std::vector<Digit>;  // innermost first

// Of the axes of a shape.
Digits digits_of(const Dims& shape, const Dims& strides);

// These give false if the parts become too many.

// Makes `operand` count `start`, plus each digit of the position times its stride.
bool recount(std::vector<Part>& parts, const Digits& digits, int64_t start, Operand operand);

// Keeps the points whose digit is from `first` up to before `end`. The digits inside it have `inner`
// positions.
bool clip(std::vector<Part>& parts, int64_t inner, int64_t extent, int64_t first, int64_t end);

}  // namespace riffle::detail
