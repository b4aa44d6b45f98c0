#include "cpu/chunks.h"

#include <functional>
#include <numeric>

#include "cpu/heuristics.h"
#include "cpu/limits.h"

namespace riffle::detail::cpu {
namespace {

constexpr int64_t kUnlimited = Group::kMaxReach;

// Cuts the outermost loop of `axis` into chunks of at most `steps`, in whole units of the first size that
// allows it. A remainder of fewer than `least` points joins the last chunk: 100 steps, in chunks of 32 with a
// least of 8, give 32, 32 and 36. If the chunks can afford to share `shared` points, they do, and are made
// about equal.
void cut_outermost(Chunks& axis, int64_t extent, int64_t steps, int64_t least, int64_t shared,
                   std::initializer_list<int64_t> units) {
  int64_t multiple = 1;
  for (const int64_t unit : units) {
    const int64_t in_steps = unit / std::gcd(unit, axis.inner);
    if (steps < in_steps) continue;
    multiple = in_steps;
    break;
  }
  axis.chunk = steps < extent ? steps - steps % multiple : steps;
  if (shared != 0 && axis.chunk < extent && repays_overlap(axis.chunk, divide_up(shared, axis.inner))) {
    axis.overlap = divide_up(shared, axis.inner);
    const int64_t count = divide_up(extent - axis.overlap, axis.chunk - axis.overlap);
    axis.chunk = round_up(divide_up(extent - axis.overlap, count) + axis.overlap, multiple);
  }
  const int64_t pitch = axis.chunk - axis.overlap;
  axis.chunks = divide_up(extent - axis.overlap, pitch);
  if ((extent - (axis.chunks - 1) * pitch) * axis.inner < least) --axis.chunks;
  axis.last = extent - (axis.chunks - 1) * pitch;
  if (axis.chunks > 1) return;
  axis.chunk = axis.last;
  axis.overlap = 0;
}

class Shaper {
 public:
  Shaper(const Match& match, const Choice& choice, Staging staging, StripShape& shape)
      : match_(match),
        loops_(match.nest.loops),
        grouping_(match.grouping),
        v_(match.variant),
        choice_(choice),
        staging_(staging),
        shape_(shape),
        shift_(__builtin_ctz(match.nest.width)) {}

  void shape_forward() {
    const int64_t strip = strip_bytes(match_.nest.bytes(), choice_) >> shift_;
    const int64_t out_run = choice_.out_run >> shift_;
    const int64_t in_run = choice_.in_run >> shift_;
    const Group& x = grouping_.axis[kX];
    const Group& y = grouping_.axis[kY];
    Operand order = choice_.order == kInputOrder ? kIn : kOut;
    int64_t points = strip;
    switch (v_.family) {
      case Family::tile:
        take(kX, x, out_run, table_length(v_, kX));
        take(kY, y, in_run, table_length(v_, kY));
        break;
      case Family::weave:  // a strip is one run of the woven side
        points = std::min(strip, out_run);
        take(kX, x, x.size, kUnlimited);
        take(kY, y, std::min(in_run, points / x.size), kUnlimited);
        break;
      case Family::unweave:
        points = std::min(strip, in_run);
        take(kY, y, y.size, kUnlimited);
        take(kX, x, std::min(out_run, points / y.size), kUnlimited);
        break;
      case Family::block: {
        take(kX, x, x.size, kUnlimited);
        // A strip has all the rows that read its input.
        const int64_t rows = std::min<int64_t>(interleaved_rows(loops_, y.loops[0]), kTableDepth);
        take(kY, y, std::min(strip, out_run) / (x.size * rows), kUnlimited);
        if (rows > 1) order = kIn;
        break;
      }
      case Family::strided: {  // y fills in the lines of the side on which x skips more
        const Loop& loop = loops_[x.loops[0]];
        order = std::abs(loop.stride[kIn]) > std::abs(loop.stride[kOut]) ? kIn : kOut;
        const int64_t apart = std::clamp<int64_t>(std::abs(loop.stride[order]), 1, kLineBytes >> shift_);
        take(kX, x, strip / apart, kUnlimited);
        if (v_.cell[kY] > 1) {
          take(kY, y, y.size, kUnlimited);
        } else {
          take_free(kY, order, strip / most(kX));
        }
        break;
      }
      default:
        take_row(strip, kUnlimited);
        take_free(kY, is_streamed(choice_.store) ? kOut : order, std::min(out_run, strip) / most(kX));
        points = std::min(strip, in_run * most(kY));
        order = kIn;
    }
    take_free(kZ, order, std::max<int64_t>(shape_.cell[kZ], points / (most(kX) * most(kY))));
  }

  // At most one loop of a strip has different slopes, so that one call of the sum kernel finishes it. No
  // accumulator gets more than kMostTerms from a strip, so the sums can be folded between strips.
  void shape_backward() {
    const bool summed = sums_x(match_);
    const int64_t accumulators = kAccumulatorBytes / width_of(accumulator_of(match_.nest.number));
    const int64_t most_rows = summed ? accumulators / v_.cell[kX] : kMostTerms;
    const BackwardStrips strips = backward_strips(match_);
    const int64_t sharing = strips.sharing_slopes >> shift_;
    // A strided kernel reads across the lines of x or dy, and comes back to them in the rows that follow.
    const Loop& row = match_.first_loop(kX);
    const bool crosses = v_.is_strided();
    const Operand order = crosses && std::abs(row.stride[kGrad]) > std::abs(row.stride[kIn]) ? kGrad : kIn;
    take_row((crosses ? std::min<int64_t>(kStripBytes, choice_.out_run) : kStripBytes) >> shift_,
             summed ? int64_t{kMostTerms} * v_.cell[kX] : accumulators);

    const Chunks& x = shape_.axis[kX];
    const bool repeats_slopes = summed || grouping_.joined == Joined::alike;
    if (v_.family == Family::rows && !crosses && repeats_slopes && x.chunks > 1) {
      const int64_t most = std::min({(strips.stack >> shift_) / x.usual(), most_rows, x.chunks});
      shape_.stacking = {kY, static_cast<int32_t>(most)};
      return;
    }
    take_free(kY, order, (summed ? strips.across_slopes >> shift_ : sharing) / most(kX),
              std::min<int64_t>(table_length(v_, kY), most_rows), 1,
              [&](const Loop& loop) { return loop.is_summed() != summed; });
    const int64_t terms = summed ? divide_up(most(kX), v_.cell[kX]) : most(kY);
    take_free(kZ, order, sharing / (most(kX) * most(kY)), std::min<int64_t>(kTableDepth, kMostTerms / terms),
              1, std::mem_fn(&Loop::is_summed));
  }

 private:
  int64_t most(Axis axis) const { return shape_.axis[axis].most(); }

  // About `wanted` points of a group: at least a cell, and unless that is more, at most `limit`.
  void take(Axis axis, const Group& group, int64_t wanted, int64_t limit) {
    Chunks& taken = shape_.axis[axis];
    const int64_t least = shape_.cell[axis];
    wanted = std::max(least, std::min(wanted, limit - (least - 1)));
    // A row that the stage holds whole is streamed together with its neighbours.
    const bool overlaps = axis == kX && staging_.overlaps_strips;
    const int64_t most_uncut =
        std::min(limit, overlaps ? std::max<int64_t>(wanted, staging_.bytes / v_.cell[kY] >> shift_)
                                 : wanted + wanted / 2);
    for (int i = 0; i < group.count; ++i) {
      const int64_t before = taken.usual();
      if (i > 0 && before >= least && 2 * before > wanted) break;
      const int64_t extent = loops_[group.loops[i]].extent;
      const int64_t reachable = i + 1 == group.count ? group.last_steps : extent;
      shape_.taken |= uint64_t{1} << group.loops[i];
      taken.loops[taken.count++] = group.loops[i];
      taken.inner = before;
      taken.chunk = taken.last = extent;
      if (extent == reachable && before * extent <= most_uncut) continue;
      const int64_t steps = std::min(reachable, std::max(divide_up(least, before), wanted / before));
      const int64_t line = axis == kZ ? 1 : kLineBytes >> shift_;
      cut_outermost(taken, extent, steps, least, overlaps ? line : 0, {std::max(least, line), least});
      break;
    }
  }

  // The same, of the free loops that `accepts`, by increasing stride in `operand`.
  template <class Accepts>
  void take_free(Axis axis, Operand operand, int64_t wanted, int64_t limit, int most_loops, Accepts accepts) {
    Group group;
    while (group.size < std::min(wanted, limit) && group.count < most_loops) {
      int best = -1;
      for (int i = 0; i < loops_.size(); ++i) {
        if (!shape_.is_free(i) || group.has(i) || !accepts(loops_[i])) continue;
        if (best < 0 || std::abs(loops_[i].stride[operand]) < std::abs(loops_[best].stride[operand]))
          best = i;
      }
      if (best < 0 || !group.add(loops_, best)) break;
    }
    take(axis, group, wanted, limit);
  }
  void take_free(Axis axis, Operand operand, int64_t wanted) {
    if (shape_.taken + 1 == uint64_t{1} << loops_.size()) return;
    take_free(axis, operand, wanted, table_length(v_, axis), Group::kCapacity,
              [&](const Loop& loop) { return !grouping_.copies_slopes() || loop.stride[kSlope] == 0; });
  }

  // A row goes whole, up to a strip's size; joined rows up to the size of the slope's copy.
  void take_row(int64_t strip, int64_t limit) {
    if (v_.family == Family::gather) limit = std::min<int64_t>(limit, table_length(v_, kX));
    if (grouping_.copies_slopes()) limit = std::min<int64_t>(limit, kSlopeBytes / v_.slope_width());
    take(kX, grouping_.axis[kX], grouping_.copies_slopes() ? limit : strip, limit);
  }

  const Match& match_;
  const Loops& loops_;
  const Grouping& grouping_;
  const Variant& v_;
  const Choice& choice_;
  Staging staging_;
  StripShape& shape_;
  int shift_;  // from bytes to elements
};

}  // namespace

StripShape shape_strips(const Match& match, const Choice& choice, Staging staging) {
  const bool block = match.variant.family == Family::block;
  StripShape shape;
  shape.cell[kX] = block ? 1 : match.variant.cell[kX];
  shape.cell[kY] = block ? match.repeat.steps : match.variant.cell[kY];
  shape.cell[kZ] = match.repeat.rows;
  Shaper shaper(match, choice, staging, shape);
  match.nest.backward ? shaper.shape_backward() : shaper.shape_forward();
  return shape;
}

BoxSteps steps_in_strip(const Loops& loops, const StripShape& shape) {
  BoxSteps steps{};
  for (int i = 0; i < loops.size(); ++i) steps[i] = shape.is_free(i) ? 1 : loops[i].extent;
  for (const Chunks& axis : shape.axis) {
    if (axis.count > 0) steps[axis.outermost()] = axis.chunk;
  }
  return steps;
}

bool cuts_within_lines(const Match& match, const Choice& choice) {
  const Variant& v = match.variant;
  const bool woven = traits_of(v.family).is_woven(kOut);
  const Chunks run = shape_strips(match, choice).axis[woven ? kY : kX];
  const int64_t step = int64_t{v.width} * (woven ? v.cell[kX] : 1);
  return (run.usual() * step | run.inner * run.last * step) % kLineBytes != 0;
}

}  // namespace riffle::detail::cpu
