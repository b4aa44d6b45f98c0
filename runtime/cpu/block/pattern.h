// The block family's plan. A few steps of y fill a short run of the output, and every other such run is the
// same permutation of its input. So each of its vectors is worked out once, as byte shuffles of windows
// of the input.
#pragma once

#include "cpu/group.h"

namespace riffle::detail::cpu {

// What a pattern covers: the first `loops` loops of a nest, and `steps` steps of the next, which is y.
struct Repeat {
  int loops = 0, steps = 0;
};

struct Pattern {
  static constexpr int kMaxBytes = 512;
  static constexpr int kMaxWindows = 192;
  static constexpr int kMaxWideWindows = 8;  // of each vector of the widest size, which all have as many
  static constexpr int kMaskBytes = 4 << 10;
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

// `nest` counts in bytes. x becomes the output's innermost loops, and y the next. False if no pattern
// repeats.
bool group_block(const Nest& nest, Group& x, Group& y);

struct PatternSize {
  int vectors = 0, windows = 0;
  bool has_gaps = false;  // a byte that no window gives is then not the output's, and stays as it is
};
// No vectors if a run takes more than `most_windows`, or has gaps that vectors of this size cannot keep. With
// `pattern`, also writes it.
PatternSize make_pattern(const Nest& nest, Repeat repeat, int vector, int most_windows, Pattern* pattern);

}  // namespace riffle::detail::cpu
