#include "generators/box.h"

#include <utility>

#include "generators/brick.h"

namespace riffle::generators {

using namespace detail;
using Halide::cast;
using Halide::Expr;

Box::Box(const Variant& variant, const Layout& layout, std::vector<Expr> scalars, Halide::Func table,
         bool checked)
    : variant_(variant),
      layout_(layout),
      scalars_(std::move(scalars)),
      table_(std::move(table)),
      checked_(checked) {}

Expr Box::cell_count(int axis) const {
  if (layout_.cells[axis] != 0) return layout_.cells[axis];
  // The max tells Halide that there is a last cell.
  if (peels_last_cell() && cell_size(axis) > 1) return max((extent(axis) - 1) / cell_size(axis), 0) + 1;
  return (extent(axis) + (cell_size(axis) - 1)) / cell_size(axis);
}

Halide::RDom Box::points() const {
  if (variant_.family == Family::brick) return Brick(*this).points();
  return Halide::RDom(
      {{0, cell_size(kX)}, {0, cell_size(kY)}, {0, cell_count(kX)}, {0, cell_count(kY)}, {0, cell_count(kZ)}},
      "r");
}

// A tile has no loop that is partitioned.
bool Box::peels_last_cell() const { return !is_gpu(variant_.target) && variant_.family != Family::tile; }

Expr Box::origin(int axis, const Expr& cell) const {
  const int size = cell_size(axis);
  if (layout_.cells[axis] == 1) return 0;
  if (axis == kZ) return cell;
  // The clamp lets a schedule read whole blocks of cells past the end.
  if (layout_.whole_cells[axis]) return min(cell, cell_count(axis) - 1) * size;
  if (size == 1) return cell;
  if (layout_.cells[axis] != 0)
    return select(cell == layout_.cells[axis] - 1, extent(axis) - size, cell * size);
  // Partitioned, this gives a loop and then exactly one more cell, so that a short row has few branches.
  if (peels_last_cell()) return select(cell < cell_count(axis) - 1, likely(cell * size), extent(axis) - size);
  return min(likely(cell * size), extent(axis) - size);
}

Expr Box::first_visit(int axis, const Point& point) const {
  if (is_padded(axis)) return point.cell(axis) * cell_size(axis) + point.lane(axis) < extent(axis);
  if (layout_.whole_cells[axis] || cell_size(axis) == 1) return cast<bool>(1);
  const Expr overlap = (point.cell(axis) + 1) * cell_size(axis) - extent(axis);
  const Expr is_new = peels_last_cell() ? point.cell(axis) < cell_count(axis) - 1 : overlap <= 0;
  return select(is_new, likely(point.lane(axis) + 1), point.lane(axis) + 1 - overlap) > 0;
}

Expr Box::look_up(Operand operand, int axis, const Expr& index) const {
  if (variant_.depth[axis] == 0) {
    if (!layout_.tables) return 0;
    const int length = table_length(variant_, axis);
    return table_(
        first_offset_of(variant_, axis) + (checked_ ? unsafe_promise_clamped(index, 0, length - 1) : index),
        operand);
  }
  // Unsigned, because the terms may wrap although their sum does not.
  Expr sum = cast<uint32_t>(0);
  int first = first_scalar_of(variant_, axis);
  for (const Expr& quotient : quotients(axis, index)) {
    sum += quotient * cast<uint32_t>(scalar(first + kFirstCoefficient + operand));
    first += kLevelScalars;
  }
  return cast<int>(sum);
}

std::vector<Expr> Box::quotients(int axis, const Expr& index) const {
  std::vector<Expr> list{cast<uint32_t>(index)};
  for (int level = 1; level < variant_.depth[axis]; ++level) {
    const int first = first_scalar_of(variant_, axis) + level * kLevelScalars;
    const Expr magic = cast<uint32_t>(scalar(first + kMagic));
    const auto times_magic = [&](const Expr& value) {
      return cast<uint32_t>(widening_mul(value, magic) >> 32);
    };
    list.push_back(is_small_axis(variant_, axis)
                       ? times_magic(list.front())
                       : times_magic(list.back()) >> cast<uint32_t>(scalar(first + kShift)));
  }
  return list;
}

Expr Box::place(int axis, const Point& point) const {
  if (!variant_.reads_table() || layout_.cells[axis] == 1) return origin(axis, point.cell(axis));
  return scalar(kFirstStart + axis) + origin(axis, point.cell(axis));
}

Expr Box::offset(Operand operand, const Point& point, const Expr& buffer_extent) const {
  if (variant_.family == Family::brick) return Brick(*this).offset(operand, point, buffer_extent);
  const int alignment = layout_.alignment[operand];
  // Halide wants bounds for what it cannot see through. They go around each term and not around the sum,
  // where they would hide that the lanes are adjacent.
  const auto term = [&](const Expr& value) {
    const Expr units = value / alignment;
    return (checked_ ? units : unsafe_promise_clamped(units, -buffer_extent, buffer_extent)) * alignment;
  };
  Expr sum = scalar(kFirstBase + operand) / alignment * alignment;
  Expr lanes = 0;  // kept together, so that Halide sees where the lanes of two axes make one run
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    const Access access = layout_.access[operand][axis];
    const Expr start = place(axis, point);
    const Expr lane = point.lane(axis);
    switch (access.kind) {
      case Access::any:
        sum += term(
            look_up(operand, axis, is_padded(axis) ? min(start + lane, extent(axis) - 1) : start + lane));
        break;
      case Access::stepped:
        sum += term(look_up(operand, axis, start));
        lanes += lane * access.step;
        break;
      case Access::linear:
        sum += start * access.step;
        lanes += lane * access.step;
        break;
      case Access::strided:
        sum += term((start + lane) * look_up(operand, axis, 1));
        break;
      case Access::pixels:
        sum += term(look_up(operand, axis, start + lane / access.step * access.step));
        lanes += lane % access.step;
        break;
      case Access::per_lane:
        lanes += lane;
        break;
    }
  }
  sum += lanes;
  return checked_ ? unsafe_promise_clamped(sum, 0, buffer_extent - 1) : sum;
}

Expr Box::extents_fit() const {
  Expr fit = extent(kZ) >= 1;
  if (variant_.family == Family::brick) return fit && extent(kX) <= Brick(*this).capacity();
  for (const int axis : {kX, kY}) {
    const int size = cell_size(axis);
    if (axis == kY && variant_.algorithm == Algorithm::sum) continue;  // a sum may have no terms
    if (is_padded(axis)) continue;
    fit = fit && extent(axis) >= size;
    if (layout_.whole_cells[axis]) fit = fit && extent(axis) % size == 0;
    if (layout_.cells[axis] != 0) fit = fit && extent(axis) <= layout_.cells[axis] * size;
    if (layout_.cells[axis] != 0) fit = fit && extent(axis) >= (layout_.cells[axis] - 1) * size;
  }
  return fit;
}

}  // namespace riffle::generators
