#include "cpu/slope_copy.h"

#include <cstring>

namespace riffle::detail::cpu {
namespace {

// Exact, as long as subnormal numbers are not flushed.
uint32_t f32_of(uint16_t half) {
  constexpr uint32_t kExponent = 0x7c00;
  uint32_t bits = (half & 0x7fffU) << 13;
  float size = 0;
  std::memcpy(&size, &bits, sizeof size);
  size *= 0x1p112F;  // from f16's bias of the exponent to f32's
  std::memcpy(&bits, &size, sizeof size);
  return bits | (half & 0x8000U) << 16 | ((half & kExponent) == kExponent ? 0x7f800000U : 0U);
}

// The bits of a slope, which is widened if the two types differ.
template <class From, class To>
To read(const char* from) {
  From slope = 0;
  std::memcpy(&slope, from, sizeof slope);
  if constexpr (sizeof(To) > sizeof(From)) return f32_of(slope);
  return slope;
}

// `level` takes `steps` of `inner` slopes each.
template <class From, class To = From>
void spell_out(const SlopeCopy::Level* level, int64_t steps, int64_t inner, char* to, const char* from) {
  constexpr int64_t kWidth = sizeof(To);
  const int64_t stride = level->stride * int64_t{sizeof(From)};
  if (inner == 1 && stride == 0) {
    const To slope = read<From, To>(from);  // apart from `to`, so that the loop is vectorised
    for (int64_t i = 0; i < steps; ++i) std::memcpy(to + i * kWidth, &slope, kWidth);
    return;
  }
  if (inner == 1) {
    for (int64_t i = 0; i < steps; ++i) {
      const To slope = read<From, To>(from + i * stride);
      std::memcpy(to + i * kWidth, &slope, kWidth);
    }
    return;
  }
  const SlopeCopy::Level* below = level - 1;
  const int64_t bytes = inner * kWidth;
  for (int64_t i = 0; i < (stride == 0 ? 1 : steps); ++i)
    spell_out<From, To>(below, below->steps, inner / below->steps, to + i * bytes, from + i * stride);
  for (int64_t done = bytes; stride == 0 && done < steps * bytes; done *= 2)
    std::memcpy(to + done, to, std::min(done, steps * bytes - done));
}

}  // namespace

void SlopeCopy::fill(char* to, const char* first, int64_t size, const Variant& kernel) const {
  int64_t inner = 1;
  for (int i = 0; i + 1 < count; ++i) inner *= levels[i].steps;
  const auto spell = kernel.wide_slopes  ? spell_out<uint16_t, uint32_t>
                     : kernel.width == 2 ? spell_out<uint16_t>
                     : kernel.width == 4 ? spell_out<uint32_t>
                                         : spell_out<uint64_t>;
  spell(levels + count - 1, size / inner, inner, to, first);
}

}  // namespace riffle::detail::cpu
