// What a kernel may assume of its tensors. The planner keeps these promises.
#pragma once

#include "kernels/variant.h"

namespace riffle::generators {

// How an operand's offset grows along one axis of the box.
struct Access {
  enum Kind : uint8_t {
    any,       // looked up for each element
    stepped,   // looked up for each cell, and `step` apart within it
    linear,    // index * step
    strided,   // index * the offset of index 1, which is looked up
    pixels,    // looked up for each pixel of `step` adjacent elements
    per_lane,  // the position within the cell: every cell falls on the same elements
  };
  Kind kind = any;
  int step = 0;
};

struct Layout {
  Access access[detail::kOperands][detail::kAxes];
  // Every offset that is looked up is a multiple of this many elements, and the pointer is aligned alike.
  int alignment[detail::kOperands] = {1, 1, 1, 1, 1};
  int cells[detail::kAxes] = {0, 0, 0};  // if not 0, the axis takes exactly this many cells
  bool whole_cells[2] = {false, false};  // the extent is a multiple of the cell
  bool pads_rows = false;                // but y's need not be: the rows past its end repeat the last
  bool stores_once = false;              // x's last cell stores nothing where it overlaps the one before
  bool tables = false;                   // an axis of depth 0 reads the table
  bool starts_sums = false;              // backward: the first row overwrites the sums
  bool optional_output = false;          // backward: kOption says whether to write dx
  bool adjacent_terms = false;           // sum: a point takes a run of the summed axis
};

}  // namespace riffle::generators
