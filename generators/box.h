// The domain of every algorithm: a box of x, y and z that is covered by cells, and the offset of each of
// its points in each tensor. An axis stands for a group of the planner's loops, which is why offsets are
// looked up rather than left to a buffer's strides.
#pragma once

#include <vector>

#include "Halide.h"
#include "generators/layout.h"

namespace riffle::generators {

// A point, as a cell and a lane within it. z has cells of one element.
struct Point {
  Halide::Expr lane_x, lane_y, cell_x, cell_y, z;

  std::vector<Halide::Expr> arguments() const { return {lane_x, lane_y, cell_x, cell_y, z}; }
  Halide::Expr lane(int axis) const { return axis == detail::kZ ? Halide::Expr(0) : arguments()[axis]; }
  Halide::Expr cell(int axis) const { return arguments()[2 + axis]; }
};

class Box {
 public:
  // With `checked`, every offset is promised to lie in its buffer, for Halide to verify.
  Box(const detail::Variant& variant, const Layout& layout, std::vector<Halide::Expr> scalars,
      Halide::Func table, bool checked);

  const detail::Variant& variant() const { return variant_; }
  Halide::Expr scalar(int position) const { return scalars_[position]; }
  Halide::Expr extent(int axis) const { return scalar(detail::kFirstExtent + axis); }
  Halide::Expr cell_count(int axis) const;

  // Every point, in the order of Point's fields.
  Halide::RDom points() const;

  // A cell that would cross the end of its axis is moved back, so that it overlaps the one before.
  Halide::Expr origin(int axis, const Halide::Expr& cell) const;

  // False for the lanes that such an overlap visits a second time, and for those that pad the rows.
  Halide::Expr first_visit(int axis, const Point& point) const;

  Halide::Expr offset(detail::Operand operand, const Point& point, const Halide::Expr& buffer_extent) const;

  // An operand's offset at this index of an axis, from its table or its levels.
  Halide::Expr look_up(detail::Operand operand, int axis, const Halide::Expr& index) const;
  // For each level, the index divided by the extents of those before it.
  std::vector<Halide::Expr> quotients(int axis, const Halide::Expr& index) const;

  // What the planner promises of the extents.
  Halide::Expr extents_fit() const;

 private:
  bool peels_last_cell() const;
  bool is_padded(int axis) const { return axis == detail::kY && layout_.pads_rows; }
  int cell_size(int axis) const { return axis == detail::kZ ? 1 : variant_.cell[axis]; }
  // Where the point's cell starts along the axis, counted from the table's first entry.
  Halide::Expr place(int axis, const Point& point) const;

  detail::Variant variant_;
  Layout layout_;
  std::vector<Halide::Expr> scalars_;
  Halide::Func table_;
  bool checked_;
};

}  // namespace riffle::generators
