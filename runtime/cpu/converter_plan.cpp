#include <cstdlib>
#include <limits>
#include <map>
#include <numeric>

#include "cpu/byte_table.h"
#include "cpu/choose.h"
#include "cpu/converter.h"
#include "cpu/heuristics.h"
#include "operators/error.h"
#include "planning/simplify.h"

namespace riffle::detail::cpu {
namespace {

constexpr Placement placement_of_mover() {
  Placement placement;
  placement.is_converted = true;
  return placement;
}

// The kernel's offsets have 32 bits.
constexpr int64_t kMostReach = int64_t{1} << 29;
// Rows of whole cells waste nothing on an overlap, and their stores stay aligned.
constexpr int64_t kWidestCell = 64;
constexpr int64_t kMostChannels = 8;  // of a pixel that a kernel may read with a step

// A broadcast goes last, as it is no part of a row.
void follow_input(Nest& nest) {
  follow(nest, kIn);
  std::stable_partition(nest.loops.begin(), nest.loops.end(),
                        [](const Loop& loop) { return loop.stride[kIn] != 0; });
}

struct Sides {
  bool is_moved[2];   // by kIn and kOut
  int step = 1;       // along the kernel's rows, in its input
  int channels = -1;  // with a step and a mover: the loop of the pixels that stay whole in the buffer
};

// The kernels that a plan may take.
struct Kernels {
  const Machine& machine;
  const Variant* only;  // null for any
  bool joins_colours;   // as in ConvertingWays

  bool allows(const Variant& v, int64_t row) const {
    const bool gains = v.cell[kY] == 1 || (joins_colours && repays_joining_colours(row));
    return machine.runs(v) && (only == nullptr ? gains : only == &v);
  }
};

bool is_within_reach(const Loop& y) {
  return std::all_of(y.stride, y.stride + kOperands,
                     [&](int64_t stride) { return std::abs(stride) * y.extent < kMostReach; });
}

// The loop whose steps are the three colours of pixels of `step` elements, or -1.
int loop_of_colours(const Loops& loops, int step) {
  const int i = step >= kPixelChannels ? loops.find(kIn, 1) : -1;
  return i >= 0 && loops[i].extent == kPixelChannels && is_within_reach(loops[i]) ? i : -1;
}

const Variant* widest_kernel(const Nest& nest, Slope slope, int step, int64_t row, bool has_colours,
                             const Kernels& kernels) {
  const Variant* best = nullptr;
  for (const Variant& v : variants_for(false, Algorithm::convert, Number::bits, nest.width)) {
    const bool fits = v.step == step && v.cell[kX] <= row && (v.cell[kY] == 1 || has_colours);
    const bool serves = fits && v.takes(nest) && v.slope == slope && kernels.allows(v, row);
    if (serves && (best == nullptr || v.cost < best->cost)) best = &v;
  }
  return best;
}

// A piece as the kernel sees it: a buffer is dense.
Loops loops_of_kernel(const Nest& nest, const BoxSteps& extents, Sides sides) {
  Loops loops = nest.loops;
  int64_t points[2] = {sides.step, 1};  // by kIn and kOut
  for (int i = 0; i < loops.size(); ++i) {
    loops[i].extent = extents[i];
    for (const Operand side : {kIn, kOut}) {
      if (!sides.is_moved[side] || (side == kIn && i == sides.channels)) continue;
      loops[i].stride[side] = points[side];
      points[side] *= extents[i];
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

// The kernel for a piece, and its row.
struct RowKernel {
  const Variant* variant;  // null if none can serve
  Row row;
};

RowKernel choose_kernel(const Nest& nest, const Loops& loops, int step, const Kernels& kernels) {
  const Row plain = longest_row(loops, step, kMostReach, true);
  const Row spelt = longest_row(loops, 1, kMostSpelt, false);
  if (kernels.only != nullptr || step != 1 || converts_in_rows(plain.points, spelt.points)) {
    const bool has_colours = loop_of_colours(loops, step) >= 0;
    const Variant* kernel = widest_kernel(nest, Slope::uniform, step, plain.points, has_colours, kernels);
    if (kernel != nullptr || step != 1) return {kernel, plain};
  }
  return {widest_kernel(nest, Slope::dense, 1, spelt.points, false, kernels), spelt};
}

// Between a piece of that side's tensor and the buffer.
Nest nest_of_mover(Operand side, const Nest& whole, const BoxSteps& extents, Sides sides) {
  Nest nest;
  nest.width = side == kIn ? whole.width : whole.converted_width;
  nest.loops = loops_of_kernel(whole, extents, sides);
  for (int i = 0; i < nest.loops.size(); ++i) {
    const int64_t in_tensor = whole.loops[i].stride[side];
    const int64_t in_buffer = nest.loops[i].stride[side];
    nest.loops[i] = {extents[i], {side == kIn ? in_tensor : in_buffer, side == kIn ? in_buffer : in_tensor}};
  }
  simplify(nest);
  return nest;
}

// Which sides have a mover, and the best piece for that.
struct Way {
  Nest nest;  // in the order of the kernel's rows
  Sides sides;
  int buffer_bytes;
  BoxSteps extents{};
  float cycles = std::numeric_limits<float>::infinity();  // for an element
};

// A way that takes more than `to_beat` may be left with no piece.
void shape_piece(const Kernels& kernels, float to_beat, Way& way) {
  constexpr size_t kFinalists = 6;  // whose movers are matched, which takes a microsecond each
  const Machine& machine = kernels.machine;
  const Nest& nest = way.nest;
  const bool* is_moved = way.sides.is_moved;
  const int buffered = (is_moved[kIn] ? nest.width : 0) + (is_moved[kOut] ? nest.converted_width : 0);
  // The second side of the buffer starts on a cache line.
  const int room = way.buffer_bytes - (is_moved[kIn] && is_moved[kOut] ? kLineBytes : 0);
  const Boxes boxes(nest.loops);
  std::multimap<float, BoxSteps> finalists;
  const auto consider = [&](const BoxSteps& box) {
    if (way.sides.channels >= 0 && box[way.sides.channels] != way.sides.step) return;
    const float memory = piece_cycles(nest, boxes, box, machine);
    const float bar = finalists.size() < kFinalists ? to_beat : finalists.rbegin()->first;
    if (memory * boxes.overlap_of(box) >= bar) return;
    const RowKernel k = choose_kernel(nest, loops_of_kernel(nest, box, way.sides), way.sides.step, kernels);
    if (k.variant == nullptr) return;
    const float cycles = (memory + row_cycles(*k.variant, k.row.points)) * boxes.overlap_of(box);
    if (cycles >= bar || finalists.count(cycles) != 0) return;
    finalists.emplace(cycles, box);
    if (finalists.size() > kFinalists) finalists.erase(std::prev(finalists.end()));
  };
  const int most_points = room / std::max(buffered, 1);
  boxes.for_each(most_points, kWidestCell, consider);
  if (!finalists.empty() && repays_smaller_pieces(boxes.overlap_of(finalists.begin()->second)))
    boxes.for_each(most_points / 4 * 3, kWidestCell, consider);
  for (const auto& [without_movers, box] : finalists) {
    if (without_movers >= way.cycles) break;
    float cycles = without_movers;
    for (const Operand side : {kIn, kOut}) {
      if (!is_moved[side]) continue;
      const Forms forms(nest_of_mover(side, nest, box, way.sides));
      const int width = side == kIn ? nest.width : nest.converted_width;
      cycles += fastest({forms, machine, placement_of_mover()}).estimate.cycles() *
                static_cast<float>(width) * boxes.overlap_of(box);
    }
    if (cycles < way.cycles) way.extents = box;
    way.cycles = std::min(way.cycles, cycles);
  }
}

// By their cycles. Unless a variant is chosen, only the fastest is sure to be there. Its large frame is gone
// before the movers are planned, as the stack may be small.
[[gnu::noinline]] std::multimap<float, Way> ways_of(const Nest& nest, const Variant* chosen,
                                                    const Kernels& kernels, int buffer_bytes) {
  std::multimap<float, Way> ways;
  const auto add = [&](Sides sides) {
    // A buffer of pixels is passed once for each channel, so it has to stay in the first-level cache.
    Way way{nest, sides, sides.channels >= 0 ? kBufferBytes : buffer_bytes};
    if (sides.is_moved[kOut] && !sides.is_moved[kIn]) follow_input(way.nest);
    // As from BGR to RGB planes: a kernel takes the colours as they lie in the input.
    if (const int backwards = nest.loops.find(kIn, -1); sides.step != 1 && backwards >= 0)
      reverse(way.nest, way.nest.loops[backwards]);
    shape_piece(kernels, chosen == nullptr && !ways.empty() ? ways.begin()->first : way.cycles, way);
    if (way.extents[0] != 0) ways.emplace(way.cycles, way);
  };
  // A kernel may take each channel straight out of the input's pixels.
  if (const int64_t step = nest.loops[0].stride[kIn]; step > 1 && step <= kMostChannels) {
    add({{false, false}, static_cast<int>(step)});
    // A patch's rows are too short for that, until a mover has joined them.
    const int channels = nest.loops.find(kIn, 1);
    if (channels >= 0 && nest.loops[channels].extent == step && nest.loops[0].extent < kWidestCell)
      add({{true, false}, static_cast<int>(step), channels});
  }
  for (const bool moves_output : {false, true}) {
    for (const bool moves_input : {false, true}) add({{moves_input, moves_output}});
  }
  return ways;
}

// A piece gives up what a loop has beyond whole rows.
void make_rows(Sides sides, const Kernels& kernels, Converter& c) {
  const Loops loops = loops_of_kernel(c.nest, c.extents, sides);
  const auto [kernel, row] = choose_kernel(c.nest, loops, sides.step, kernels);
  c.kernel = kernel;
  if (kernel->slope == Slope::dense) c.row_indices = indices_along(row, loops);
  c.row = static_cast<int32_t>(row.points);
  c.extents[row.last] -= c.extents[row.last] % row.steps;

  const Loops whole = loops_of_kernel(c.nest, c.extents, sides);
  c.rows.push_back(whole[row.last].outside(row.steps));
  for (int i = row.last + 1; i < whole.size(); ++i) c.rows.push_back(whole[i]);
  c.rows.merge();
}

// A call takes the first loop of the rows: the colours, which then share their loads, or else as many short
// rows as can be.
void order_rows(Converter& c) {
  const bool joins_colours = c.kernel->cell[kY] > 1 || (c.looks_up && repays_joining_colours(c.row));
  const int colours = joins_colours ? loop_of_colours(c.rows, c.kernel->step) : -1;
  const auto is_shorter = [](const Loop& a, const Loop& b) { return a.extent < b.extent; };
  if (colours >= 0) {
    std::swap(c.rows[0], c.rows[colours]);
  } else if (!c.rows.empty() && c.row_indices.empty()) {
    std::iter_swap(c.rows.begin(), std::max_element(c.rows.begin(), c.rows.end(), is_shorter));
  }
  const auto suits_kernel = [&](const Loop& y) {
    return is_within_reach(y) && (c.row_indices.empty() || y.stride[kSlope] == 0);
  };
  if (c.rows.empty() || !suits_kernel(c.rows[0])) c.rows.insert(0, {1, {}});
  c.table.resize(size_t{kOperands} * table_row(*c.kernel));
  for (const Operand operand : {kIn, kOut, kSlope})
    c.table[operand * table_row(*c.kernel) + first_offset_of(*c.kernel, kY) + 1] =
        static_cast<int32_t>(c.rows[0].stride[operand]);
}

Status make_mover(Operand side, Sides sides, const Variant* chosen, int store, const Machine& machine,
                  Converter& c) {
  const Nest nest = nest_of_mover(side, c.nest, c.extents, sides);
  c.movers[side] = std::make_unique<Program>();
  Placement placement = placement_of_mover();
  placement.is_part_of_large = store == kStreamedCells;
  RIFFLE_TRY(make_program(nest, {chosen, 0, 0, 0, store, kNoPrefetch}, machine, placement, *c.movers[side]));
  // If its cells cannot stream, it has no stage to do so either.
  return c.movers[side]->staged ? make_mover(side, sides, chosen, cached_store(machine), machine, c)
                                : Status();
}

Sweep sweep_of_piece(const Converter& c, Operand operand, bool near) {
  Loops loops = loops_of_kernel(c.nest, c.extents, {});
  loops.sort(operand);
  Sweep sweep{0, near, {}};
  for (const Loop& loop : loops) {
    const int64_t stride = loop.stride[operand];
    if (loop.extent > 1 && stride != 0 && std::abs(stride) <= Group::kMaxReach &&
        sweep.count < Sweep::kCapacity)
      sweep.loops[sweep.count++] = {static_cast<int32_t>(stride), static_cast<int32_t>(loop.extent), -1};
  }
  return sweep;
}

bool has_rows_of_lines(const Converter& c) {
  int64_t multiples = c.row;
  for (const Loop& loop : c.rows) multiples |= loop.stride[kOut];
  return multiples * c.nest.converted_width % kLineBytes == 0;
}

void use_memory_ways(const ConvertingWays& ways, Sides sides, int buffer_bytes, Converter& c) {
  const int width = c.nest.converted_width;
  const bool streams = ways.streams_rows && !sides.is_moved[kOut] && c.kernel->cell[kY] == 1;
  c.streams_cells = streams && c.kernel->streams_cells && has_rows_of_lines(c);
  c.streams_rows = streams && is_row_to_stream(int64_t{c.row} * width) &&
                   c.kernel->cell[kX] * width <= kMostStreamedCellBytes;
  for (const Operand side : {kIn, kOut}) {
    if (!sides.is_moved[side]) {
      c.looks_ahead[side] = ways.looks_ahead[side] && !(side == kOut && c.streams_rows);
    } else if (ways.tiles_look_ahead && can_look_ahead(c.movers[side]->variant())) {
      c.looks_ahead[side] = true;
    } else if (ways.sweeps) {
      c.sweeps[side] = sweep_of_piece(c, side, ways.sweeps_near);
    }
  }
  const bool sweeps = c.sweeps[kIn].count + c.sweeps[kOut].count > 0;
  c.burst_points = c.streams_rows ? kStreamedBurstBytes / width
                   : sweeps       ? kPrefetchedBurstPoints
                                  : buffer_bytes;
}

bool can_look_up(const Converter& c, const Machine& machine) {
  const Variant& v = *c.kernel;
  return machine.permutes_bytes && v.target == Target::avx512 && v.converted_width <= ByteTable::kMostWidth &&
         v.cell[kX] == ByteTable::kCell && v.cell[kY] == 1 && v.step <= ByteTable::kMostStep;
}

// The least elements that a table serves before it is filled again.
int64_t uses_of_table(const Converter& c) {
  int64_t indices = 1;
  for (const Loop& loop : c.nest.loops) indices += (loop.extent - 1) * std::abs(loop.stride[kSlope]);
  return indices <= kByteTables ? c.nest.loops.points() / indices : c.row;
}

// What RowProducts takes: every row has the same slopes, and nothing else varies.
bool is_quantized_prelu(const Converter& c) {
  const Pointwise& p = c.pointwise;
  const auto is_integer = [](DType type) { return type == u8 || type == i8; };
  const Formula last = p.transforms[Pointwise::kLast].formula;
  if (c.nest.formulas != Formulas::only_slopes_vary || !is_integer(p.from) || !is_integer(p.to)) return false;
  if (p.transforms[Pointwise::kFirst].formula != Formula::dequantize ||
      (last != Formula::quantize && last != Formula::refined_quantize))
    return false;
  for (int i = 0; i < c.nest.loops.size(); ++i) {
    if (c.nest.loops[i].stride[kSlope] != 0 && c.extents[i] != c.nest.loops[i].extent) return false;
  }
  return std::all_of(c.rows.begin(), c.rows.end(), [](const Loop& loop) { return loop.stride[kSlope] == 0; });
}

// What RowsToFp8 takes.
bool is_scaled_to_fp8(const Converter& c) {
  const Pointwise& p = c.pointwise;
  const Formula last = p.transforms[Pointwise::kLast].formula;
  return p.from == bf16 && (p.to == f8e4m3 || p.to == f8e5m2) &&
         c.nest.formulas == Formulas::one_conversion &&
         (last == Formula::none || last == Formula::dequantize) && c.kernel->step == 1 &&
         !p.terms[kLastFactor].varies && !p.terms[kLastOffset].varies;
}

void use_tables(Converter& c) {
  if (c.kernel->width > 1) {
    if (is_scaled_to_fp8(c)) c.least_pieces_to_try = divide_up(kLeastUsesOfFp8Table, c.piece_points);
  } else if (c.kernel->slope == Slope::uniform) {
    c.looks_up = repays_byte_table(*c.kernel, uses_of_table(c));
  } else if (is_quantized_prelu(c)) {
    const std::vector<int64_t>& indices = c.row_indices;
    int32_t lanes = c.row;
    const auto repeats = [&](int32_t lane) {
      return std::find(indices.begin(), indices.end(), indices[lane]) - indices.begin() < lane;
    };
    while (lanes > ByteTable::kCell && repeats(lanes - 1)) --lanes;
    c.lanes_with_slopes = lanes;
    c.least_pieces_to_try = divide_up(kLeastUsesOfProducts * lanes, c.piece_points);
  }
}

Status plan_way(const Way& way, const Choice& choice, const Kernels& kernels, const ConvertingWays& ways,
                Converter& c) {
  const Machine& machine = kernels.machine;
  const bool chooses_kernel = kernels.only != nullptr;
  const Sides sides = way.sides;
  if (!sides.is_moved[kIn] && !sides.is_moved[kOut] && choice.variant != nullptr && !chooses_kernel)
    return cannot_serve(*choice.variant);
  c.nest = way.nest;
  c.extents = way.extents;
  make_rows(sides, kernels, c);
  c.pieces = c.piece_points = 1;
  for (int i = 0; i < c.nest.loops.size(); ++i) {
    c.pieces *= divide_up(c.nest.loops[i].extent, c.extents[i]);
    c.piece_points *= c.extents[i];
  }
  const Variant* mover = chooses_kernel ? nullptr : choice.variant;
  if (sides.is_moved[kIn])
    RIFFLE_TRY(make_mover(kIn, sides, std::exchange(mover, nullptr), kDirect, machine, c));
  if (sides.is_moved[kOut]) RIFFLE_TRY(make_mover(kOut, sides, mover, ways.mover_store, machine, c));
  use_memory_ways(ways, sides, way.buffer_bytes, c);
  if (!chooses_kernel && can_look_up(c, machine)) use_tables(c);
  order_rows(c);
  return {};
}

}  // namespace

Status plan_converter(const Part& part, const Choice& choice, const Machine& machine, bool read_next,
                      int buffer_bytes, Converter& converter) {
  const ConvertingWays in_memory = converting_ways(part.nest, machine, read_next);
  const bool chooses_kernel = choice.variant != nullptr && choice.variant->algorithm == Algorithm::convert;
  const Kernels kernels{machine, chooses_kernel ? choice.variant : nullptr, in_memory.joins_colours};
  for (const auto& [cycles, way] : ways_of(part.nest, choice.variant, kernels, buffer_bytes)) {
    converter = {};
    converter.pointwise = part.pointwise;
    if (plan_way(way, choice, kernels, in_memory, converter).ok()) return {};
  }
  return choice.variant != nullptr ? cannot_serve(*choice.variant) : no_kernel(part.nest);
}

}  // namespace riffle::detail::cpu
