#include <cstdlib>
#include <numeric>

#include "cpu/choose.h"
#include "cpu/converter.h"
#include "cpu/heuristics.h"
#include "cpu/pieces.h"
#include "operators/error.h"
#include "planning/simplify.h"

namespace riffle::detail::cpu {
namespace {

// The kernel's offsets have 32 bits.
constexpr int64_t kMostReach = int64_t{1} << 29;
// Rows of whole cells waste nothing on an overlap, and their stores stay aligned.
constexpr int64_t kWidestCell = 64;

// A broadcast goes last, as it is no part of a row.
void follow_input(Nest& nest) {
  follow(nest, kIn);
  std::stable_partition(nest.loops.begin(), nest.loops.end(),
                        [](const Loop& loop) { return loop.stride[kIn] != 0; });
}

// How many of the first points are adjacent in these tensors.
int64_t run_in(const Loops& loops, std::initializer_list<Operand> operands) {
  int64_t run = 1;
  for (const Loop& loop : loops) {
    if (std::any_of(operands.begin(), operands.end(),
                    [&](Operand operand) { return loop.stride[operand] != run; }))
      break;
    run *= loop.extent;
  }
  return run;
}

struct Sides {
  bool is_moved[2];  // by kIn and kOut
  int step = 1;      // along the kernel's rows, in its input
};

const Variant* widest_kernel(const Nest& nest, Slope slope, int step, int64_t row, const Variant* only,
                             const Machine& machine) {
  const Variant* best = nullptr;
  for (const Variant& v : variants_for(false, Algorithm::convert, Number::bits, nest.width)) {
    const bool serves =
        v.takes(nest) && v.slope == slope && v.step == step && v.cell[kX] <= row && machine.runs(v);
    if (serves && (only == nullptr || only == &v) && (best == nullptr || v.cost < best->cost)) best = &v;
  }
  return best;
}

// Whether a kernel takes each channel straight out of the input's pixels.
bool reads_channels(const Nest& nest, const Variant* only, const Machine& machine) {
  const Loop& row = nest.loops[0];
  return row.stride[kOut] == 1 && row.stride[kSlope] == 0 && row.stride[kIn] > 1 &&
         row.stride[kIn] < kLineBytes &&
         widest_kernel(nest, Slope::uniform, static_cast<int>(row.stride[kIn]), row.extent, only, machine) !=
             nullptr;
}

// Also orders the loops.
Sides choose_sides(Nest& nest, const Choice& choice, const Machine& machine) {
  if (reads_channels(nest, choice.variant, machine))
    return {{false, false}, static_cast<int>(nest.loops[0].stride[kIn])};
  const int64_t points = nest.loops.points();
  if (converts_in_rows(run_in(nest.loops, {kIn, kOut}), points)) return {{false, false}};
  Nest by_input = nest;
  follow_input(by_input);
  const bool has_out_rows = converts_in_rows(run_in(nest.loops, {kOut}), points);
  const bool has_in_rows = converts_in_rows(run_in(by_input.loops, {kIn}), points);
  if (!has_in_rows || (has_out_rows && nest.width <= nest.converted_width)) return {{true, !has_out_rows}};
  nest = by_input;
  return {{false, true}};
}

// A piece as the kernel sees it: a buffer is dense.
Loops loops_of_kernel(const Converter& c, Sides sides) {
  Loops loops = c.nest.loops;
  int64_t points = 1;
  for (int i = 0; i < loops.size(); points *= c.extents[i++]) {
    loops[i].extent = c.extents[i];
    for (const Operand side : {kIn, kOut}) {
      if (sides.is_moved[side]) loops[i].stride[side] = points;
    }
  }
  return loops;
}

// A row is `steps` of the loop `last`, with all those inside it.
struct Row {
  int last = 0;
  int64_t steps = 1, points = 1;
};

Row longest_row(const Loops& loops, int step, int64_t most_points, bool with_one_index) {
  Row row;
  for (int i = 0; i < loops.size(); ++i) {
    const Loop& loop = loops[i];
    if (loop.extent == 1) continue;
    if (loop.stride[kIn] != row.points * step || loop.stride[kOut] != row.points) break;
    if (with_one_index && loop.stride[kSlope] != 0) break;
    const int64_t fitting = most_points / row.points;
    const int64_t unit = kWidestCell / std::gcd(kWidestCell, row.points);
    const int64_t steps = loop.extent <= fitting ? loop.extent
                          : fitting < unit       ? fitting
                                                 : fitting - fitting % unit;
    row = {i, steps, row.points * steps};
    if (steps < loop.extent) break;
  }
  return row;
}

std::vector<int64_t> indices_along(const Row& row, const Loops& loops) {
  std::vector<int64_t> indices{0};
  for (int i = 0; i <= row.last; ++i) {
    const size_t inner = indices.size();
    const size_t end = inner * (i == row.last ? row.steps : loops[i].extent);
    for (size_t at = inner; at < end; ++at) indices.push_back(indices[at - inner] + loops[i].stride[kSlope]);
  }
  return indices;
}

// Chooses the row and its kernel. A piece gives up what a loop has beyond whole rows.
Status make_rows(Sides sides, const Variant* only, const Machine& machine, Converter& c) {
  const Loops loops = loops_of_kernel(c, sides);
  const Row plain = longest_row(loops, sides.step, kMostReach, true);
  const Row spelt = longest_row(loops, 1, kMostSpelt, false);
  const bool may_be_plain = only != nullptr || converts_in_rows(plain.points, spelt.points);
  c.kernel =
      may_be_plain ? widest_kernel(c.nest, Slope::uniform, sides.step, plain.points, only, machine) : nullptr;
  const Row& row = c.kernel != nullptr ? plain : spelt;
  if (c.kernel == nullptr) {
    c.kernel = widest_kernel(c.nest, Slope::dense, 1, spelt.points, only, machine);
    c.row_indices = indices_along(spelt, loops);
  }
  if (c.kernel == nullptr) return only != nullptr ? cannot_serve(*only) : no_kernel(c.nest);
  c.row = static_cast<int32_t>(row.points);
  c.extents[row.last] -= c.extents[row.last] % row.steps;

  const Loops whole = loops_of_kernel(c, sides);
  c.rows.push_back(whole[row.last].outside(row.steps));
  for (int i = row.last + 1; i < whole.size(); ++i) c.rows.push_back(whole[i]);
  c.rows.merge();
  // A call should have as many short rows as can be.
  const auto is_shorter = [](const Loop& a, const Loop& b) { return a.extent < b.extent; };
  if (!c.rows.empty() && c.row_indices.empty())
    std::iter_swap(c.rows.begin(), std::max_element(c.rows.begin(), c.rows.end(), is_shorter));
  const auto suits_kernel = [&](const Loop& y) {
    const auto fits = [&](int64_t stride) { return stride >= 0 && stride * y.extent < kMostReach; };
    return std::all_of(y.stride, y.stride + kOperands, fits) &&
           (c.row_indices.empty() || y.stride[kSlope] == 0);
  };
  if (c.rows.empty() || !suits_kernel(c.rows[0])) {
    c.rows.push_back({1, {}});
    std::rotate(c.rows.begin(), c.rows.end() - 1, c.rows.end());
  }
  c.table.resize(size_t{kOperands} * table_row(*c.kernel));
  for (const Operand operand : {kIn, kOut, kSlope})
    c.table[operand * table_row(*c.kernel) + first_offset_of(*c.kernel, kY) + 1] =
        static_cast<int32_t>(c.rows[0].stride[operand]);
  return {};
}

// Between a piece of that side's tensor and the buffer.
Status make_mover(Operand side, const Variant* chosen, int store, const Machine& machine, Converter& c) {
  Nest nest;
  nest.width = side == kIn ? c.nest.width : c.nest.converted_width;
  nest.loops = loops_of_kernel(c, {{side == kOut, side == kIn}});
  for (Loop& loop : nest.loops) loop.stride[kSlope] = 0;
  simplify(nest);
  c.movers[side] = std::make_unique<Program>();
  RIFFLE_TRY(make_program(nest, {chosen, 0, 0, 0, store, kNoPrefetch}, machine, {}, *c.movers[side]));
  // If its cells cannot stream, it has no stage to do so either.
  return c.movers[side]->staged ? make_mover(side, chosen, cached_store(machine), machine, c) : Status();
}

Sweep sweep_of(const Converter& c, Operand operand) {
  Loops loops = loops_of_kernel(c, {});
  loops.sort(operand);
  Sweep sweep{0, false, {}};
  for (const Loop& loop : loops) {
    const int64_t stride = loop.stride[operand];
    if (loop.extent > 1 && stride != 0 && std::abs(stride) <= Group::kMaxReach &&
        sweep.count < Sweep::kCapacity)
      sweep.loops[sweep.count++] = {static_cast<int32_t>(stride), static_cast<int32_t>(loop.extent), -1};
  }
  return sweep;
}

void use_memory_ways(const ConvertingWays& ways, Sides sides, Converter& c) {
  const int width = c.nest.converted_width;
  c.streams = ways.streams_rows && !sides.is_moved[kOut] && is_row_to_stream(int64_t{c.row} * width);
  for (const Operand side : {kIn, kOut}) {
    c.looks_ahead[side] = ways.looks_ahead[side] && !sides.is_moved[side] && !(side == kOut && c.streams);
    c.sweeps[side] = ways.sweeps && sides.is_moved[side] ? sweep_of(c, side) : Sweep{};
  }
  const bool sweeps = c.sweeps[kIn].count + c.sweeps[kOut].count > 0;
  c.slice_points = c.streams ? kStreamedSliceBytes / width : sweeps ? kPrefetchedSlicePoints : kBufferBytes;
}

}  // namespace

Status plan_converter(const Part& part, const Choice& choice, const Machine& machine, bool read_next,
                      Converter& c) {
  const bool chooses_kernel = choice.variant != nullptr && choice.variant->algorithm == Algorithm::convert;
  c.pointwise = part.pointwise;
  c.nest = part.nest;
  const Sides sides = choose_sides(c.nest, choice, machine);
  const int buffered =
      (sides.is_moved[kIn] ? c.nest.width : 0) + (sides.is_moved[kOut] ? c.nest.converted_width : 0);
  if (buffered == 0 && choice.variant != nullptr && !chooses_kernel) return cannot_serve(*choice.variant);
  // The second side of the buffer starts on a cache line.
  const int room = kBufferBytes - (sides.is_moved[kIn] && sides.is_moved[kOut] ? kLineBytes : 0);
  shape_pieces(c.nest.loops, room / std::max(buffered, 1), kWidestCell, c.extents);
  RIFFLE_TRY(make_rows(sides, chooses_kernel ? choice.variant : nullptr, machine, c));
  c.pieces = c.piece_points = 1;
  for (int i = 0; i < c.nest.loops.size(); ++i) {
    c.pieces *= divide_up(c.nest.loops[i].extent, c.extents[i]);
    c.piece_points *= c.extents[i];
  }
  const ConvertingWays ways = converting_ways(c.nest, machine, read_next);
  use_memory_ways(ways, sides, c);
  const Variant* mover = chooses_kernel ? nullptr : choice.variant;
  if (sides.is_moved[kIn]) RIFFLE_TRY(make_mover(kIn, std::exchange(mover, nullptr), kDirect, machine, c));
  if (sides.is_moved[kOut]) RIFFLE_TRY(make_mover(kOut, mover, ways.mover_store, machine, c));
  return {};
}

}  // namespace riffle::detail::cpu
