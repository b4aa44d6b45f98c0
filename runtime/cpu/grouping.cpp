#include "cpu/grouping.h"

#include <cstdlib>

#include "cpu/pattern.h"
#include "planning/simplify.h"

namespace riffle::detail::cpu {
namespace {

// A tile's groups stop growing here: one more loop could not fit the table.
constexpr int64_t kEnough = kTableLength / 2;
// Rows with fewer slopes than this are joined.
constexpr int64_t kShortRow = 64;
constexpr int64_t kLeastUses = 8;
// A smaller tensor is moved in the time that a pattern takes to plan.
constexpr int64_t kLeastForBlocks = 1024;

Slope slope_along(const Nest& nest, const Loop& loop) {
  if (nest.number == Number::bits) return Slope::none;
  const bool summed = loop.is_summed();
  if (loop.stride[kSlope] == 0 && summed) return Slope::uniform;
  return loop.stride[kSlope] == 1 && summed != nest.backward ? Slope::dense : Slope::any;
}

bool is_contiguous(const Nest& nest, const Loop& loop, int64_t stride) {
  return loop.stride[kIn] == stride && loop.stride[kOut] == stride &&
         (!nest.backward || loop.stride[kGrad] == stride);
}

// Short rows that all have the same slopes become one long row.
void join_alike_rows(const Nest& nest, Grouping& g) {
  const Loops& loops = nest.loops;
  const auto shares_slopes = [](const Loop& loop) { return loop.stride[kSlope] == 0 && loop.is_summed(); };
  if (loops.size() > 1 && loops[0].extent < kShortRow && !shares_slopes(loops[0]) &&
      is_contiguous(nest, loops[1], loops[0].extent) &&
      std::all_of(loops.begin() + 1, loops.end(), shares_slopes) && g.axis[kX].add(loops, 1)) {
    g.copies_slopes = true;
    g.period = static_cast<int>(loops[0].extent);
  }
}

// Forward, so do rows with any slopes, if each copy of those is used often enough.
void join_any_rows(const Nest& nest, Grouping& g) {
  const Loops& loops = nest.loops;
  // A row with one slope costs less to start than one with many, and its copy more to make.
  if (g.slope != Slope::any && loops[0].extent >= (g.slope == Slope::dense ? 4 * kShortRow : kShortRow / 2))
    return;
  Group x = g.axis[kX];
  while (x.count < loops.size() && x.size < kSlopeBytes && is_contiguous(nest, loops[x.count], x.size) &&
         x.add(loops, x.count))
    continue;
  int64_t uses = 1;
  for (int i = loops.size() - 1; i >= 0 && (i >= x.count || loops[i].stride[kSlope] == 0); --i)
    uses *= loops[i].stride[kSlope] == 0 ? loops[i].extent : 1;
  if (uses < kLeastUses || (x.count == 1 && g.slope != Slope::any)) return;
  g.axis[kX] = x;
  g.copies_slopes = true;
}

void group_rows(const Nest& nest, Grouping& g) {
  g.valid = is_contiguous(nest, nest.loops[0], 1);
  if (!g.valid) return;
  g.axis[kX].add(nest.loops, 0);
  g.slope = slope_along(nest, nest.loops[0]);
  if (nest.number == Number::bits) return;
  join_alike_rows(nest, g);
  if (!g.copies_slopes && !nest.backward) join_any_rows(nest, g);
  if (g.copies_slopes) g.slope = Slope::dense;
}

// Each group grows by the loop that continues it in its own tensor. Where both want a loop, the output has
// it until its runs fill some cache lines, and then the input, whose reads gain more from length.
void group_tile(const Nest& nest, int first_y, Grouping& g) {
  const Loops& loops = nest.loops;
  Group& x = g.axis[kX];
  Group& y = g.axis[kY];
  g.valid = x.add(loops, 0) && y.add(loops, first_y);
  g.slope = slope_along(nest, loops[first_y]);
  const auto grow = [&](Group& group, Operand operand) {
    const int next = group.size < kEnough ? loops.find(operand, group.size) : -1;
    if (next < 0 || ((x.mask() | y.mask()) >> next & 1U) != 0) return false;
    if (operand == kIn && loops[next].stride[kSlope] != loops[first_y].stride[kSlope] * group.size)
      return false;
    return group.add(loops, next);
  };
  for (bool grew = true; grew;) {
    const bool x_first = x.size <= (x.size * nest.width < 64 ? y.size : y.size / 4);
    grew = x_first ? grow(x, kOut) || grow(y, kIn) : grow(y, kIn) || grow(x, kOut);
  }
}

// The ways are the loops that fill the operand's memory up to the long loop's stride.
void group_ways(const Nest& nest, Operand operand, int long_loop, Grouping& g) {
  const Loops& loops = nest.loops;
  Group& ways = g.axis[operand == kOut ? kX : kY];
  const int64_t wanted = loops[long_loop].stride[operand];
  while (ways.size < wanted && wanted <= kEnough) {
    const int next = loops.find(operand, ways.size);
    if (next < 0 || !ways.add(loops, next) || ways.last_steps != loops[next].extent) return;
  }
  g.valid = ways.size == wanted && g.axis[operand == kOut ? kY : kX].add(loops, long_loop);
  g.slope = slope_along(nest, loops[long_loop]);
}

// What the overlap of the last cell adds.
float waste(int64_t extent, int cell) {
  if (extent > 16 * int64_t{cell}) return 1;
  const int size = static_cast<int>(extent);
  const int over = (cell & (cell - 1)) == 0 ? -size & (cell - 1) : (cell - size % cell) % cell;
  return over == 0 ? 1 : static_cast<float>(size + over) / static_cast<float>(size);
}

}  // namespace

bool Group::add(const Loops& all, int loop) {
  if (count == kCapacity || (count > 0 && last_steps != all[loops[count - 1]].extent)) return false;
  int64_t stride = 0;  // within twice the largest
  for (const int64_t each : all[loop].stride) stride |= std::abs(each);
  last_steps = all[loop].extent;
  // Half, as the last chunk of a loop may take in a remainder.
  if ((last_steps - 1) * stride > kMaxReach - reach)
    last_steps = std::max<int64_t>(1, (kMaxReach - reach) / stride / 2);
  reach += (last_steps - 1) * stride;
  size *= last_steps;
  loops[count++] = static_cast<uint8_t>(loop);
  return true;
}

uint64_t Group::mask() const {
  uint64_t bits = 0;
  for (int i = 0; i < count; ++i) bits |= uint64_t{1} << loops[i];
  return bits;
}

Forms::Forms(const Nest& nest) : elements_(nest) {
  const auto of = [&](Family family) -> Grouping& { return groupings_[static_cast<int>(family)]; };
  if (nest.number == Number::bits) {
    const bool has_rows = is_contiguous(nest, nest.loops[0], 1);
    const bool tries_blocks = nest.bytes() >= kLeastForBlocks;
    if (has_rows || tries_blocks) {
      bytes_ = nest;
      change_width(bytes_, 1);
    }
    if (tries_blocks) group_block(bytes_, of(Family::block));
    if (has_rows) {
      group_rows(bytes_, of(Family::rows));
      // Only a row that becomes one element lets the other families in.
      const int64_t row = bytes_.loops[0].extent;
      if (row <= 8 && widest_element(nest, 8) == row && nest.loops.size() > 1 &&
          variants_for(false, Algorithm::move, Number::bits, static_cast<int>(row)).first != nullptr) {
        change_width(elements_, static_cast<int>(row));
      }
    }
  } else if (!nest.empty) {
    group_rows(nest, of(Family::rows));
  }

  const Loops& loops = elements_.loops;
  of(Family::gather).valid = of(Family::gather).axis[kX].add(loops, 0);
  const int first_y = loops.find(kIn, 1);
  if (nest.backward || loops[0].stride[kOut] != 1 || first_y <= 0) return;
  group_tile(elements_, first_y, of(Family::tile));
  group_ways(elements_, kOut, first_y, of(Family::weave));
  group_ways(elements_, kIn, 0, of(Family::unweave));
}

// A store counts as half a window.
float Forms::block_cost(const Variant& v, float limit) const {
  const Grouping& g = grouping(v);
  const auto y = g.axis[kY].size;
  const float each = v.cost * static_cast<float>(v.cell[kX] * divide_up(y, g.steps)) /
                     static_cast<float>(g.axis[kX].size * y);
  const PatternSize size = make_pattern(bytes_, g, v.cell[kX], static_cast<int>(limit / each), nullptr);
  return each * (static_cast<float>(size.windows) + 0.5F * static_cast<float>(size.vectors));
}

float Forms::cost(const Variant& v, float limit) const {
  const Grouping& g = grouping(v);
  if (v.family == Family::block) return g.valid ? block_cost(v, limit) : 0;
  if (!g.valid || (v.slope != g.slope && v.slope != Slope::any) || v.width != nest(v).width) return 0;
  const int64_t x = g.axis[kX].size;
  const int64_t y = g.axis[kY].size;
  if (x < v.cell[kX] || y < v.cell[kY] || (v.cells != 0 && x > int64_t{v.cells} * v.cell[kX])) return 0;
  if ((v.family == Family::weave && x != v.cell[kX]) || (v.family == Family::unweave && y != v.cell[kY]))
    return 0;
  if (v.cells != 0) return v.cost * static_cast<float>(v.cells * v.cell[kX]) / static_cast<float>(x);
  const float overlap = waste(x, v.cell[kX]) * waste(y, v.cell[kY]);
  // On such rows every 64-byte vector lies across two cache lines.
  const float split = overlap > 1 && v.target == Target::avx512 ? 2.F : 1.F;
  // Looking a row's slope up is the same for every kernel of rows, and matters only beside a tandem's time.
  const float lookup =
      v.family == Family::rows && v.number != Number::bits ? 3.F / static_cast<float>(x * v.width) : 0;
  return v.cost * overlap * split + lookup;
}

}  // namespace riffle::detail::cpu
