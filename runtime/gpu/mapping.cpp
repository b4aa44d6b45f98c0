#include "gpu/mapping.h"

#include <cstdlib>

#include "gpu/brick.h"
#include "kernels/registry.h"
#include "planning/simplify.h"

namespace riffle::detail::gpu {
namespace {

// A smaller tensor is moved in the time that a brick takes to plan and to start.
constexpr int64_t kLeastBrickBytes = 2 << 20;

// Whether each `cell` consecutive points of the axis lie `step` apart, and start at a multiple of `vector`.
bool packs(const Loops& axis, Operand operand, int64_t step, int cell, int vector) {
  int64_t points = 1;
  for (const Loop& loop : axis) {
    if (points % cell == 0) {
      if (loop.stride[operand] % vector != 0) return false;
    } else {
      if (loop.stride[operand] != step * points) return false;
      points *= loop.extent;
    }
  }
  return points % cell == 0;
}

// Whether the mapping keeps the variant's promises for one tensor, whose vectors lie along `along`.
bool suits(const Mapping& m, const Limits& limits, Operand operand, Axis along, int64_t step,
           bool runs = true) {
  const Variant& v = *m.variant;
  const int vector = vector_of(v, operand);
  if (vector > 1 && (vector * v.width_in(operand) > limits.alignment || m.base[operand] % vector != 0))
    return false;
  for (int axis = 0; axis < kAxes; ++axis) {
    const bool ways = step > 1 && axis != along;  // these fill the gaps between the steps
    if (!ways && !packs(m.axis[axis], operand, step, axis == along && runs ? v.cell[axis] : 1, vector))
      return false;
  }
  return true;
}

bool keeps_promises(const Mapping& m, const Limits& limits) {
  const Variant& v = *m.variant;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (m.axis[axis].size() > v.depth[axis]) return false;
  }
  const FamilyTraits& family = traits_of(v.family);
  for (const Operand operand : {kIn, kOut}) {
    const bool has_runs = family.run_axis(operand) != kNoAxis;
    const bool is_woven = family.is_woven(operand);
    const Axis along = has_runs && !is_woven ? family.run_axis(operand) : family.vectors;
    if (!suits(m, limits, operand, along, is_woven ? v.pitch() : 1, has_runs)) return false;
  }
  if (v.algorithm == Algorithm::backward && !suits(m, limits, kGrad, kX, 1)) return false;
  if (v.algorithm == Algorithm::convert && v.slope == Slope::none) {
    const auto is_still = [](const Loop& loop) { return loop.stride[kSlope] == 0; };
    return std::all_of(m.axis, m.axis + kAxes,
                       [&](const Loops& axis) { return std::all_of(axis.begin(), axis.end(), is_still); });
  }
  if (v.slope != Slope::uniform && v.slope != Slope::dense) return true;
  return suits(m, limits, kSlope, v.vector_axis(), v.slope == Slope::dense ? 1 : 0);
}

// Moves the loop that continues `group` in the operand's memory out of `rest`.
bool extend(Loops& group, Loops& rest, Operand operand) {
  const int next = rest.find(operand, group.points());
  if (next < 0) return false;
  group.push_back(rest[next]);
  rest.erase(next);
  return true;
}

// A gather wastes the part of each 32-byte sector that the `points` next to it in the output do not also
// want.
float scatter_penalty(const Nest& nest, int64_t points) {
  Loops near;
  for (int64_t room = points; near.size() < nest.loops.size() && room > 1; room /= near.back().extent) {
    near.push_back(nest.loops[near.size()]);
    near.back().extent = std::min(near.back().extent, room);
    near.back().stride[kIn] = std::abs(near.back().stride[kIn]);
  }
  Loops run;
  while (extend(run, near, kIn)) continue;
  return std::max(1.F, 32.F / static_cast<float>(run.points() * nest.width));
}

bool map_flat(const Nest& nest, const Limits& limits, Mapping& m) {
  const Variant& v = *m.variant;
  const int rows = v.cell[kY];
  if (nest.loops.size() > v.depth[kX] + 1) return false;
  m.axis[kX] = nest.loops;
  if (rows == 1) return keeps_promises(m, limits);
  // The rows are equal parts of one loop, so far out that a warp's stores stay side by side.
  int64_t points = nest.loops.points();
  for (int i = nest.loops.size() - 1; i >= 0; points /= nest.loops[i--].extent) {
    const Loop& loop = nest.loops[i];
    if (loop.extent % rows != 0 || (i + 1 < nest.loops.size() && points < int64_t{128} * rows)) continue;
    if (nest.converts() && loop.stride[kSlope] != 0) continue;
    m.axis[kX] = nest.loops;
    m.axis[kX][i].extent /= rows;
    m.axis[kX].merge();
    m.axis[kY].truncate(0);
    m.axis[kY].push_back(loop.outside(loop.extent / rows));
    if (keeps_promises(m, limits)) return true;
  }
  return false;
}

// Of a flat kernel: what it fetches of the input, over what a block uses.
float sector_waste(const Mapping& m) {
  const Variant& v = *m.variant;
  Loops near = m.axis[kY];
  int64_t room = int64_t{256} * v.cell[kX];
  for (const Loop* loop = m.axis[kX].begin(); loop != m.axis[kX].end() && room > 1;
       room /= near.back().extent) {
    near.push_back(*loop++);
    near.back().extent = std::min(near.back().extent, room);
  }
  near.sort(kIn);
  const int64_t sector = 32 / v.width;
  int64_t span = 1;
  int64_t used = 1;
  for (const Loop& loop : near) {
    if (std::abs(loop.stride[kIn]) > std::max(sector, span)) break;
    span += (loop.extent - 1) * std::abs(loop.stride[kIn]);
    used *= loop.extent;
  }
  return std::max(1.F, static_cast<float>(std::max(sector, span)) / static_cast<float>(used));
}

// The first-level cache takes a cycle for each line that a warp's load touches. This is the cost that
// results on an H100, for a kernel that loads its elements one by one.
float cost_of_lines(const Mapping& m) {
  constexpr int kWarp = 32, kLineBytes = 128;
  const Variant& v = *m.variant;
  int64_t lines[kWarp];
  for (int thread = 0; thread < kWarp; ++thread) {
    int64_t offset = 0;
    int64_t index = int64_t{thread} * v.cell[kX];
    for (const Loop& loop : m.axis[kX]) {
      offset += index % loop.extent * std::abs(loop.stride[kIn]);
      index /= loop.extent;
    }
    lines[thread] = offset * v.width / kLineBytes;
  }
  std::sort(lines, lines + kWarp);
  const auto touched = static_cast<float>(std::unique(lines, lines + kWarp) - lines);
  return 0.47F * touched / static_cast<float>(v.width + v.width_in(kOut));
}

// If the kernel has a y, that is a short loop which stays within the input's sectors, as a pixel's channels
// do.
bool map_any_rows(const Nest& nest, const Limits& limits, Mapping& m) {
  constexpr int64_t kMostRows = 8;
  const Variant& v = *m.variant;
  const Loops& loops = nest.loops;
  m.axis[kX] = loops;
  for (int i = loops.size() - 1; i > 0 && v.depth[kY] > 0 && m.axis[kY].empty(); --i) {
    const bool is_far_in_output = loops[i].stride[kOut] * v.converted_width >= 128;
    if (loops[i].extent > kMostRows || std::abs(loops[i].stride[kIn]) >= std::abs(loops[0].stride[kIn]) ||
        !is_far_in_output)
      continue;
    m.axis[kY].push_back(loops[i]);
    m.axis[kX].erase(i);
    m.axis[kX].merge();
  }
  return keeps_promises(m, limits);
}

bool map_converting(const Nest& nest, const Limits& limits, Mapping& m) {
  if (!(m.variant->cell[kY] > 1 ? map_flat : map_any_rows)(nest, limits, m)) return false;
  m.cost *= sector_waste(m);
  if (m.variant->family == Family::gather) m.cost = std::max(m.cost, cost_of_lines(m) + 0.1F * m.cost);
  return true;
}

// If the rest of each sector is wanted soon after, the second-level cache still has it. On an H100 that cache
// is under twice as fast as memory, so a pixel shuffle of bytes that fetches each sector three times reaches
// 0.86.
bool map_moving(const Nest& nest, const Limits& limits, Mapping& m) {
  constexpr int64_t kNeighbours = 256, kPointsInFlight = 1 << 16;
  if (!map_flat(nest, limits, m)) return false;
  const float cost = m.cost;
  m.cost *= scatter_penalty(nest, kNeighbours);
  if (m.cost > cost && scatter_penalty(nest, kPointsInFlight) == 1)
    m.cost =
        std::min(m.cost, std::max(cost * std::max(1.1F, 0.28F * (1 + sector_waste(m))), cost_of_lines(m)));
  return true;
}

bool map_ways(const Nest& nest, const Limits& limits, Mapping& m) {
  const bool weave = m.variant->family == Family::weave;
  const int wanted = m.variant->cell[weave ? kX : kY];
  Loops& ways = m.axis[weave ? kX : kY];
  Loops& rest = m.axis[weave ? kY : kX];
  rest = nest.loops;
  while (ways.points() < wanted && extend(ways, rest, weave ? kOut : kIn)) continue;
  return ways.points() == wanted && keeps_promises(m, limits);
}

bool map_tile(const Nest& nest, const Limits& limits, Mapping& m) {
  const Variant& v = *m.variant;
  Loops& x = m.axis[kX];
  Loops& y = m.axis[kY];
  Loops& z = m.axis[kZ];
  z = nest.loops;
  if (!limits.fixed_blocks || !limits.fit(v) || !extend(x, z, kOut) || !extend(y, z, kIn)) return false;
  // The shorter axis grows first. Longer axes waste less of their last block.
  const auto grow = [&](Axis axis) {
    Loops& group = m.axis[axis];
    const int next = z.find(axis == kX ? kOut : kIn, group.points());
    const bool breaks_slope = axis == kY && next >= 0 &&
                              (v.slope == Slope::uniform || v.slope == Slope::dense) &&
                              z[next].stride[kSlope] != y[0].stride[kSlope] * y.points();
    return group.size() < v.depth[axis] && group.points() < 1024 && !breaks_slope &&
           extend(group, z, axis == kX ? kOut : kIn);
  };
  while (x.points() <= y.points() ? grow(kX) || grow(kY) : grow(kY) || grow(kX)) continue;

  if (z.points() > kMaxGridSide) return false;
  for (const Axis axis : {kX, kY}) {
    const int64_t points = m.axis[axis].points();
    const int64_t side = int64_t{v.block[axis]} * v.cell[axis];
    const int64_t blocks = divide_up(points, side);
    if (blocks > kMaxGridSide && axis != (v.down ? kY : kX)) return false;
    // An idle thread costs no bandwidth, so a little waste is nearly free.
    const float waste = static_cast<float>(blocks * side) / static_cast<float>(points);
    m.cost *= std::max(1 + (waste - 1) / 4, waste * 0.75F);
  }
  return keeps_promises(m, limits);
}

bool is_flat(const Variant& v) { return v.family == Family::rows || v.family == Family::gather; }

bool map_family(const Nest& nest, const Limits& limits, Mapping& m) {
  const Variant& v = *m.variant;
  if (is_flat(v)) return (nest.converts() ? map_converting : map_moving)(nest, limits, m);
  if (v.family == Family::tile) return map_tile(nest, limits, m);
  if (v.family != Family::brick) return map_ways(nest, limits, m);
  return limits.fixed_blocks && limits.fit(v) && map_brick(nest, m) && keeps_promises(m, limits);
}

void start(Mapping& m, const Variant& variant, const Nest& nest) {
  m.variant = &variant;
  m.cost = variant.cost;
  for (Loops& axis : m.axis) axis.truncate(0);
  std::copy_n(nest.base, kOperands, m.base);
  for (auto& overlap : m.overlap) std::fill_n(overlap, kOperands, 0);
}

bool is_worth_trying(const Variant& v, const Limits& limits, const Variant* only, const Mapping& best) {
  return v.target == limits.target && (only == nullptr || only == &v) &&
         (best.variant == nullptr || v.cost < best.cost);
}

}  // namespace

void map_move(const Nest& nest, const Limits& limits, const Variant* only, Mapping& best) {
  best.variant = nullptr;
  Mapping m;
  const Algorithm algorithm = nest.converts() ? Algorithm::convert : Algorithm::move;
  const int narrowest = nest.only_moves() ? std::min(nest.width, 4) : nest.width;
  for (int width = widest_element(nest, std::min(limits.alignment, 8)); width >= narrowest; width /= 2) {
    Nest form = nest;
    change_width(form, width);
    // As from BGR to RGB planes: a kernel can write its rows in any order.
    if (const int backwards = form.loops.find(kIn, -1); backwards > 0) reverse(form, form.loops[backwards]);
    for (const Variant& v : variants_for(true, algorithm, nest.number, width)) {
      if (!v.takes(nest) || !is_worth_trying(v, limits, only, best)) continue;
      if (v.family == Family::brick && only == nullptr && nest.bytes() < kLeastBrickBytes) continue;
      start(m, v, form);
      if (map_family(form, limits, m) && (best.variant == nullptr || m.cost < best.cost)) best = m;
    }
  }
}

void map_backward(const Nest& nest, const Loops& x, const Loops& y, const Limits& limits, const Variant* only,
                  Mapping& best) {
  best.variant = nullptr;
  Mapping m;
  for (const Variant& v : variants_for(true, Algorithm::backward, nest.number, nest.width)) {
    if (v.skips_sums == nest.writes_sums || !is_worth_trying(v, limits, only, best)) continue;
    start(m, v, nest);
    m.axis[kX] = x;
    m.axis[kY] = y;
    if (y.points() % v.cell[kY] == 0 && keeps_promises(m, limits)) best = m;
  }
}

}  // namespace riffle::detail::gpu
