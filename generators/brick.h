// The box of a GPU's brick kernel. A brick is a box of any loops, which a block of threads reads in the
// input's order into shared memory, and writes in the output's order.
//
//   x  The brick's points in the output's order. Its strides in the input are those in shared memory.
//   y  The same points in the input's order, which is that of shared memory.
//   z  The bricks. Its first loops count the chunks of the loops that a brick has only a part of.
//
// A thread takes the same few points of several bricks, so it decodes them once. In a Point, cell_x is the
// thread, lane_x one of its points, z the block, and cell_y one of that block's bricks. Where the
// tensors go in words, a thread's points come in runs of a word.
#pragma once

#include "generators/box.h"

namespace riffle::generators {

class Brick {
 public:
  explicit Brick(const Box& box) : box_(box), variant_(box.variant()) {}

  int capacity() const { return variant_.threads * variant_.cell[detail::kX]; }
  Halide::RDom points() const;

  // Of a point in the output or the parameters, and of a place of shared memory in the input.
  Halide::Expr offset(detail::Operand operand, const Point& point, const Halide::Expr& buffer_extent) const;
  Halide::Expr offset_in_input(const Halide::Expr& place, const Point& point,
                               const Halide::Expr& buffer_extent) const;

  // Where shared memory has the point's element.
  Halide::Expr place_of(const Point& point) const;

 private:
  Halide::Expr own_scalar(int position) const;
  Halide::Expr block_count() const;
  // Along x, of the word that has the point.
  Halide::Expr first_index_of(const Point& point) const;
  // The offset of the point at `index`, whose word starts at `first`.
  Halide::Expr in_vector(detail::Operand operand, const Halide::Expr& first, const Halide::Expr& index,
                         const Halide::Expr& buffer_extent) const;
  Halide::Expr start_of_brick(detail::Operand operand, const Point& point) const;
  Halide::Expr swizzled(const Halide::Expr& place) const;

  const Box& box_;
  const detail::Variant& variant_;
};

}  // namespace riffle::generators
