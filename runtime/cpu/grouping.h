// Which loops can make up a kernel's x and y, and which kernel suits them best.
#pragma once

#include <iterator>

#include "planning/registry.h"

namespace riffle::detail::cpu {

inline constexpr int kSlopeBytes = 8 << 10;  // the most in a SlopeCopy

// Loops that one axis may run over, innermost first. Only the outermost may be taken in part.
struct Group {
  // So that a kernel's offsets, over its three axes, fit 32 bits.
  static constexpr int64_t kMaxReach = int64_t{1} << 29;
  static constexpr int kCapacity = 10;

  // False if the group is closed.
  bool add(const Loops& all, int loop);
  uint64_t mask() const;

  int count = 0;
  uint8_t loops[kCapacity];
  int64_t size = 1;        // the points that are within reach
  int64_t last_steps = 1;  // and the outermost loop's share of them
  int64_t reach = 0;
};

// A nest as one family sees it.
struct Grouping {
  bool valid = false;
  Group axis[2];
  Slope slope = Slope::none;
  bool copies_slopes = false;  // rows: the kernel reads a SlopeCopy
  int period = 0;              // backward with such a copy: it repeats after this many
  int steps = 0;               // block: of y, in one run
};

// A simplified nest in the two widths that kernels take it in, and how each family sees it.
class Forms {
 public:
  static constexpr float kNoLimit = 1e3;

  explicit Forms(const Nest& nest);

  // The time that the variant would take, in arbitrary units; 0 if it cannot serve. It may also give 0 in
  // place of more than `limit`.
  float cost(const Variant& variant, float limit = kNoLimit) const;

  const Nest& elements() const { return elements_; }
  const Nest& nest(const Variant& variant) const { return counts_bytes(variant) ? bytes_ : elements_; }
  const Grouping& grouping(Family family) const { return groupings_[static_cast<int>(family)]; }
  const Grouping& grouping(const Variant& variant) const { return grouping(variant.family); }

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

 private:
  static bool counts_bytes(const Variant& v) {
    return v.number == Number::bits && (v.family == Family::rows || v.family == Family::block);
  }
  float block_cost(const Variant& variant, float limit) const;

  Nest elements_, bytes_;
  Grouping groupings_[std::size(kFamilyNames)];
};

}  // namespace riffle::detail::cpu
