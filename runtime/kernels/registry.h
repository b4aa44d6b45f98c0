// The kernels of this build. The generator writes their table from the lists in schedules/.
#pragma once

#include <string_view>

#include "kernels/variant.h"

namespace riffle::detail {

struct VariantRange {
  const Variant* first = nullptr;
  const Variant* last = nullptr;

  const Variant* begin() const { return first; }
  const Variant* end() const { return last; }
};

// The CPU's and then the GPUs', each sorted by algorithm, number and width, and then as declared.
VariantRange all_variants();
VariantRange variants_for(bool gpu, Algorithm algorithm, Number number, int width);

// Null if this build lacks it.
const Variant* find_variant(std::string_view name);

}  // namespace riffle::detail
