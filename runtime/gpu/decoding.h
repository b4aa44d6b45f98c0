// How a GPU thread turns an index into offsets with no division. kernels/variant.h has the formula.
#pragma once

#include "kernels/variant.h"

namespace riffle::detail::gpu {

// Exact for every dividend below 2^31.
struct Divisor {
  explicit Divisor(int64_t divisor)
      : shift(divisor == 1 ? 0 : 64 - __builtin_clzll(divisor - 1)),
        magic(static_cast<uint32_t>(((uint64_t{1} << (31 + shift)) + divisor - 1) / divisor)) {}

  uint32_t shift, magic;
};

// Writes one level for each loop. The levels after them, being zero, add nothing.
inline void encode_levels(const Loops& loops, int32_t* levels) {
  for (int i = 0; i < loops.size(); ++i, levels += kLevelScalars) {
    const Loop inner = i == 0 ? Loop{1, {}} : loops[i - 1];
    const Divisor divisor(inner.extent);
    levels[kMagic] = static_cast<int32_t>(divisor.magic);
    levels[kShift] = static_cast<int32_t>(divisor.shift);
    for (int operand = 0; operand < kOperands; ++operand) {
      levels[kFirstCoefficient + operand] =
          static_cast<int32_t>(loops[i].stride[operand] - inner.extent * inner.stride[operand]);
    }
  }
}

}  // namespace riffle::detail::gpu
