// Which kernels can serve a nest, and which loops are then their x and y. Speed is not judged here.
#pragma once

#include <optional>

#include "cpu/block/pattern.h"
#include "cpu/group.h"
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
  int step = 1;  // rows: as in Variant

  bool copies_slopes() const { return joined != Joined::no; }
};

// A kernel that can serve. It points into the Forms that made it.
struct Match {
  const Variant& variant;
  const Nest& nest;  // counted in the kernel's elements
  const Grouping& grouping;
  Repeat repeat;  // block
  PatternSize pattern;

  int64_t size(Axis axis) const { return grouping.axis[axis].size; }
};

// A simplified nest in the two widths that kernels take it in, and how each family sees it.
class Forms {
 public:
  explicit Forms(const Nest& nest);

  // Calls visit(variant) for each variant of the right algorithm and element.
  template <class Visit>
  void for_each_variant(Visit visit) const {
    const Algorithm algorithm = elements_.backward ? Algorithm::backward : Algorithm::move;
    for (const Variant& v : variants_for(false, algorithm, elements_.number, elements_.width)) visit(v);
    if (elements_.number != Number::bits || elements_.width == 1) return;
    if (!grouping(Family::rows).valid && !grouping(Family::block).valid) return;
    for (const Variant& v : variants_for(false, algorithm, Number::bits, 1)) {
      if (counts_bytes(v)) visit(v);
    }
  }

  // Of a variant that for_each_variant visits. Working a pattern out takes time, so the caller can limit
  // its windows for each byte of the output.
  std::optional<Match> match(const Variant& variant, float most_windows = Pattern::kMaxWindows) const;

  const Nest& elements() const { return elements_; }
  const Grouping& grouping(Family family) const { return groupings_[static_cast<int>(family)]; }
  const Grouping& grouping(const Variant& v) const { return is_stepped(v) ? stepped_ : grouping(v.family); }

 private:
  static bool is_stepped(const Variant& v) { return v.number == Number::bits && v.step != 1; }
  static bool counts_bytes(const Variant& v) {
    return v.number == Number::bits && !is_stepped(v) &&
           (v.family == Family::rows || v.family == Family::block);
  }
  Grouping& of(Family family) { return groupings_[static_cast<int>(family)]; }
  void group_bytes(const Nest& nest);

  Nest elements_, bytes_;
  Grouping groupings_[kFamilyCount];
  Grouping stepped_;  // rows of elements whose input is not contiguous
};

}  // namespace riffle::detail::cpu
