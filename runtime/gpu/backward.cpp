// Plans PReLU backward. Each thread adds up some rows that share its slopes, into a slot of its own in the
// workspace, and passes of the sum kernel add the slots up. None of that depends on the memory's alignment or
// the size of a block, so the sums' bits do not either.
#include <cstdlib>
#include <numeric>
#include <utility>

#include "gpu/program.h"
#include "kernels/registry.h"
#include "operators/error.h"

namespace riffle::detail::gpu {
namespace {

constexpr int64_t kShrinkage = 32;       // x's bytes over the workspace's
constexpr int64_t kRowsWithoutSums = 4;  // enough to pay for looking the slopes up
constexpr int64_t kRowsOfOneSum = 16;    // where a whole vector goes into it
constexpr int64_t kMaxTerms = 32;        // for one thread of a sum pass: more take longer than another pass
constexpr int64_t kMaxBlockTerms = 32 << 10;  // the same for a block

// One launch: a thread for each cell of nest.loops, which walks through `lanes` in each of `rows`.
struct Piece {
  Nest nest;
  Loop lanes{1, {}};
  Loops rows;

  int64_t slots() const {
    int64_t product = 1;
    for (const Loop& loop : nest.loops) product *= loop.is_summed() ? loop.extent : 1;
    return product;
  }
};

// The loop with the longest reach among those that are, or are not, summed; -1 if none can be cut.
int longest_loop(const Loops& loops, bool summed) {
  int best = -1;
  for (int i = 0; i < loops.size(); ++i) {
    if (loops[i].is_summed() == summed && loops[i].extent > 1 &&
        (best < 0 || reach_of(loops[i]) > reach_of(loops[best])))
      best = i;
  }
  return best;
}

// A vector with one slope goes into one sum, if a kernel can do that in aligned memory. Its thread then needs
// fewer rows, and threads that end early keep the device's reads in order: that gains an H200 6%.
Piece with_lanes(const Nest& nest, Limits limits) {
  const int64_t vector = kVectorBytes / nest.width;
  Piece plain{nest};
  if (!nest.writes_sums || nest.loops.empty()) return plain;
  const Loop& first = nest.loops[0];
  if (!first.is_summed() || first.extent % vector != 0) return plain;
  Piece piece{nest, first};
  piece.lanes.extent = vector;
  piece.nest.loops[0] = first.outside(vector);
  piece.nest.loops[0].extent = first.extent / vector;
  limits.alignment = kVectorBytes;
  Mapping m;
  map_backward(piece.nest, piece.lanes, {}, limits, nullptr, m);
  return m.variant != nullptr && m.variant->slope == Slope::uniform ? piece : plain;
}

// The last rows continue the loop at `index`. They move inside most of that loop, and so lie only some KiB
// apart. The device then goes through memory nearly in order, which gains an H100 up to 5%.
void bring_rows_near(int index, Piece& piece) {
  constexpr int64_t kLeastBytes = 32 << 10;
  constexpr int kMostLoops = 4;  // that every kernel with vectors decodes
  Loops& loops = piece.nest.loops;
  const Loop loop = loops[index];
  const int64_t step_bytes = std::abs(loop.stride[kIn]) * piece.nest.width;
  if (loops.size() >= kMostLoops || step_bytes == 0) return;
  const int64_t least = divide_up(kLeastBytes, step_bytes);
  for (int64_t near = least; near < std::min(8 * least, loop.extent); ++near) {
    const int64_t starts = near * (loop.stride[kIn] | loop.stride[kOut] | loop.stride[kGrad]);
    if (loop.extent % near != 0 || starts * piece.nest.width % kSectorBytes != 0) continue;
    const int64_t rows = piece.rows.back().extent;
    piece.rows.back() = loop.outside(near);
    piece.rows.back().extent = rows;
    loops[index].extent = near;
    loops.insert(index + 1, loop.outside(near * rows));
    loops[index + 1].extent = loop.extent / near;
    return;
  }
}

// Makes the outermost summed loops the rows.
void add_pieces(Piece piece, std::vector<Piece>& pieces) {
  const Nest& nest = piece.nest;
  const int64_t wanted = !nest.writes_sums ? kRowsWithoutSums
                         : piece.lanes.extent > 1
                             ? kRowsOfOneSum
                             : kShrinkage * width_of(accumulator_of(nest.number)) / nest.width;
  Loops& loops = piece.nest.loops;
  for (int i = loops.size() - 1; i >= 0 && piece.rows.size() < 2 && piece.rows.points() * 3 / 2 < wanted;
       --i) {
    const Loop loop = loops[i];
    if (!loop.is_summed()) continue;
    const int64_t needed = divide_up(wanted, piece.rows.points());
    // The rows are equal parts of the loop, which start on whole vectors.
    const int64_t vector = kVectorBytes / nest.width;
    const int64_t unit = loop.extent > 2 * needed ? vector / std::gcd(vector, loop.stride[kIn]) : 1;
    int64_t part = loop.extent > 2 * needed ? round_up(divide_up(loop.extent, needed), unit) : 1;
    for (int64_t count = needed * 3 / 2; count > needed / 2 && loop.extent % part != 0; --count) {
      if (loop.extent % (count * unit) == 0) part = loop.extent / count;
    }
    if (part >= loop.extent) continue;
    const Piece rest{cut_off(piece.nest, i, loop.extent / part * part), piece.lanes, piece.rows};
    loops[i].extent = part;
    piece.rows.push_back(loop.outside(part));
    bring_rows_near(i, piece);
    if (loop.extent % part == 0) continue;
    pieces.push_back(piece);
    pieces.push_back(rest);
    return;
  }
  pieces.push_back(piece);
}

Status cut_into_pieces(Nest nest, const Limits& limits, std::vector<Piece>& pieces) {
  if (pieces.size() >= kMaxLaunches) return too_many_launches();
  if (fits_one_launch(nest)) {
    add_pieces(with_lanes(nest, limits), pieces);
    return {};
  }
  const int loop = longest_loop(nest.loops, true);
  const Nest rest = cut_off(nest, loop, round_half(nest.loops[loop].extent));
  RIFFLE_TRY(cut_into_pieces(nest, limits, pieces));
  return cut_into_pieces(rest, limits, pieces);
}

class BackwardPlanner {
 public:
  BackwardPlanner(const Nest& nest, const Limits& limits, Program& program)
      : limits_(limits),
        program_(program),
        number_(nest.number),
        accumulator_(accumulator_of(nest.number)),
        most_sums_(std::clamp<int64_t>(nest.bytes() / 8, 256 << 10, kMaxSpan) / width_of(accumulator_)) {}

  // Where few elements share a slope, the slopes are taken in turns, which use the workspace one after
  // another.
  Status add(Nest nest) {
    if (program_.launches.size() >= kMaxLaunches) return too_many_launches();
    Nest slopes = nest;  // from the workspace to dslope
    slopes.loops.truncate(0);
    for (const Loop& loop : nest.loops) {
      if (!loop.is_summed()) slopes.loops.push_back(loop);
    }
    Nest numbered = nest;
    numbered.base[kSums] = 0;
    int64_t count = 1;
    for (Loop& loop : numbered.loops) {
      if (!loop.is_summed()) loop.stride[kSums] = std::exchange(count, count * loop.extent);
    }

    std::vector<Piece> pieces;
    const bool fits = fits_one_launch(slopes);
    if (fits && !nest.empty) RIFFLE_TRY(cut_into_pieces(numbered, limits_, pieces));
    int64_t slots = 0;
    for (const Piece& piece : pieces) slots += piece.slots();
    const int loop = longest_loop(nest.loops, false);
    if (loop >= 0 && (!fits || (nest.writes_sums && slots * count > most_sums_))) {
      const Nest rest = cut_off(nest, loop, round_half(nest.loops[loop].extent));
      RIFFLE_TRY(add(nest));
      return add(rest);
    }
    if (nest.writes_sums && slots * count > kMaxSpan) return too_many_launches();

    // Neighbouring threads write neighbouring sums.
    const bool by_slope = slots > kMaxTerms && nest.loops[0].is_summed();
    const Steps steps = by_slope ? Steps{slots, 1} : Steps{1, count};
    int64_t first_slot = 0;
    for (const Piece& piece : pieces) {
      RIFFLE_TRY(add_piece(piece, first_slot, steps));
      first_slot += piece.slots();
    }
    return nest.writes_sums ? add_sums(slopes, slots, steps) : Status();
  }

 private:
  // Between the sums in the workspace.
  struct Steps {
    int64_t slope, slot;
  };

  Status add_piece(Piece piece, int64_t first_slot, Steps steps) {
    Nest& nest = piece.nest;
    nest.base[kSums] = first_slot * steps.slot;
    for (Loop& loop : nest.loops) {
      const int64_t stride = loop.is_summed() ? std::exchange(steps.slot, steps.slot * loop.extent)
                                              : loop.stride[kSums] * steps.slope;
      loop.stride[kSums] = nest.writes_sums ? stride : 0;
    }
    nest.loops.merge();
    std::reverse(piece.rows.begin(), piece.rows.end());

    const Variant* only = program_.choice.variant;
    Mapping m;
    map_backward(nest, piece.lanes, piece.rows, limits_, only, m);
    // A tuning file may name a kernel with a sum for each lane, where the lanes have one.
    if (m.variant == nullptr && (!program_.launches.empty() || piece.lanes.extent > 1))
      map_backward(nest, piece.lanes, piece.rows, limits_, nullptr, m);
    if (m.variant == nullptr) return only == nullptr ? no_kernel(nest) : cannot_serve(*only);
    Launch& launch = program_.add(m, kOperands);
    launch.scalars[kOption] = nest.writes_out ? 1 : 0;
    if (!nest.writes_out) launch.bindings[kOut].source = Binding::kUnused;
    launch.bindings[kSums].source = nest.writes_sums ? Binding::kWorkspace : Binding::kUnused;
    return {};
  }

  // A block for each sum saves passes. It needs enough terms to keep it busy, and reads them well only if
  // they lie side by side, neither of which matters when there is little to add.
  bool suits_blocks(int64_t count, int64_t slots, Steps steps) const {
    if (slots <= kMaxTerms || !limits_.fixed_blocks) return false;
    return (count <= 1024 || slots >= 512) && (steps.slot == 1 || count * slots <= 128 << 10);
  }

  const Variant* sum_kernel(Number number, bool block, bool down) const {
    for (const Variant& v : variants_for(true, Algorithm::sum, number, width_of(number))) {
      if (v.target == limits_.target && limits_.fit(v) && (v.threads != 0) == block && v.down == down)
        return &v;
    }
    return nullptr;
  }

  // The kernel of the next pass, or null, and the slots that it leaves.
  std::pair<const Variant*, int64_t> next_pass(int64_t count, int64_t slots, Steps steps) const {
    if (suits_blocks(count, slots, steps)) {
      const bool last = slots <= kMaxBlockTerms;
      const Variant* v = sum_kernel(last ? number_ : accumulator_, true, false);
      if (v != nullptr) return {v, last ? 1 : divide_up(slots, v->cell[kY])};
    }
    if (slots <= kMaxTerms) return {sum_kernel(number_, false, false), 1};
    return {sum_kernel(accumulator_, false, steps.slope > 1), divide_up(slots, kMaxTerms)};
  }

  // Each pass leaves its slots after those that it read.
  Status add_sums(const Nest& slopes, int64_t slots, Steps steps) {
    const int64_t count = slopes.loops.points();
    for (int64_t first = 0;;) {
      const auto [kernel, left] = next_pass(count, slots, steps);
      const int64_t next = first + slots * count;
      const bool last = left == 1;
      Mapping m;
      m.variant = kernel;
      if (m.variant == nullptr) return no_kernel(slopes);
      for (const Loop& loop : slopes.loops) {
        const int64_t position = m.axis[kX].points();
        m.axis[kX].push_back({loop.extent, {position * steps.slope, last ? loop.stride[kSums] : position}});
      }
      m.axis[kX].merge();
      m.axis[kZ].push_back({left, {steps.slot, count}});
      m.base[kIn] = first;
      m.base[kOut] = last ? slopes.base[kSums] : next;
      Launch& launch = program_.add(m, kSlope);
      const int cell = kernel->cell[kY];
      launch.scalars[kFirstExtent + kY] = static_cast<int32_t>(divide_up(slots, left * cell) * cell);
      launch.scalars[kOption] = static_cast<int32_t>(slots);
      launch.bindings[kIn].source = slots == 0 ? Binding::kUnused : Binding::kWorkspace;
      launch.bindings[kOut].source = last ? int{kSums} : Binding::kWorkspace;
      program_.workspace_size = std::max<size_t>(program_.workspace_size, next * width_of(accumulator_));
      if (last) return {};
      first = next;
      slots = left;
      steps = {1, count};
    }
  }

  const Limits& limits_;
  Program& program_;
  Number number_, accumulator_;
  int64_t most_sums_;
};

}  // namespace

Status add_backward(const Nest& nest, const Limits& limits, Program& program) {
  return BackwardPlanner(nest, limits, program).add(nest);
}

}  // namespace riffle::detail::gpu
