#include "cpu/tables.h"

#include <cassert>

#include "cpu/heuristics.h"
#include "cpu/limits.h"

namespace riffle::detail::cpu {
namespace {

// Along these axes the kernel computes its offsets, and may run past the table's length.
bool is_linear(const Variant& v, int axis) {
  if (v.family == Family::block) return axis != kZ;
  if (v.family == Family::weave) return axis == kY;
  return axis == kX && v.family != Family::tile && v.family != Family::gather;
}

// From one strip to the next, in elements.
int64_t step_in_stack(const Program& p, Operand operand) {
  return p.counters[0].step[operand] / p.variant().width;
}

// Writes a tensor's offsets into a row of the table.
void fill_row(const Loops& loops, const StripShape& shape, Operand operand, int row, Program& p) {
  assert(p.table_index(row + 1, kX) <= Program::kTableEntries);
  for (int axis = 0; axis < kAxes; ++axis) {
    const Chunks& chunks = shape.axis[axis];
    int32_t* offsets = p.offsets(row, axis);
    offsets[0] = 0;
    if (p.variant().is_strided() && axis == kX)
      offsets[1] = static_cast<int32_t>(loops[chunks.loops[0]].stride[operand]);
    if (is_linear(p.variant(), axis)) continue;
    assert(p.most[axis] <= table_length(p.variant(), axis));
    for (int i = 0, size = 1; i < chunks.count; ++i) {
      const Loop& loop = loops[chunks.loops[i]];
      const int64_t end = i + 1 == chunks.count ? chunks.most() : size * loop.extent;
      size = repeat_offsets(offsets, size, end, loop.stride[operand]);
    }
  }
  const Axis stacked = p.stacking.axis;
  if (p.stacking.most > 1)
    repeat_offsets(p.offsets(row, stacked), p.extent[stacked], p.most[stacked], step_in_stack(p, operand));
}

// Points the kernel's operand at the tensor.
void use_tensor(const Loops& loops, const StripShape& shape, Operand operand, Program& p) {
  fill_row(loops, shape, operand, operand, p);
  int64_t low = 0;
  int64_t high = 0;
  for (const Chunks& chunks : shape.axis) {
    for (int i = 0; i < chunks.count; ++i) {
      const Loop& loop = loops[chunks.loops[i]];
      const int64_t steps = i + 1 == chunks.count ? std::max(chunks.chunk, chunks.last) : loop.extent;
      (loop.stride[operand] < 0 ? low : high) += (steps - 1) * loop.stride[operand];
    }
  }
  if (p.stacking.most > 1) {
    const int64_t step = step_in_stack(p, operand);
    (step < 0 ? low : high) += (p.stacking.most - 1) * step;
  }
  p.base[operand] = static_cast<int32_t>(-low);
  p.span[operand] = static_cast<int32_t>(high - low + 1);
}

// Points it at scratch memory of `span` elements.
void use_scratch(Operand operand, const int32_t (&strides)[kAxes], int32_t span, Program& p) {
  p.base[operand] = 0;
  p.span[operand] = span;
  for (int axis = 0; axis < kAxes; ++axis) {
    int32_t* offsets = p.offsets(operand, axis);
    const int count =
        is_linear(p.variant(), axis) ? 2 : p.most[axis];  // the second is a strided kernel's step
    for (int i = 0; i < count; ++i) offsets[i] = i * strides[axis];
  }
}

Sweep sweep_of(const Loops& loops, const StripShape& shape, Operand operand, bool near) {
  Sweep::Step steps[kAxes * Group::kCapacity];
  int count = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Chunks& chunks = shape.axis[axis];
    for (int i = 0; i < chunks.count; ++i) {
      const Loop& loop = loops[chunks.loops[i]];
      if (loop.stride[operand] == 0 || std::abs(loop.stride[operand]) > Group::kMaxReach) continue;
      const bool is_cut = i + 1 == chunks.count && chunks.chunks > 1;
      steps[count++] = {static_cast<int32_t>(loop.stride[operand]),
                        static_cast<int32_t>(is_cut ? chunks.inner : loop.extent), is_cut ? axis : -1};
    }
  }
  Sweep sweep{std::min(count, Sweep::kCapacity), near, {}};
  std::partial_sort_copy(
      steps, steps + count, sweep.loops, sweep.loops + sweep.count,
      [](const Sweep::Step& a, const Sweep::Step& b) { return std::abs(a.stride) < std::abs(b.stride); });
  return sweep;
}

// Goes through the loops as a task does, up to the first that leaves a gap in the tensor.
int64_t distance_ahead(const Nest& nest, const StripShape& shape, Operand operand, const Program& p) {
  int64_t run = nest.width;
  for (const Chunks& chunks : shape.axis) {
    for (int i = 0; i < chunks.count; ++i) {
      const Loop& loop = nest.loops[chunks.loops[i]];
      const int64_t steps = i + 1 == chunks.count ? chunks.chunk : loop.extent;
      const int64_t step = loop.stride[operand] * nest.width;
      if (steps > 1 && step != run) return backward_ahead(run, step);
      run *= steps;
    }
  }
  for (int i = 0; i < p.counter_count; ++i) {
    const Counter& counter = p.counters[i];
    if (counter.step[operand] != run) return backward_ahead(run, counter.step[operand]);
    run *= counter.count;
  }
  return kBackwardLeadBytes;
}

}  // namespace

void make_tables(const Match& match, const StripShape& shape, Program& p) {
  const Nest& nest = match.nest;
  const Loops& loops = nest.loops;
  for (int operand = 0; operand < p.operands; ++operand) p.origin[operand] = nest.base[operand] * nest.width;

  use_tensor(loops, shape, kIn, p);
  if (p.staged) {
    use_scratch(kOut, p.stage_stride, p.staging.bytes / nest.width, p);
    fill_row(loops, shape, kOut, p.operands, p);
  } else {
    use_tensor(loops, shape, kOut, p);
  }

  p.slope_copy.count = match.grouping.copies_slopes() ? shape.axis[kX].count : 0;
  for (int i = 0; i < p.slope_copy.count; ++i)
    p.slope_copy.levels[i] = {loops[i].extent, loops[i].stride[kSlope]};
  if (p.slope_copy.count != 0) {
    assert(p.most[kX] * match.variant.slope_width() <= kSlopeBytes);
    use_scratch(kSlope, {1, 0, 0}, p.most[kX], p);
  } else if (p.computes) {
    use_tensor(loops, shape, kSlope, p);
  }

  if (nest.backward) {
    const Reduction& r = p.reduction;
    assert(r.slopes * r.terms * width_of(accumulator_of(nest.number)) <= kAccumulatorBytes);
    use_tensor(loops, shape, kGrad, p);
    use_scratch(kSums, {r.sums_x ? 0 : 1, r.sums_x ? p.cell[kX] : 0, 0}, r.slopes * r.terms, p);
  }

  if (match.variant.family == Family::block)
    make_pattern(nest, match.repeat, match.variant.cell[kX], Shuffles::kMaxWindows, &p.block.pattern);
  if (p.choice.prefetch == kNoPrefetch) return;
  if (nest.backward && p.prefetching.by_cells) {
    p.in_ahead = distance_ahead(nest, shape, kIn, p);
    p.grad_ahead = distance_ahead(nest, shape, kGrad, p);
    return;
  }
  const bool near = p.prefetching.near;
  p.in_sweep = sweep_of(loops, shape, kIn, near);
  p.out_sweep = sweep_of(loops, shape, kOut, near);
  p.grad_sweep = sweep_of(loops, shape, kGrad, near);
}

}  // namespace riffle::detail::cpu
