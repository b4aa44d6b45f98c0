// How a GPU thread turns an index into offsets with no division. kernels/variant.h has the formulas.
#pragma once

#include "kernels/variant.h"

namespace riffle::detail::gpu {

// For every dividend below 2^31, the quotient is `(dividend * magic) >> (31 + shift)`.
struct Divisor {
  explicit Divisor(int64_t divisor)
      : shift(divisor == 1 ? 0 : 64 - __builtin_clzll(divisor - 1)),
        magic(static_cast<uint32_t>(((uint64_t{1} << (31 + shift)) + divisor - 1) / divisor)) {}

  uint32_t shift, magic;
};

// For a dividend below 2^16 and a divisor from 2 to 2^16, the quotient is `(dividend * magic) >> 32`.
inline uint32_t small_magic(int64_t divisor) {
  return static_cast<uint32_t>(divide_up(int64_t{1} << 32, divisor));
}

// What a step of `loop` adds to the offset, beyond what all steps of the loop inside it do.
inline int32_t coefficient_of(const Loop& loop, const Loop& inner, int operand) {
  return static_cast<int32_t>(loop.stride[operand] - inner.extent * inner.stride[operand]);
}

// Writes one level for each loop. The levels after them, being zero, add nothing.
inline void encode_levels(const Loops& loops, bool is_small, int32_t* levels) {
  Loop inner{1, {}};
  int64_t points = 1;
  for (const Loop& loop : loops) {
    if (loop.extent == 1 && &loop != &loops.back()) continue;  // neither formula divides by 1
    if (points > 1) {
      const Divisor divisor(inner.extent);
      levels[kMagic] = static_cast<int32_t>(is_small ? small_magic(points) : divisor.magic);
      levels[kShift] = static_cast<int32_t>(divisor.shift - 1);
    }
    for (int operand = 0; operand < kOperands; ++operand)
      levels[kFirstCoefficient + operand] = coefficient_of(loop, inner, operand);
    levels += kLevelScalars;
    points *= loop.extent;
    inner = loop;
  }
}

}  // namespace riffle::detail::gpu
