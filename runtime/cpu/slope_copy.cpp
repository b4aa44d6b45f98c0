#include "cpu/slope_copy.h"

#include <cstring>

namespace riffle::detail::cpu {
namespace {

// `level` takes `steps` of `inner` slopes each.
template <int kWidth>
void spell_out(const SlopeCopy::Level* level, int64_t steps, int64_t inner, char* to, const char* from) {
  const int64_t stride = level->stride * kWidth;
  if (inner == 1 && stride == 0) {
    char slope[kWidth];  // apart from `to`, so that the loop is vectorised
    std::memcpy(slope, from, kWidth);
    for (int64_t i = 0; i < steps; ++i) std::memcpy(to + i * kWidth, slope, kWidth);
    return;
  }
  if (inner == 1) {
    for (int64_t i = 0; i < steps; ++i) std::memcpy(to + i * kWidth, from + i * stride, kWidth);
    return;
  }
  const SlopeCopy::Level* below = level - 1;
  const int64_t bytes = inner * kWidth;
  for (int64_t i = 0; i < (stride == 0 ? 1 : steps); ++i)
    spell_out<kWidth>(below, below->steps, inner / below->steps, to + i * bytes, from + i * stride);
  for (int64_t done = bytes; stride == 0 && done < steps * bytes; done *= 2)
    std::memcpy(to + done, to, std::min(done, steps * bytes - done));
}

}  // namespace

void SlopeCopy::fill(char* to, const char* first, int64_t size, int width) const {
  int64_t inner = 1;
  for (int i = 0; i + 1 < count; ++i) inner *= levels[i].steps;
  const auto spell = width == 2 ? spell_out<2> : width == 4 ? spell_out<4> : spell_out<8>;
  spell(levels + count - 1, size / inner, inner, to, first);
}

}  // namespace riffle::detail::cpu
