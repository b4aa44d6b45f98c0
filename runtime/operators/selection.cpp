#include "operators/selection.h"

#include "operators/error.h"
#include "operators/tensors.h"

namespace riffle::detail {
namespace {

// As in Python: a negative index counts from the end, and one that is out of range stops at the axis's edge.
int64_t clamp_index(int64_t index, int64_t extent, int64_t step) {
  const int64_t from_start = index < 0 ? index + extent : index;
  return step > 0 ? std::clamp<int64_t>(from_start, 0, extent)
                  : std::clamp<int64_t>(from_start, -1, extent - 1);
}

// Leaves `count` of the loop's steps, from `first` on and `step` apart. The output has no strides yet.
void keep(Nest& nest, Loop& loop, int64_t first, int64_t count, int64_t step) {
  for (const Operand operand : {kIn, kSlope}) {
    nest.base[operand] += first * loop.stride[operand];
    loop.stride[operand] *= count == 1 ? 0 : step;
  }
  loop.extent = count;
}

}  // namespace

Status select(const Step& step, Dims& shape, Selection& result) {
  size_t axis = 0;
  RIFFLE_TRY(find_axis(step.count, shape, axis));
  const int64_t extent = shape[axis];
  if (step.op == Operator::flip) {
    result = {axis, extent - 1, extent, -1};
    return {};
  }
  const int64_t apart = step.list[2];
  if (apart == 0) return invalid("step is 0; expected a positive or a negative number");
  const int64_t first = clamp_index(step.list[0], extent, apart);
  const int64_t reach = clamp_index(step.list[1], extent, apart) - first;
  const bool is_empty = apart > 0 ? reach <= 0 : reach >= 0;
  const int64_t count = is_empty ? 0 : (reach - (apart > 0 ? 1 : -1)) / apart + 1;
  result = {axis, first, count, count > 1 ? apart : 1};
  shape[axis] = count;
  return {};
}

// From the innermost loop outwards. Each takes its share of the selection, and leaves one of whole turns of
// itself: of 2 x 5 points, 3, 5, 7 are the inner loop's index 1, and then 1, 2, 3 of the outer.
bool restrict_to(Selection selection, Nest& nest) {
  auto& [axis, first, count, step] = selection;
  if (step < 0) {
    int64_t extent = 1;
    for (Loop& loop : nest.loops) {
      if (loop.stride[kOut] == 0) continue;
      extent *= loop.extent;
      keep(nest, loop, loop.extent - 1, loop.extent, -1);
    }
    first = extent - 1 - first;
    step = -step;
  }
  for (Loop& loop : nest.loops) {
    if (loop.stride[kOut] == 0) continue;
    const int64_t turn = loop.extent;
    const int64_t within = first % turn;
    if (within + (count - 1) * step < turn) {
      keep(nest, loop, within, count, step);
      count = 1;
    } else if (step % turn == 0) {
      keep(nest, loop, within, 1, 1);
      step /= turn;
    } else if (turn % step == 0 && within < step && count % (turn / step) == 0) {
      keep(nest, loop, within, turn / step, step);
      count /= turn / step;
      step = 1;
    } else {
      return false;
    }
    first /= turn;
  }
  return true;
}

}  // namespace riffle::detail
