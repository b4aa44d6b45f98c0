#include "cpu/cut.h"

#include <cassert>

#include "cpu/chunks.h"
#include "cpu/heuristics.h"
#include "cpu/limits.h"
#include "cpu/tables.h"

namespace riffle::detail::cpu {
namespace {

void make_counters(const Match& match, const StripShape& shape, Program& p) {
  const Loops& loops = match.nest.loops;
  p.counter_count = 0;
  p.strips = 1;
  const auto add = [&](const Loop& loop, int64_t count, int64_t chunk, int axis, int64_t last_extent) {
    Counter& counter = p.counters[p.counter_count++];
    counter = {count, {}, axis, static_cast<int32_t>(last_extent)};
    for (int operand = 0; operand < kOperands; ++operand)
      counter.step[operand] = loop.stride[operand] * chunk * match.nest.width;
    p.strips *= count;
  };
  for (int axis = 0; axis < kAxes; ++axis) {
    const Chunks& c = shape.axis[axis];
    if (c.chunks > 1) add(loops[c.outermost()], c.chunks, c.chunk - c.overlap, axis, c.inner * c.last);
  }
  for (int i = 0; i < loops.size(); ++i) {
    if (shape.is_free(i)) add(loops[i], loops[i].extent, 1, -1, 0);
  }
  // Strips that share their sums, or their copy of the slopes, follow each other.
  const Operand order = p.choice.order == kInputOrder ? kIn : kOut;
  const auto rank = [&](const Counter& counter) {
    const bool new_slopes =
        counter.step[kSums] != 0 || (match.grouping.copies_slopes() && counter.step[kSlope] != 0);
    const bool is_stacked = shape.stacking.most > 1 && counter.axis == kX;
    return std::pair(new_slopes, is_stacked ? -1 : std::abs(counter.step[order]));
  };
  std::sort(p.counters, p.counters + p.counter_count,
            [&](const Counter& a, const Counter& b) { return rank(a) < rank(b); });
}

// Forward.
Stacking stacking_along_z(const Match& match, const Program& p) {
  if (p.counter_count == 0 || p.staged || p.most[kZ] != p.extent[kZ]) return {};
  const Counter& first = p.counters[0];
  if (match.grouping.copies_slopes() && first.step[kSlope] != 0) return {};
  // Only a stack's start is seen to lie on a line.
  if (p.choice.store == kStreamedCells && first.step[kOut] % kLineBytes != 0) return {};
  int64_t step = 1;
  for (const int64_t bytes : first.step) step = std::max(step, std::abs(bytes));
  const int64_t within_reach = 1 + Group::kMaxReach / 2 / step;  // the three axes leave that much of 32 bits
  return {kZ,
          static_cast<int32_t>(std::min<int64_t>({first.count, kTableDepth / p.extent[kZ], within_reach}))};
}

void set_stacking(Stacking stacking, Program& p) {
  p.stacking = stacking;
  p.most[stacking.axis] *= stacking.most;
}

bool joins_rows(const Loops& loops, const StripShape& shape) {
  if (shape.axis[kX].chunks > 1) return false;
  int64_t size = shape.axis[kX].usual();
  for (int i = 0; i < shape.axis[kY].count; ++i) {
    const Loop& loop = loops[shape.axis[kY].loops[i]];
    if (loop.stride[kOut] != size) return false;
    size *= loop.extent;
  }
  return true;
}

// Sets a burst to about `bytes`, and gives the bytes that the largest takes in the stage.
int64_t try_bursts(int64_t bytes, Program& p) {
  const Variant& v = p.variant();
  const int32_t line = kLineBytes / v.width;
  // A burst takes in a remainder that is shorter than a cell, except that a tile's rows overlap the burst
  // before. So they leave the stage's room to x.
  const auto remainder = [&](Axis axis) {
    return axis == kY && v.family == Family::tile && p.staged ? 0 : p.cell[axis] - 1;
  };
  const auto fit = [&](Axis axis, int64_t wanted) {
    const int32_t cell = p.cell[axis];
    return p.burst[axis] = wanted + remainder(axis) >= p.most[axis]
                               ? p.most[axis]
                               : std::max(cell, static_cast<int32_t>(wanted) / cell * cell);
  };
  const int64_t points = bytes / v.width;
  const int64_t band =
      std::min<int64_t>(rows_in_burst(v, p.cell[kY]), std::max<int64_t>(p.cell[kY], points / p.cell[kX]));
  const bool whole_x = v.cells != 0 || v.family == Family::weave || v.family == Family::block;
  const int64_t x = fit(kX, whole_x ? p.most[kX] : points / band);
  const int64_t y = fit(kY, points / (x * p.cell[kZ]));
  fit(kZ, points / (x * y));

  const int32_t most_x = std::min(p.most[kX], p.burst[kX] + remainder(kX));
  const int32_t most_y = std::min(p.most[kY], p.burst[kY] + remainder(kY));
  p.stage_stride[kX] = 1;
  p.stage_stride[kY] = x == p.most[kX] ? most_x : static_cast<int32_t>(round_up(most_x, line));
  p.stage_stride[kZ] = p.stage_stride[kY] * most_y;
  return int64_t{p.stage_stride[kZ]} * p.burst[kZ] * v.width;
}

void make_bursts(Program& p) {
  int64_t bytes = burst_bytes(p);
  while (try_bursts(bytes, p) > p.staging.bytes && p.staged) {
    assert(bytes > 0 && "fits_stage promises that the least burst fits");
    bytes /= 2;
  }
  p.joins_rows = p.joins_rows && p.burst[kX] == p.most[kX];
}

void make_reduction(const Match& match, const StripShape& shape, Placement placement, Program& p) {
  Reduction& r = p.reduction;
  const Loops& loops = match.nest.loops;
  if (match.nest.writes_sums) {
    const auto sum = [](Number number) {
      return variants_for(false, Algorithm::sum, number, width_of(number)).first;
    };
    r.finish = sum(match.nest.number);
    r.partial = sum(accumulator_of(match.nest.number));
  }
  r.sums_x = sums_x(match);
  const Chunks& differing = shape.axis[r.sums_x ? kY : kX];
  const Joined joined = match.grouping.joined;
  if (differing.count > 0)
    r.out_step = static_cast<int32_t>(loops[differing.loops[joined == Joined::planes ? 1 : 0]].stride[kSums]);
  const auto row = static_cast<int32_t>(loops[0].extent);
  if (joined == Joined::alike) {
    r.slopes = r.term_step = row;
    r.terms = p.most[kX] / row;
  } else if (p.stacking.most > 1) {
    r.slope_step = r.terms = p.most[kY] * p.cell[kX];
  } else {
    r.axis = r.sums_x ? kY : kX;
    r.points = joined == Joined::planes ? row : 1;
    r.slope_step = r.terms = r.sums_x ? p.cell[kX] : r.points;
    r.slopes = p.most[r.axis] / r.points;
  }
  assert(r.slopes <= kMostSlopes);
  for (int i = 0; i < p.counter_count; ++i)
    (p.counters[i].step[kSums] == 0 ? r.column_strips : r.columns) *= p.counters[i].count;
  r.segments =
      std::clamp<int64_t>(p.bytes / r.columns / segment_bytes(r.slopes, placement), 1, r.column_strips);
}

}  // namespace

void cut(const Match& match, const Choice& choice, Placement placement, Program& p) {
  const Nest& nest = match.nest;
  const Variant& v = match.variant;
  p.choice = choice;
  p.operands = nest.operand_count();
  p.bytes = nest.bytes();
  p.computes = nest.number != Number::bits;
  p.empty = nest.empty;
  p.writes_out = nest.writes_out;
  encode_padding_ways(nest, p.padding_scalars);

  const StripShape shape = shape_strips(match, choice, p.staging);
  for (int axis = 0; axis < kAxes; ++axis) {
    p.extent[axis] = static_cast<int32_t>(shape.axis[axis].usual());
    p.most[axis] = static_cast<int32_t>(shape.axis[axis].most());
    p.cell[axis] = shape.cell[axis];
  }
  set_stacking(shape.stacking, p);
  const Chunks& x = shape.axis[kX];
  p.strip_overlap = static_cast<int32_t>(x.inner * x.overlap);
  p.overlaps = p.computes && v.family != Family::strided &&
               (x.usual() % v.cell[kX] != 0 || x.inner * x.last % v.cell[kX] != 0);
  p.staged = choice.store == kStaged || choice.store == kStreamed || (placement.in_place && p.overlaps);
  p.joins_rows = p.staged && joins_rows(nest.loops, shape);
  if (p.staged || (choice.prefetch != kNoPrefetch && !p.prefetching.by_cells)) make_bursts(p);
  make_counters(match, shape, p);
  p.reduction = {};
  if (nest.backward) {
    make_reduction(match, shape, placement, p);
  } else if (repays_stacking(match)) {
    set_stacking(stacking_along_z(match, p), p);
  }
  make_tables(match, shape, p);
}

}  // namespace riffle::detail::cpu
