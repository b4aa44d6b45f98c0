// Cuts a nest into strips.
#include "cpu/program.h"

#include <cstdlib>
#include <functional>
#include <numeric>

#include "cpu/defaults.h"
#include "cpu/processor.h"

namespace riffle::detail::cpu {
namespace {

constexpr int64_t kStripBytes = 16 << 10;
constexpr int64_t kSliceBytes = 16 << 10;
constexpr int64_t kPartBytes = 256 << 10;
// On 16 cores of Sapphire Rapids, a training step of a face network in channels_last is 8% faster with these.
constexpr int64_t kFinePartBytes = 32 << 10;
constexpr int64_t kUnlimited = Group::kMaxReach;

// The loops that an axis takes. The outermost runs `chunk` steps at a time, and `last` in the last of
// `chunks`.
struct Cut {
  int count = 0;
  uint8_t loops[Group::kCapacity];
  int64_t inner = 1;
  int64_t chunk = 1, last = 1, chunks = 1;

  int64_t most() const { return inner * std::max(chunk, last); }
};

class Builder {
 public:
  Builder(const Nest& nest, const Grouping& grouping, Program& program)
      : nest_(nest),
        loops_(nest.loops),
        grouping_(grouping),
        p_(program),
        v_(*program.choice.variant),
        shift_(__builtin_ctz(nest.width)) {}

  void build(Placement placement) {
    // Rounding up to whole loops and cells can outgrow the stage.
    for (int smaller = 0;; ++smaller) {
      taken_ = 0;
      for (Cut& cut : cuts_) cut.count = 0, cut.inner = cut.chunk = cut.last = cut.chunks = 1;
      nest_.backward ? cut_backward(smaller) : cut_forward(smaller);
      // Whole cache lines of each input row, a few at a time.
      const int line = std::max(1, (64 >> shift_) / v_.cell[kY]) * v_.cell[kY];
      const int64_t lines = std::max<int64_t>(1, (kSliceBytes >> shift_) / (cuts_[kX].most() * line));
      p_.slice = v_.family == Family::tile ? static_cast<int32_t>(lines * line) : 0;
      const int64_t rows = p_.slice == 0 ? cuts_[kY].most() * cuts_[kZ].most() : p_.slice + v_.cell[kY];
      if ((cuts_[kX].most() * rows << shift_) <= kStageBytes) break;
    }
    p_.ragged = false;
    for (int axis = 0; axis < kAxes; ++axis) {
      const Cut& cut = cuts_[axis];
      p_.extent[axis] = static_cast<int32_t>(cut.inner * cut.chunk);
      p_.most[axis] = static_cast<int32_t>(cut.most());
    }
    if (p_.computes) {
      p_.ragged = p_.extent[kX] % v_.cell[kX] != 0 || cuts_[kX].inner * cuts_[kX].last % v_.cell[kX] != 0;
    }
    if (v_.family == Family::gather)
      p_.choice.store = kDirect, p_.choice.prefetch = kNoPrefetch;  // it has no runs
    if (v_.family == Family::block) {
      make_pattern(nest_, grouping_, v_.cell[kX], Pattern::kMaxWindows, &p_.pattern);
      p_.choice.prefetch = kNoPrefetch;
    }
    if (!p_.writes_out || (placement.in_place && p_.ragged && !p_.staged())) p_.choice.store = kStaged;
    p_.slope_copy.count = grouping_.copies_slopes ? cuts_[kX].count : 0;
    for (int i = 0; i < p_.slope_copy.count; ++i)
      p_.slope_copy.levels[i] = {loops_[i].extent, loops_[i].stride[kSlope]};
    make_levels();
    find_runs();
    for (int operand = 0; operand < p_.operands; ++operand) make_table(static_cast<Operand>(operand));
    if (nest_.backward) make_reduction(placement.fine_parts ? kFinePartBytes : kPartBytes);
  }

 private:
  bool is_free(int loop) const { return (taken_ >> loop & 1U) == 0; }
  int cell(Axis axis) const {
    if (v_.family == Family::block) return axis == kY ? grouping_.steps : 1;
    return axis == kZ ? 1 : v_.cell[axis];
  }

  // About `wanted` points of a group: at least a cell, and unless that is more, at most `limit`.
  void take(Axis axis, const Group& group, int64_t wanted, int64_t limit) {
    Cut& cut = cuts_[axis];
    const int64_t least = cell(axis);
    wanted = std::max(least, std::min(wanted, limit - least));
    for (int i = 0; i < group.count; ++i) {
      const int64_t before = cut.inner * cut.chunk;
      if (i > 0 && before >= least && 2 * before > wanted) break;
      const int64_t extent = loops_[group.loops[i]].extent;
      const int64_t reachable = i + 1 == group.count ? group.last_steps : extent;
      taken_ |= uint64_t{1} << group.loops[i];
      cut.loops[cut.count++] = group.loops[i];
      cut.inner = before;
      cut.chunk = cut.last = extent;
      if (extent == reachable && before * extent <= std::min(limit, wanted + wanted / 2)) continue;

      const int64_t fewest = divide_up(least, before);
      cut.chunk = std::min(reachable, std::max(fewest, wanted / before));
      // Whole cache lines if possible, or else whole cells.
      for (const int64_t unit : {std::max<int64_t>(least, axis == kZ ? 1 : 64 >> shift_), least}) {
        const int64_t multiple = unit / std::gcd(unit, before);
        if (cut.chunk < multiple) continue;
        if (cut.chunk < extent) cut.chunk -= cut.chunk % multiple;
        break;
      }
      cut.chunks = divide_up(extent, cut.chunk);
      if (extent - (cut.chunks - 1) * cut.chunk < fewest) --cut.chunks;
      cut.last = extent - (cut.chunks - 1) * cut.chunk;
      if (cut.chunks == 1) cut.chunk = cut.last;
      break;
    }
  }

  // The same, of the free loops that `accepts`, by increasing stride in `operand`.
  template <class Accepts>
  void take_free(Axis axis, Operand operand, int64_t wanted, int64_t limit, int most_loops, Accepts accepts) {
    Group group;
    for (uint64_t used = taken_; group.size < wanted && group.count < most_loops; used |= group.mask()) {
      int best = -1;
      for (int i = 0; i < loops_.size(); ++i) {
        if ((used >> i & 1U) != 0 || !accepts(loops_[i])) continue;
        if (best < 0 || std::abs(loops_[i].stride[operand]) < std::abs(loops_[best].stride[operand]))
          best = i;
      }
      if (best < 0 || !group.add(loops_, best)) break;
    }
    take(axis, group, wanted, limit);
  }
  void take_free(Axis axis, Operand operand, int64_t wanted) {
    if (taken_ + 1 == uint64_t{1} << loops_.size()) return;
    take_free(axis, operand, std::min<int64_t>(wanted, kTableLength), kTableLength, Group::kCapacity,
              [&](const Loop& loop) { return !grouping_.copies_slopes || loop.stride[kSlope] == 0; });
  }

  // A row goes whole, up to a strip's size; joined rows up to the size of the slope's copy.
  void take_row(int64_t strip, int64_t limit) {
    if (v_.family == Family::gather) limit = std::min<int64_t>(limit, kTableLength);
    if (grouping_.copies_slopes) limit = std::min<int64_t>(limit, (kSlopeBytes >> shift_) - grouping_.period);
    take(kX, grouping_.axis[kX], grouping_.copies_slopes ? limit : strip, limit);
  }

  // The runs of the output that read the same stretch of the input as a block's y does. A strip has them all.
  int64_t interleaved_rows() const {
    const int y = grouping_.axis[kY].loops[0];
    int64_t rows = 1;
    for (int i = y + 1; i < loops_.size(); ++i) {
      if (std::abs(loops_[i].stride[kIn]) < std::abs(loops_[y].stride[kIn])) rows *= loops_[i].extent;
    }
    return rows;
  }

  void cut_forward(int smaller) {
    const int64_t strip = kStripBytes >> shift_ >> smaller;
    const int64_t out_run = p_.choice.out_run >> shift_ >> smaller;
    const int64_t in_run = p_.choice.in_run >> shift_ >> smaller;
    const Group& x = grouping_.axis[kX];
    const Group& y = grouping_.axis[kY];
    Operand order = p_.choice.order == kInputOrder ? kIn : kOut;
    // A weave's strip is one run of its woven side.
    int64_t z = v_.family == Family::weave     ? std::min(strip, out_run)
                : v_.family == Family::unweave ? std::min(strip, in_run)
                                               : strip;
    switch (v_.family) {
      case Family::tile:
        take(kX, x, out_run, kTableLength);
        take(kY, y, in_run, kTableLength);
        break;
      case Family::weave:
        take(kX, x, x.size, kTableLength);
        take(kY, y, std::min(in_run, z / x.size), kUnlimited);
        break;
      case Family::unweave:
        take(kY, y, y.size, kTableLength);
        take(kX, x, std::min(out_run, z / y.size), kUnlimited);
        break;
      case Family::block: {
        take(kX, x, x.size, kUnlimited);
        const int64_t rows = interleaved_rows();
        take(kY, y, std::min(strip, out_run) / (x.size * rows), kUnlimited);
        if (rows > 1) order = kIn;
        break;
      }
      default:
        take_row(strip, kUnlimited);
        take_free(kY, kOut, std::min(out_run, strip) / cuts_[kX].most());
        z = std::min(strip, in_run * cuts_[kY].most());
        order = kIn;
    }
    take_free(kZ, order, z / (cuts_[kX].most() * cuts_[kY].most()));
  }

  // At most one loop of a strip has different slopes, so that one call of the sum kernel finishes it.
  void cut_backward(int smaller) {
    const int64_t strip = kStripBytes >> shift_ >> smaller;
    const int64_t accumulators = kSumBytes / width_of(accumulator_of(nest_.number));
    const bool summed = loops_[0].is_summed();
    take_row(strip, summed ? kUnlimited : accumulators - grouping_.period);
    const int64_t limit = std::min<int64_t>(kTableLength, summed ? accumulators / v_.cell[kX] : kUnlimited);
    take_free(kY, kIn, strip / cuts_[kX].most(), limit, 1,
              [&](const Loop& loop) { return loop.is_summed() != summed; });
    take_free(kZ, kIn, strip / (cuts_[kX].most() * cuts_[kY].most()), kTableLength, 1,
              std::mem_fn(&Loop::is_summed));
  }

  void make_levels() {
    p_.level_count = 0;
    p_.strips = 1;
    const auto add = [&](const Loop& loop, int64_t count, int64_t chunk, int axis, int64_t last_extent) {
      Level& level = p_.levels[p_.level_count++];
      level = {count, {}, axis, static_cast<int32_t>(last_extent)};
      for (int operand = 0; operand < kOperands; ++operand)
        level.step[operand] = loop.stride[operand] * chunk * nest_.width;
      p_.strips *= count;
    };
    for (int axis = 0; axis < kAxes; ++axis) {
      const Cut& cut = cuts_[axis];
      if (cut.chunks > 1)
        add(loops_[cut.loops[cut.count - 1]], cut.chunks, cut.chunk, axis, cut.inner * cut.last);
    }
    for (int i = 0; i < loops_.size(); ++i) {
      if (is_free(i)) add(loops_[i], loops_[i].extent, 1, -1, 0);
    }
    const Operand order = p_.choice.order == kInputOrder ? kIn : kOut;
    const auto rank = [&](const Level& level) {
      const bool new_slopes = level.step[kSums] != 0 || (grouping_.copies_slopes && level.step[kSlope] != 0);
      return std::pair(new_slopes, std::abs(level.step[order]));
    };
    std::sort(p_.levels, p_.levels + p_.level_count,
              [&](const Level& a, const Level& b) { return rank(a) < rank(b); });
  }

  Runs runs_of(Operand operand, Axis inner, Axis middle, Axis outer) const {
    Runs runs{inner, middle, outer, cuts_[inner].chunks == 1};
    int64_t size = p_.extent[inner];
    for (int i = 0; i < cuts_[middle].count; ++i) {
      const Loop& loop = loops_[cuts_[middle].loops[i]];
      runs.joined = runs.joined && loop.stride[operand] == size;
      size *= loop.extent;
    }
    return runs;
  }

  void find_runs() {
    if (!p_.staged() && p_.choice.prefetch == kNoPrefetch) return;
    p_.out_runs = runs_of(kOut, kX, kY, kZ);
    p_.in_runs = v_.family != Family::rows ? runs_of(kIn, kY, kX, kZ) : runs_of(kIn, kX, kY, kZ);
    if (v_.family == Family::rows && (!p_.in_runs.joined || cuts_[kY].count == 0))
      p_.in_runs = runs_of(kIn, kX, kZ, kY);
  }

  // Along these axes the kernel computes its offsets, and may run past the table's length.
  bool is_linear(int axis) const {
    if (v_.family == Family::block) return axis != kZ;
    return v_.family == Family::weave
               ? axis == kY
               : axis == kX && (v_.family == Family::rows || v_.family == Family::unweave);
  }

  void fill(Operand operand, int axis, int32_t* offsets) const {
    const Cut& cut = cuts_[axis];
    offsets[0] = 0;
    int size = 1;
    for (int i = 0; i < cut.count && !is_linear(axis); ++i) {
      const Loop& loop = loops_[cut.loops[i]];
      const int end = i + 1 == cut.count ? p_.most[axis] : size * static_cast<int>(loop.extent);
      for (int at = size; at < end; ++at)
        offsets[at] = offsets[at - size] + static_cast<int32_t>(loop.stride[operand]);
      size = end;
    }
  }

  // Points the kernel's operand at scratch memory with these strides.
  void use_scratch(Operand operand, const int32_t (&strides)[kAxes]) {
    p_.base[operand] = 0;
    p_.span[operand] = 1;
    for (int axis = 0; axis < kAxes; ++axis) {
      for (int i = 0; i < p_.most[axis] && !is_linear(axis); ++i)
        p_.table[operand][axis][i] = i * strides[axis];
      p_.span[operand] += (p_.most[axis] - 1) * strides[axis];
    }
  }

  void make_table(Operand operand) {
    p_.origin[operand] = nest_.base[operand] * nest_.width;
    if (operand == kSums) return;
    if (operand == kSlope && grouping_.copies_slopes) return use_scratch(kSlope, {1, 0, 0});
    const bool staged = operand == kOut && p_.staged();
    int64_t low = 0;
    int64_t high = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      fill(operand, axis, staged ? p_.out_table[axis] : p_.table[operand][axis]);
      const Cut& cut = cuts_[axis];
      for (int i = 0; i < cut.count; ++i) {
        const Loop& loop = loops_[cut.loops[i]];
        const int64_t reach =
            ((i + 1 == cut.count ? std::max(cut.chunk, cut.last) : loop.extent) - 1) * loop.stride[operand];
        (reach < 0 ? low : high) += reach;
      }
    }
    p_.base[operand] = static_cast<int32_t>(-low);
    p_.span[operand] = static_cast<int32_t>(high - low + 1);
    if (staged) use_scratch(kOut, {1, p_.most[kX], p_.most[kX] * p_.most[kY]});
    if (staged) p_.span[kOut] = std::min(p_.span[kOut], kStageBytes >> shift_);
  }

  void make_reduction(int64_t part_bytes) {
    Reduction& r = p_.reduction;
    const bool summed = loops_[0].is_summed();
    const Cut& kept = cuts_[summed ? kY : kX];
    if (kept.count > 0) r.out_step = static_cast<int32_t>(loops_[kept.loops[0]].stride[kSums]);
    if (grouping_.period != 0) {
      r.slopes = r.term_step = grouping_.period;
      r.terms = p_.most[kX] / grouping_.period;
    } else {
      r.axis = summed ? kY : kX;
      r.slopes = p_.most[r.axis];
      if (summed) r.slope_step = r.terms = v_.cell[kX];
    }
    use_scratch(kSums, {summed ? 0 : 1, summed ? r.slope_step : 0, 0});
    p_.span[kSums] = r.slopes * r.terms;
    for (int i = 0; i < p_.level_count; ++i)
      (p_.levels[i].step[kSums] == 0 ? r.tile_strips : r.tiles) *= p_.levels[i].count;
    const int64_t part = std::max<int64_t>(part_bytes, int64_t{256} * r.slopes);
    r.parts = std::clamp<int64_t>(p_.bytes / r.tiles / part, 1, r.tile_strips);
  }

  const Nest& nest_;
  const Loops& loops_;
  const Grouping& grouping_;
  Program& p_;
  const Variant& v_;
  int shift_;
  Cut cuts_[kAxes];
  uint64_t taken_ = 0;
};

}  // namespace

size_t Program::workspace_size() const {
  const Reduction& r = reduction;
  return r.finish == nullptr || r.parts == 1 ? 0 : r.tiles * r.parts * r.slopes * r.partial->width;
}

Status make_program(const Nest& nest, const Choice& choice, Placement placement, Program& p) {
  const Forms forms(nest);
  p.choice = choice;
  if (choice.variant == nullptr) {
    p.choice.variant = best_variant(forms, nest.bytes()).variant;
    if (p.choice.variant == nullptr) return no_kernel(nest);
  } else {
    bool serves = false;
    forms.for_each_variant(
        [&](const Variant& v) { serves = serves || (&v == choice.variant && forms.cost(v) != 0); });
    if (!serves || !processor().runs(*choice.variant)) return cannot_serve(*choice.variant);
  }
  complete(forms, placement, p.choice);

  const Grouping& grouping = forms.grouping(*p.choice.variant);
  p.operands = nest.operand_count();
  p.bytes = nest.bytes();
  p.computes = nest.number != Number::bits;
  p.empty = nest.empty;
  p.writes_out = nest.writes_out;
  p.reduction = {};
  if (nest.writes_sums) {
    const auto sum = [](Number number) {
      return variants_for(false, Algorithm::sum, number, width_of(number)).first;
    };
    p.reduction.finish = sum(nest.number);
    p.reduction.partial = sum(accumulator_of(nest.number));
  }
  Builder(forms.nest(*p.choice.variant), grouping, p).build(placement);
  return {};
}

}  // namespace riffle::detail::cpu
