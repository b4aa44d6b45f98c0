#include "cpu/match.h"

#include "cpu/heuristics.h"
#include "cpu/limits.h"
#include "planning/simplify.h"

namespace riffle::detail::cpu {
namespace {

// A tile's groups stop growing here: one more loop could not fit the table.
constexpr int64_t kEnough = 544;

Slope slope_along(const Nest& nest, const Loop& loop) {
  if (nest.number == Number::bits) return Slope::none;
  const bool summed = loop.is_summed();
  if (loop.stride[kSlope] == 0 && summed) return Slope::uniform;
  return loop.stride[kSlope] == 1 && summed != nest.backward ? Slope::dense : Slope::any;
}

// Whether `loop` goes on where a row of `size` elements ends.
bool continues_row(const Nest& nest, const Grouping& g, const Loop& loop, int64_t size) {
  return loop.stride[kIn] == size && loop.stride[kOut] == size &&
         (!nest.backward || loop.stride[kGrad] == size * g.step);
}

bool shares_slopes(const Loop& loop) { return loop.stride[kSlope] == 0 && loop.is_summed(); }

// How often the slopes of the first `count` loops are used again.
int64_t uses_of_slopes(const Loops& loops, int count) {
  int64_t uses = 1;
  for (int i = loops.size() - 1; i >= 0 && (i >= count || loops[i].stride[kSlope] == 0); --i)
    uses *= loops[i].stride[kSlope] == 0 ? loops[i].extent : 1;
  return uses;
}

Joined join_two_loops(const Nest& nest, Grouping& g) {
  const Loops& loops = nest.loops;
  if (loops.size() < 2 || !continues_row(nest, g, loops[1], loops[0].extent)) return Joined::no;
  const bool alike = !shares_slopes(loops[0]) && std::all_of(loops.begin() + 1, loops.end(), shares_slopes) &&
                     joins_alike_rows(nest);
  const bool planes = nest.backward && shares_slopes(loops[0]) && !loops[1].is_summed() &&
                      joins_planes(loops[0].extent, uses_of_slopes(loops, 2));
  if (!(alike || planes) || !g.axis[kX].add(loops, 1)) return Joined::no;
  return alike ? Joined::alike : Joined::planes;
}

Joined join_any_rows(const Nest& nest, Grouping& g) {
  const Loops& loops = nest.loops;
  if (!is_short_row(g.slope, loops[0].extent)) return Joined::no;
  Group x = g.axis[kX];
  while (x.count < loops.size() && x.size < kSlopeBytes && continues_row(nest, g, loops[x.count], x.size) &&
         x.add(loops, x.count))
    continue;
  if (!repays_slope_copy(uses_of_slopes(loops, x.count)) || (x.count == 1 && g.slope != Slope::any))
    return Joined::no;
  g.axis[kX] = x;
  return Joined::any;
}

void group_rows(const Nest& nest, Grouping& g) {
  const Loop& row = nest.loops[0];
  g.step = nest.backward && row.stride[kGrad] == 0 ? 0 : 1;
  g.valid = continues_row(nest, g, row, 1);
  if (!g.valid) return;
  g.axis[kX].add(nest.loops, 0);
  g.slope = slope_along(nest, row);
  if (nest.number == Number::bits) return;
  g.joined = join_two_loops(nest, g);
  if (!g.copies_slopes() && !nest.backward) g.joined = join_any_rows(nest, g);
  if (!g.copies_slopes()) return;
  g.slope = Slope::dense;
  g.uses_of_copy = uses_of_slopes(nest.loops, g.axis[kX].count);
}

void group_stepped_rows(const Nest& nest, Grouping& g) {
  const Loop& row = nest.loops[0];
  if (row.stride[kOut] != 1 || row.stride[kIn] == 1 || std::abs(row.stride[kIn]) > kLineBytes) return;
  g.valid = g.axis[kX].add(nest.loops, 0);
  g.step = static_cast<int>(row.stride[kIn]);
}

// Backward, where only dx has contiguous rows.
void group_strided_rows(const Nest& nest, Grouping& g) {
  const Loop& row = nest.loops[0];
  g.valid = (row.stride[kOut] == 1 || !nest.writes_out) && g.axis[kX].add(nest.loops, 0);
  g.slope = slope_along(nest, row);
  g.step = kAnyStep;
}

// Forward, x takes several short loops. Backward needs one kind of slope along it.
void group_gather(const Nest& nest, Grouping& g) {
  Group& x = g.axis[kX];
  g.valid = x.add(nest.loops, 0);
  while (!nest.backward && x.count < nest.loops.size() && is_short_gather(x.size) &&
         x.add(nest.loops, x.count))
    continue;
}

// x is the output's first loop that is long enough. y, for the kernels that have it, is a pixel's channels.
void group_strided(const Nest& nest, Grouping& g) {
  for (int i = 0; i < nest.loops.size() && !g.valid; ++i)
    g.valid = !is_short_gather(nest.loops[i].extent) && g.axis[kX].add(nest.loops, i);
  const Loop& first = nest.loops[0];
  if (g.axis[kX].has(1) && first.extent == kPixelChannels && first.stride[kOut] == 1)
    g.axis[kY].add(nest.loops, 0);
}

// With PReLU. x is the output's first loop that is long enough, or else its longest, of those with one kind
// of slope.
void group_any_loop(const Nest& nest, Grouping& g) {
  const Loops& loops = nest.loops;
  int best = -1;
  for (int i = 0; i < loops.size() && (best < 0 || is_short_gather(loops[best].extent)); ++i) {
    if (slope_along(nest, loops[i]) != Slope::any && (best < 0 || loops[i].extent > loops[best].extent))
      best = i;
  }
  g.valid = best >= 0 && g.axis[kX].add(loops, best);
  if (g.valid) g.slope = slope_along(nest, loops[best]);
}

// Each group grows by the loop that continues it in its own tensor.
void group_tile(const Nest& nest, int first_y, Grouping& g) {
  const Loops& loops = nest.loops;
  Group& x = g.axis[kX];
  Group& y = g.axis[kY];
  g.valid = x.add(loops, 0) && y.add(loops, first_y);
  g.slope = slope_along(nest, loops[first_y]);
  const auto grow = [&](Group& group, Operand operand) {
    const int64_t run = group.size * (operand == kIn ? loops[first_y].stride[kIn] : 1);
    const int next = group.size < kEnough ? loops.find(operand, run) : -1;
    if (next < 0 || x.has(next) || y.has(next)) return false;
    if (operand == kIn && loops[next].stride[kSlope] != loops[first_y].stride[kSlope] * group.size)
      return false;
    return group.add(loops, next);
  };
  for (bool grew = true; grew;) {
    grew = output_grows_first(x.size, y.size, nest.width) ? grow(x, kOut) || grow(y, kIn)
                                                          : grow(y, kIn) || grow(x, kOut);
  }
  g.conflict[kIn] = conflict_stride(nest, x, kIn);
  g.conflict[kOut] = conflict_stride(nest, y, kOut);
}

// The ways are the loops that fill the operand's memory up to the long loop's stride.
void group_ways(const Nest& nest, Operand operand, int long_loop, Grouping& g) {
  const Loops& loops = nest.loops;
  Group& ways = g.axis[operand == kOut ? kX : kY];
  const int64_t wanted = loops[long_loop].stride[operand];
  while (ways.size < wanted && wanted <= kMostWays) {
    const int next = loops.find(operand, ways.size);
    if (next < 0 || !ways.add(loops, next) || ways.last_steps != loops[next].extent) return;
  }
  g.valid = ways.size == wanted && g.axis[operand == kOut ? kY : kX].add(loops, long_loop);
  g.slope = slope_along(nest, loops[long_loop]);
}

// The loop that takes this step in the input, or -1. One that reads it backwards is turned around: a tile can
// write its rows in any order.
int find_input_loop(Nest& nest, int step) {
  const int forwards = nest.loops.find(kIn, step);
  const int backwards = forwards < 0 ? nest.loops.find(kIn, -step) : -1;
  if (backwards <= 0) return forwards;
  reverse(nest, nest.loops[backwards]);
  return backwards;
}

// But for the broadcasts. With none within a tile's reach, it is one that no loop takes.
int least_input_step(const Loops& loops) {
  int64_t least = Group::kMaxReach;
  for (const Loop& loop : loops) {
    if (loop.stride[kIn] != 0) least = std::min(least, std::abs(loop.stride[kIn]));
  }
  return static_cast<int>(least);
}

// A tile whose y takes this step in the input.
void group_stepped_tile(Nest& nest, int step, Grouping& g) {
  g.step = step;
  if (const int first_y = find_input_loop(nest, step); first_y > 0) group_tile(nest, first_y, g);
}

// The first loop is a pixel's channels, and the second the output's pixels.
void group_pixels(Nest& nest, Grouping& g) {
  const Loops& loops = nest.loops;
  const bool has_pixels = loops[0].extent == kPixelChannels && continues_row(nest, g, loops[0], 1);
  if (!has_pixels || loops.find(kOut, kPixelChannels) != 1) return;
  if (std::abs(loops[1].stride[kIn]) == kPixelChannels) return;
  g.whole_pixels = true;
  group_stepped_tile(nest, kPixelChannels, g);
}

}  // namespace

bool Match::starts_runs_on_lines() const {
  const bool woven = traits_of(variant.family).is_woven(kOut);
  const uint64_t within = grouping.axis[kX].mask | (woven ? grouping.axis[kY].mask : 0);
  int64_t offsets = 0;
  for (int i = 0; i < nest.loops.size(); ++i) {
    if ((within >> i & 1U) == 0) offsets |= nest.loops[i].stride[kOut];
  }
  return offsets * nest.width % kLineBytes == 0;
}

bool Match::can_stream_cells() const {
  if (!variant.streams_cells || !starts_runs_on_lines()) return false;
  const bool woven = traits_of(variant.family).is_woven(kOut);
  const int64_t run = woven ? size(kX) * size(kY) : size(kX);
  return (run | nest.base[kOut]) * nest.width % kLineBytes == 0;
}

Forms::Forms(const Nest& nest) : elements_(nest) {
  if (nest.other_ways != OtherWays::none) {
    group_ways(elements_, kOut, 1, of(Family::weave));
    return;
  }
  if (nest.number == Number::bits) {
    group_bytes(nest);
    group_stepped_rows(elements_, stepped_);
    group_pixels(elements_, stepped_tile_);
  } else if (!nest.empty) {
    group_rows(nest, of(Family::rows));
    if (nest.backward && !of(Family::rows).valid) group_strided_rows(nest, stepped_);
  }
  const bool can_transpose = !nest.backward && elements_.loops[0].stride[kOut] == 1;
  const int first_y = can_transpose ? find_input_loop(elements_, 1) : -1;
  group_gather(elements_, of(Family::gather));
  if (nest.number == Number::bits) {
    group_strided(elements_, of(Family::strided));
  } else if (!nest.empty) {
    group_any_loop(elements_, of(Family::strided));  // only now, as a loop that was turned has other slopes
  }
  if (can_transpose && first_y < 0 && nest.number == Number::bits)
    group_stepped_tile(elements_, least_input_step(elements_.loops), stepped_tile_);
  if (first_y <= 0) return;
  group_tile(elements_, first_y, of(Family::tile));
  group_ways(elements_, kOut, first_y, of(Family::weave));
  group_ways(elements_, kIn, 0, of(Family::unweave));
}

void Forms::group_bytes(const Nest& nest) {
  const bool has_rows = nest.loops[0].stride[kIn] == 1 && nest.loops[0].stride[kOut] == 1;
  const bool tries_blocks = repays_planning(nest.bytes());
  if (!has_rows && !tries_blocks) return;
  bytes_ = nest;
  change_width(bytes_, 1);
  if (tries_blocks) {
    Grouping& g = of(Family::block);
    g.valid = group_block(bytes_, g.axis[kX], g.axis[kY]);
  }
  if (!has_rows) return;
  group_rows(bytes_, of(Family::rows));
  // Only a row that becomes one element lets the other families in.
  const int64_t row = bytes_.loops[0].extent;
  if (row <= 8 && widest_element(nest, 8) == row && nest.loops.size() > 1 &&
      variants_for(false, Algorithm::move, Number::bits, static_cast<int>(row)).first != nullptr) {
    change_width(elements_, static_cast<int>(row));
  }
}

std::optional<Match> Forms::match_block_down(const Variant& v) const {
  const Repeat repeat = repeat_going_down(bytes_, grouping(v).axis[kX].count);
  if (repeat.steps == 0) return std::nullopt;
  Grouping& g = block_down_ = {};
  for (int i = 0; i < repeat.loops; ++i) g.axis[kX].add(bytes_.loops, i);
  g.valid = g.axis[kY].add(bytes_.loops, repeat.loops) && g.axis[kY].size >= repeat.steps;
  if (!g.valid) return std::nullopt;
  return Match{v, bytes_, g, repeat,
               make_pattern(bytes_, repeat, v.cell[kX], Permutes::kMaxWindows, nullptr)};
}

std::optional<Match> Forms::match_block(const Variant& v, float most_windows) const {
  const Grouping& g = grouping(v);
  const Repeat repeat{g.axis[kX].count, steps_in_pattern(v.cell[kX], bytes_, g)};
  const float windows = std::min<float>(most_windows * static_cast<float>(g.axis[kX].size * repeat.steps),
                                        Shuffles::kMaxWindows);
  const PatternSize size = make_pattern(bytes_, repeat, v.cell[kX], static_cast<int>(windows), nullptr);
  return size.vectors == 0 ? std::nullopt : std::optional<Match>({v, bytes_, g, repeat, size});
}

}  // namespace riffle::detail::cpu
