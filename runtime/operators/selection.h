// Flips and slices. Both keep evenly spaced indices of one axis.
#pragma once

#include "operators/nest.h"
#include "operators/problem.h"

namespace riffle::detail {

// The indices first, first + step, ... of an axis. `first` is in range unless `count` is 0.
struct Selection {
  size_t axis;
  int64_t first, count, step;
};

constexpr bool selects(Operator op) { return op == Operator::flip || op == Operator::slice; }

// Checks a flip or a slice of `shape`, which becomes the result's.
Status select(const Step& step, Dims& shape, Selection& result);

// Restricts the nest to a selection that is not empty. The loops of its axis are those with a stride in kOut,
// and that is their stride along the axis. False if what is left is no nest, as for 1:4 of two loops of 2.
bool restrict_to(Selection selection, Nest& nest);

}  // namespace riffle::detail
