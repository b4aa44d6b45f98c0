#include "gpu/mapping.h"

#include <cstdlib>
#include <numeric>

#include "gpu/brick.h"
#include "gpu/costs.h"
#include "gpu/skew.h"
#include "kernels/registry.h"
#include "planning/simplify.h"

namespace riffle::detail::gpu {
namespace {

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
    if (v.moves_words) break;  // map_brick chose its shape for them
    const bool has_runs = family.run_axis(operand) != kNoAxis && !v.gathers(operand) && !v.realigns(operand);
    const bool is_woven = family.is_woven(operand);
    const Axis along = has_runs && !is_woven ? family.run_axis(operand) : family.vectors;
    if (!suits(m, limits, operand, along, is_woven ? v.pitch() : operand == kIn ? v.step : 1, has_runs))
      return false;
  }
  if (v.algorithm == Algorithm::backward && !suits(m, limits, kGrad, kX, 1, !v.gathers(kGrad))) return false;
  if (v.algorithm == Algorithm::convert && v.slope == Slope::none) {
    const auto is_still = [](const Loop& loop) { return loop.stride[kSlope] == 0; };
    return std::all_of(m.axis, m.axis + kAxes,
                       [&](const Loops& axis) { return std::all_of(axis.begin(), axis.end(), is_still); });
  }
  if (v.slope != Slope::uniform && v.slope != Slope::dense) return true;
  return suits(m, limits, kSlope, v.vector_axis(), v.slope == Slope::dense ? 1 : 0);
}

// Moves `parts` equal parts of one loop from x to another axis. That loop is so far out that a warp's stores
// stay side by side.
bool deal_parts(int parts, Axis to, const Limits& limits, Mapping& m) {
  if (parts == 1) return keeps_promises(m, limits);
  const Loops loops = m.axis[kX];
  int64_t points = loops.points();
  for (int i = loops.size() - 1; i >= 0; points /= loops[i--].extent) {
    const Loop& loop = loops[i];
    if (loop.extent % parts != 0 || (i + 1 < loops.size() && points < int64_t{128} * parts)) continue;
    if (m.variant->algorithm == Algorithm::convert && loop.stride[kSlope] != 0) continue;
    m.axis[kX] = loops;
    m.axis[kX][i].extent /= parts;
    m.axis[kX].merge();
    m.axis[to].truncate(0);
    m.axis[to].push_back(loop.outside(loop.extent / parts));
    if (keeps_promises(m, limits)) return true;
  }
  return false;
}

bool map_flat(const Nest& nest, const Limits& limits, Mapping& m) {
  if (nest.loops.size() > m.variant->depth[kX] + 1) return false;
  m.axis[kX] = nest.loops;
  return deal_parts(m.variant->cell[kY], kY, limits, m);
}

// y is the loop that join_rows has marked.
bool map_two_inputs(const Nest& nest, const Limits& limits, Mapping& m) {
  const int inputs = nest.loops.find(kSlope, 1);
  if (inputs < 0) return false;
  m.axis[kY].push_back(nest.loops[inputs]);
  m.axis[kX] = nest.loops;
  m.axis[kX].erase(inputs);
  return keeps_promises(m, limits);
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

bool map_ways(const Nest& nest, const Limits& limits, Mapping& m) {
  const bool weave = m.variant->family == Family::weave;
  const int wanted = m.variant->cell[weave ? kX : kY];
  Loops& ways = m.axis[weave ? kX : kY];
  Loops& rest = m.axis[weave ? kY : kX];
  rest = nest.loops;
  while (ways.points() < wanted && extend(ways, rest, weave ? kOut : kIn)) continue;
  return ways.points() == wanted && deal_parts(m.variant->repeats, kZ, limits, m);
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

  if (z.points() > kMaxGridSide || (v.is_skewed() && !can_skew(m, limits))) return false;
  for (const Axis axis : {kX, kY}) {
    if (blocks_along(m, axis) > kMaxGridSide && axis != (v.down ? kY : kX)) return false;
  }
  return keeps_promises(m, limits);
}

// Where an input runs along another loop than dx, that loop follows the first line of dx's row. The threads
// of a block then use whole sectors of both.
void interleave_runs(Loops& x, Operand input, int width) {
  const int run = x.find(input, 1);
  if (run <= 0 || x[0].stride[input] == 0) return;
  const int64_t line = std::gcd(x[0].extent, kLineBytes / width);
  if (x[0].extent * width > kLineBytes && line * width >= kVectorBytes) {
    x.insert(1, x[0].outside(line));
    x[0].extent = line;
  }
  Loop* const moved = x.begin() + x.find(input, 1);
  std::rotate(x.begin() + 1, moved, moved + 1);
}

bool map_family(const Nest& nest, const Limits& limits, Mapping& m) {
  const Variant& v = *m.variant;
  switch (v.family) {
    case Family::tile:
      return map_tile(nest, limits, m);
    case Family::weave:
    case Family::unweave:
      return map_ways(nest, limits, m);
    case Family::brick:
      return limits.fixed_blocks && limits.fit(v) && map_brick(nest, limits, m) && keeps_promises(m, limits);
    default:
      if (v.joins_rows()) return map_two_inputs(nest, limits, m);
      return (nest.converts() && v.cell[kY] == 1 ? map_any_rows : map_flat)(nest, limits, m);
  }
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

bool extend(Loops& group, Loops& rest, Operand operand) {
  const int next = rest.find(operand, group.points());
  if (next < 0) return false;
  group.push_back(rest[next]);
  rest.erase(next);
  return true;
}

int64_t blocks_along(const Mapping& tile, Axis axis) {
  const Variant& v = *tile.variant;
  const int64_t points = axis == kX && v.is_skewed() ? skewed_row(tile) : tile.axis[axis].points();
  return divide_up(points, int64_t{v.block[axis]} * v.cell[axis]);
}

Reach Mapping::reach(Operand operand) const {
  Reach reach{base[operand], base[operand]};
  for (const auto& cut : overlap) (cut[operand] < 0 ? reach.low : reach.high) -= cut[operand];
  for (const Loops& loops : axis) {
    for (const Loop& loop : loops)
      (loop.stride[operand] < 0 ? reach.low : reach.high) += (loop.extent - 1) * loop.stride[operand];
  }
  return reach;
}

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
      if (v.family == Family::brick && only == nullptr && nest.bytes() < kLeastWeighedBytes) continue;
      start(m, v, form);
      if (!map_family(form, limits, m)) continue;
      m.cost = cost_of(form, m);
      if (best.variant == nullptr || m.cost < best.cost) best = m;
    }
  }
}

void map_backward(const Nest& nest, const Loop& lanes, const Loops& rows, const Limits& limits,
                  const Variant* only, Mapping& best) {
  best.variant = nullptr;
  Mapping m;
  for (const Variant& v : variants_for(true, Algorithm::backward, nest.number, nest.width)) {
    if (v.skips_sums == nest.writes_sums || !is_worth_trying(v, limits, only, best)) continue;
    const bool has_one_sum = v.slope == Slope::uniform;
    if (has_one_sum && v.cell[kX] != lanes.extent) continue;
    start(m, v, nest);
    if (lanes.extent > 1) m.axis[has_one_sum ? kX : kY].push_back(lanes);
    for (const Loop& loop : nest.loops) m.axis[kX].push_back(loop);
    for (const Loop& loop : rows) m.axis[kY].push_back(loop);
    for (const Operand input : {kIn, kGrad}) {
      if (v.gathers(input)) interleave_runs(m.axis[kX], input, v.width);
    }
    if (!keeps_promises(m, limits)) continue;
    m.cost = cost_of_backward(m);
    if (best.variant == nullptr || m.cost < best.cost) best = m;
  }
}

}  // namespace riffle::detail::gpu
