// Which loops can make up a kernel's x and y, and which kernel suits them best.
#pragma once

#include "planning/registry.h"

namespace riffle::detail::cpu {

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
  int period = 0;  // rows: x is many short rows, and reads a copy of the slope that repeats after this many
};

// A simplified nest in the two widths that kernels take it in, and how each family sees it.
class Forms {
 public:
  explicit Forms(const Nest& nest);

  // The time that the variant would take, in arbitrary units; 0 if it cannot serve.
  float cost(const Variant& variant) const;

  const Nest& nest(const Variant& variant) const {
    return variant.family == Family::rows && variant.number == Number::bits ? bytes_ : elements_;
  }
  const Grouping& grouping(const Variant& variant) const {
    return groupings_[static_cast<int>(variant.family)];
  }

  // Calls visit(variant) for each variant of the right algorithm and element.
  template <class Visit>
  void for_each_variant(Visit visit) const {
    const Algorithm algorithm = elements_.backward ? Algorithm::backward : Algorithm::move;
    for (const Variant& v : variants_for(false, algorithm, elements_.number, elements_.width)) visit(v);
    if (elements_.number != Number::bits || elements_.width == 1 || !groupings_[0].valid) return;
    for (const Variant& v : variants_for(false, algorithm, Number::bits, 1)) {
      if (v.family == Family::rows) visit(v);
    }
  }

 private:
  Nest elements_, bytes_;
  Grouping groupings_[5];
};

}  // namespace riffle::detail::cpu
