#include "kernels/registry.h"

#include <algorithm>
#include <array>

namespace riffle::detail {
namespace {

constexpr int kKinds = 4 * 5 * 4;  // algorithms, numbers, widths

int kind_of(Algorithm algorithm, Number number, int width) {
  return (static_cast<int>(algorithm) * 5 + static_cast<int>(number)) * 4 + __builtin_ctz(width);
}

}  // namespace

VariantRange variants_for(bool gpu, Algorithm algorithm, Number number, int width) {
  static const auto ranges = [] {
    std::array<std::array<VariantRange, kKinds>, 2> all{};
    for (const Variant& v : all_variants()) {
      VariantRange& range = all[is_gpu(v.target) ? 1 : 0][kind_of(v.algorithm, v.number, v.width)];
      range = {range.first == nullptr ? &v : range.first, &v + 1};
    }
    return all;
  }();
  return ranges[gpu ? 1 : 0][kind_of(algorithm, number, width)];
}

const Variant* find_variant(std::string_view name) {
  const VariantRange all = all_variants();
  const Variant* found =
      std::find_if(all.begin(), all.end(), [&](const Variant& v) { return v.name == name; });
  return found == all.end() ? nullptr : found;
}

}  // namespace riffle::detail
