// Where the bytes of a pattern's run come from, and the windows of the input that hold them.
#pragma once

#include <algorithm>

#include "cpu/block/pattern.h"

namespace riffle::detail::cpu {

// A piece is the most bytes, up to 8, that always move together.
struct Sources {
  static constexpr int32_t kGap = INT32_MAX;

  Sources(const Nest& nest, Repeat repeat) {
    const Loop& first = nest.loops[0];
    if (repeat.loops > 0 && first.stride[kIn] == 1 && first.stride[kOut] == 1) {
      int64_t multiples = first.extent | 8;
      for (int i = 1; i <= repeat.loops; ++i) multiples |= nest.loops[i].stride[kOut];
      piece = static_cast<int>(multiples & -multiples);
    }
    offsets[0] = 0;
    for (int i = 0; i <= repeat.loops; ++i) {
      const Loop& loop = nest.loops[i];
      const int scale = i == 0 ? piece : 1;
      add(i == repeat.loops ? repeat.steps : loop.extent / scale, loop.stride[kIn] * scale,
          static_cast<int>(loop.stride[kOut] * scale / piece));
    }
  }

  // The pieces so far, `times` times and `apart` pieces apart.
  void add(int64_t times, int64_t stride, int apart) {
    if (times == 1) return;
    has_gaps = has_gaps || count < apart;
    std::fill(offsets + count, offsets + apart, kGap);
    count += static_cast<int>(times - 1) * apart;
    for (int i = apart; i < count; ++i)
      offsets[i] = offsets[i - apart] == kGap ? kGap : offsets[i - apart] + static_cast<int32_t>(stride);
    (stride < 0 ? low : high) += static_cast<int32_t>((times - 1) * stride);
  }

  int32_t span() const { return high + piece - low; }

  // A bit for each piece that is no gap, in the vector that starts with `first`.
  uint64_t wanted(int first, int vector) const {
    const int pieces = std::min(vector / piece, count - first);
    uint64_t bits = ~uint64_t{0} >> (64 - pieces);
    for (int i = 0; has_gaps && i < pieces; ++i) {
      if (offsets[first + i] == kGap) bits &= ~(uint64_t{1} << i);
    }
    return bits;
  }

  int piece = 1, count = 1;
  bool has_gaps = false;
  int32_t low = 0, high = 0;  // the least and the greatest offset
  int32_t offsets[Pattern::kMaxBytes];
};

// The window that starts at the lowest of the pieces in `left`, which loses those that it holds.
inline int32_t take_window(const Sources& sources, int window, const int32_t* offsets, uint64_t& left,
                           uint8_t* mask = nullptr) {
  const int last = window - sources.piece;
  int32_t start = sources.high - last;  // a window stays among the run's own bytes, and so within the tensor
  for (uint64_t rest = left; rest != 0; rest &= rest - 1)
    start = std::min(start, offsets[__builtin_ctzll(rest)]);
  for (uint64_t rest = left; rest != 0; rest &= rest - 1) {
    const int i = __builtin_ctzll(rest);
    if (offsets[i] - start > last) continue;
    left &= ~(uint64_t{1} << i);
    for (int byte = 0; mask != nullptr && byte < sources.piece; ++byte)
      mask[i * sources.piece + byte] = static_cast<uint8_t>(offsets[i] - start + byte);
  }
  return start;
}

}  // namespace riffle::detail::cpu
