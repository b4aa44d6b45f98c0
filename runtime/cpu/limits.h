// The sizes of a task's scratch memory. It is on the stack, beside the program of a one-shot call, and all of
// that has to fit in 64 KiB.
#pragma once

#include "cpu/machine.h"

namespace riffle::detail::cpu {

inline constexpr int kStageBytes = 8 << 10;
inline constexpr int kBackwardStageBytes = 4 << 10;
inline constexpr int kSlopeBytes = 8 << 10;        // of a SlopeCopy
inline constexpr int kAccumulatorBytes = 4 << 10;  // backward
inline constexpr int kMostSlopes = 1024;           // backward: in one strip
// Backward: that an accumulator takes between two folds. So many equal terms in f32 are off by less than 2e-6
// of their sum.
inline constexpr int kMostTerms = 64;
inline constexpr int kMostWays = 256;  // so that they fit any table
// A forward program that copies no slopes may give their room to its stage.
inline constexpr int kWideStageBytes = kStageBytes + kSlopeBytes;

inline bool starts_line(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % kLineBytes == 0;
}

constexpr int stage_bytes(const Variant& v) {
  return v.algorithm == Algorithm::backward ? kBackwardStageBytes : kStageBytes;
}

// Whether the stage holds the least burst: one cell, and a remainder that is too short for another.
constexpr bool fits_stage(const Variant& v) {
  const int64_t row = int64_t{std::max(2, v.cells)} * v.cell[kX] * v.width;
  return v.cell[kY] * round_up(row, kLineBytes) <= stage_bytes(v);
}

}  // namespace riffle::detail::cpu
