// The block family's plan. A few steps of y fill a short run of the output, and every other such run is the
// same permutation of its input. So each of its vectors is worked out once, as byte shuffles of windows
// of the input.
#pragma once

#include "cpu/grouping.h"

namespace riffle::detail::cpu {

struct Pattern {
  static constexpr int kMaxBytes = 512;
  static constexpr int kMaxWindows = 256;
  static constexpr int kMaskBytes = 8 << 10;
  static constexpr int kMinVector = 16, kMaxVector = 64;
  static constexpr uint8_t kZero = 0x80;  // in a mask, for both pshufb and tbl

  // AVX2 shuffles within halves.
  static constexpr int window_of(int vector) { return vector == 32 ? 16 : vector; }

  struct Vector {
    int32_t offset;  // in the output
    int32_t windows;
  };

  int32_t steps, in_step, out_step;  // of y
  int32_t vector_count;
  Vector vectors[kMaxBytes / kMinVector];
  int32_t windows[kMaxWindows];                   // their offsets in the input, vector after vector
  alignas(kMaxVector) uint8_t masks[kMaskBytes];  // a vector's size for each window
};

// `nest` counts in bytes. x becomes the output's innermost loops, and y the one that continues them.
void group_block(const Nest& nest, Grouping& grouping);

// The vectors and windows of one run, or no vectors if that takes more than `most_windows`. With `pattern`,
// also writes it.
struct PatternSize {
  int vectors = 0, windows = 0;
};
PatternSize make_pattern(const Nest& nest, const Grouping& grouping, int vector, int most_windows,
                         Pattern* pattern);

}  // namespace riffle::detail::cpu
