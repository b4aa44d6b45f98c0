// A conversion of single bytes has only 256 results for each set of parameters. A generated kernel computes
// them once, and AVX-512 VBMI then looks 64 elements up at a time. Halide 21 has no such permute, so this is
// written by hand; docs/performance.md has the measurement behind it.
#pragma once

#include <cstdint>

#include "cpu/machine.h"

namespace riffle::detail::cpu {

class ByteTable {
 public:
  static constexpr int kEntries = 256;
  static constexpr int kCell = 64;  // elements
  static constexpr int kMostWidth = 2, kMostStep = 4;
  static constexpr int kColours = 3;

  struct Rows {
    const char* in;
    char* out;
    int32_t count;
    int64_t in_pitch, out_pitch;  // from one to the next, in bytes
    int32_t length;               // at least a cell
    int step;                     // between the input's elements
    int32_t in_ahead, out_ahead;  // each cell prefetches what lies so many bytes further on
    bool streams;                 // the output is whole cache lines
  };

  // A quantised PReLU's bytes under `zero` become round((byte - zero) * factor) + result_zero, saturated.
  struct Negatives {
    const float* factors;  // one for each element of a row
    int zero, result_zero;
    bool is_signed, is_result_signed;
  };

  // Each value of a byte in order, `step` bytes apart.
  static const char* every_value(int step);
  // `results` has an element of `width` bytes for each of them.
  void fill(const char* results, int width);
  // The processor permutes bytes.
  void look_up(const Rows& rows) const;
  // Likewise, for rows that are the colours of the same pixels of 3 or 4 bytes, each with its table of
  // two-byte results. It takes them together, so that memory is read at an even pace.
  static void look_up_colours(const ByteTable* const (&tables)[kColours], const Rows& rows);
  // Likewise, for contiguous bytes that become bytes and do not stream. It computes the negatives instead. A
  // product beyond 16 bits gives any result.
  void rectify(const Rows& rows, const Negatives& negatives) const;

 private:
  alignas(kLineBytes) uint8_t planes_[kMostWidth][kEntries];  // the results' first bytes, and their second
  int width_;
};

}  // namespace riffle::detail::cpu
