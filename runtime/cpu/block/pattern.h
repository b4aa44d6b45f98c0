// The block family's plan. A few steps of y fill a short run of the output, and every other such run is the
// same permutation of its input. So each of its vectors is worked out once, as byte shuffles of windows
// of the input.
//
// A block that goes *down* finishes its windows: it loads them once, for all the vectors of a run, and of the
// other rows of the output that they hold. An NHWC pixel shuffle by 4 to 3 channels of f32 has 192 bytes in a
// pixel. Those are 3 windows, which give 48 bytes to each of 4 rows.
#pragma once

#include "cpu/group.h"

namespace riffle::detail::cpu {

// What a pattern covers: the first `loops` loops of a nest, and `steps` steps of the next, which is y.
// Going down, it also covers all of y's interleaved rows, which are the first points of z.
struct Repeat {
  int loops = 0, steps = 0, rows = 1;
  bool down = false;
};

// For AVX2 and NEON, whose shuffles reach 16 bytes.
struct Shuffles {
  static constexpr int kWindow = 16;
  static constexpr int kMaxVectors = 32, kMaxWindows = 192;
  static constexpr int kMaskBytes = 4 << 10;
  static constexpr uint8_t kZero = 0x80;  // in a mask, for both pshufb and tbl

  struct Vector {
    int32_t offset;  // in the output
    int32_t windows;
  };

  Vector vectors[kMaxVectors];
  int32_t windows[kMaxWindows];           // their offsets in the input, vector after vector
  alignas(32) uint8_t masks[kMaskBytes];  // a vector's size for each window
};

// For AVX-512 VBMI, whose permutes reach a pair of windows. They also store under a mask, and so can leave
// gaps.
struct Permutes {
  static constexpr int kVector = 64;  // and the size of a window
  static constexpr int kMaxVectors = 8, kMaxWindows = 8;
  static constexpr int kWindowsInPass = 20;  // the vectors of a run with more take several passes

  // With far more of either, most of their lanes would be idle. An input with gaps has no choice.
  static constexpr bool can_share(int64_t vectors, int64_t windows) {
    return vectors >= 2 && vectors <= kMaxVectors && windows <= kMaxWindows && vectors <= windows + 2 &&
           windows <= 3 * vectors;
  }

  // Each of these has a place or a bit for each lane.
  struct Vector {
    alignas(kVector) uint8_t indices[kVector];  // within the lane's pair
    uint64_t taken[kMaxWindows / 2];            // from each pair
    uint64_t written;
    int32_t offset, row;  // in the output
  };

  int window_count;  // of every vector
  bool shares_windows;
  int32_t windows[kMaxVectors][kMaxWindows];  // their offsets in the input
  Vector vectors[kMaxVectors];
};

struct Pattern {
  static constexpr int kMaxBytes = 512;  // of a run

  int32_t steps, in_step, out_step;  // of y
  int32_t rows;
  int32_t vector_count;
  union {
    Shuffles shuffles;
    Permutes permutes;
  };
};

// `nest` counts in bytes. x becomes the output's innermost loops, and y the next. False if no pattern
// repeats.
bool group_block(const Nest& nest, Group& x, Group& y);

struct PatternSize {
  int vectors = 0, windows = 0;  // that a run stores and loads
  int pairs = 0;                 // of windows that its vectors permute
  bool has_gaps = false;         // a byte that no window gives is then not the output's, and stays as it is
};
// No vectors if a run takes more than `most_windows`, or has gaps that vectors of this size cannot keep. With
// `pattern`, also writes it.
PatternSize make_pattern(const Nest& nest, Repeat repeat, int vector, int most_windows, Pattern* pattern);

}  // namespace riffle::detail::cpu
