// Which kernels can serve a nest, and which loops are then their x and y. Speed is not judged here.
#pragma once

#include <optional>

#include "cpu/block/pattern.h"
#include "cpu/group.h"
#include "cpu/limits.h"
#include "kernels/registry.h"

namespace riffle::detail::cpu {

// Rows of PReLU that are short, or whose slopes are out of order, are joined into a long one. The kernel then
// reads a SlopeCopy.
enum class Joined : uint8_t {
  no,
  alike,   // every row has the same slopes
  planes,  // backward: each row has one slope, and the next row the next
  any,     // forward
};

// A nest as one family sees it.
struct Grouping {
  bool valid = false;
  Group axis[2];
  Slope slope = Slope::none;
  Joined joined = Joined::no;
  int64_t uses_of_copy = 0;  // of each slope, if the rows are joined
  int step = 1;              // as in Variant
  bool whole_pixels = false;
  int conflict[2] = {};  // a tile's conflict_stride, by kIn and kOut

  bool copies_slopes() const { return joined != Joined::no; }

  // Inline, because a one-shot call asks this of every kernel.
  bool suits(const Variant& v) const {
    const int64_t x = axis[kX].size;
    if (x < v.cell[kX] || axis[kY].size < v.cell[kY]) return false;
    const Axis ways = traits_of(v.family).ways;
    if (ways != kNoAxis && axis[ways].size != v.cell[ways]) return false;
    if ((v.slope != slope && v.slope != Slope::any) || v.whole_pixels != whole_pixels) return false;
    if ((v.step != step && v.step != kAnyStep) || (v.wide_slopes && !copies_slopes())) return false;
    if (v.cells != 0 && (x > int64_t{v.cells} * v.cell[kX] || x < int64_t{v.cells - 1} * v.cell[kX]))
      return false;
    // A strip's axis may take a cell, a loop's remainder and another cell.
    if (v.family == Family::tile && 3 * std::max(v.cell[kX], v.cell[kY]) > table_length(v, kX)) return false;
    return v.family != Family::rows || v.number == Number::bits || fits_stage(v);  // which it needs in place
  }
};

// A kernel that can serve. It points into the Forms that made it.
struct Match {
  const Variant& variant;
  const Nest& nest;  // counted in the kernel's elements
  const Grouping& grouping;
  Repeat repeat;  // block
  PatternSize pattern;

  int64_t size(Axis axis) const { return grouping.axis[axis].size; }
  const Loop& first_loop(Axis axis) const { return nest.loops[grouping.axis[axis].loops[0]]; }
  bool can_be_staged() const { return !pattern.has_gaps && fits_stage(variant); }
  // Whether a row is the same run of bytes in both tensors.
  bool can_be_copied() const {
    return variant.family == Family::rows && nest.only_moves() && variant.step == 1;
  }
  // Whether each of the output's runs starts on a cache line, if the first does.
  bool starts_runs_on_lines() const;
  // Whether the kernel has non-temporal stores, and the output's runs are whole cache lines.
  bool can_stream_cells() const;
};

// A simplified nest in the two widths that kernels take it in, and how each family sees it.
class Forms {
 public:
  explicit Forms(const Nest& nest);

  // Calls visit(variant) for each variant of the right algorithm and element.
  template <class Visit>
  void for_each_variant(Visit visit) const {
    const Algorithm algorithm = elements_.backward ? Algorithm::backward : Algorithm::move;
    for (const Variant& v : variants_for(false, algorithm, elements_.number, elements_.width)) {
      if (v.other_ways == elements_.other_ways) visit(v);
    }
    if (elements_.number != Number::bits || elements_.width == 1) return;
    if (!grouping(Family::rows).valid && !grouping(Family::block).valid) return;
    for (const Variant& v : variants_for(false, algorithm, Number::bits, 1)) {
      if (counts_bytes(v)) visit(v);
    }
  }

  // Of a variant that for_each_variant visits. Working a pattern out takes time, so the caller can limit
  // its windows for each byte of the output.
  std::optional<Match> match(const Variant& variant, float most_windows = Shuffles::kMaxWindows) const {
    const Grouping& g = grouping(variant);
    if (g.valid && variant.family == Family::block)
      return variant.down ? match_block_down(variant) : match_block(variant, most_windows);
    if (!g.valid || !g.suits(variant)) return std::nullopt;
    return Match{variant, counts_bytes(variant) ? bytes_ : elements_, g, {}, {}};
  }

  const Nest& elements() const { return elements_; }
  const Grouping& grouping(Family family) const { return groupings_[static_cast<int>(family)]; }
  const Grouping& grouping(const Variant& v) const {
    if (!is_stepped(v)) return grouping(v.family);
    return v.family == Family::tile ? stepped_tile_ : stepped_;
  }

 private:
  static bool is_stepped(const Variant& v) {
    return v.number == Number::bits ? v.step != 1 : v.step == kAnyStep;
  }
  static bool counts_bytes(const Variant& v) {
    return v.number == Number::bits && !is_stepped(v) &&
           (v.family == Family::rows || v.family == Family::block);
  }
  Grouping& of(Family family) { return groupings_[static_cast<int>(family)]; }
  void group_bytes(const Nest& nest);
  std::optional<Match> match_block(const Variant& variant, float most_windows) const;
  std::optional<Match> match_block_down(const Variant& variant) const;

  Nest elements_, bytes_;
  Grouping groupings_[kFamilyCount];
  Grouping stepped_;             // rows of elements whose input is not contiguous
  Grouping stepped_tile_;        // of pixels, or of an input with no contiguous loop
  mutable Grouping block_down_;  // its search takes time, and so waits until such a kernel is matched
};

}  // namespace riffle::detail::cpu
