#include "cpu/block/pattern.h"

#include <cstddef>
#include <cstring>
#include <utility>

namespace riffle::detail::cpu {
namespace {

// Where each piece of a run comes from. A piece is the most bytes, up to 8, that always move together.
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

  // A bit for each of `pieces` from `first` that is no gap.
  uint64_t wanted(int first, int pieces) const {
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
int32_t take_window(const Sources& sources, int window, const int32_t* offsets, uint64_t& left,
                    uint8_t* mask) {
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

// Gives each vector `widest` windows, by adding ones that take nothing. There are `count` so far.
void pad_windows(int widest, int count, Pattern& pattern) {
  constexpr ptrdiff_t kSize = Pattern::kMaxVector;
  for (int v = pattern.vector_count - 1; v >= 0; --v) {
    const int own = std::exchange(pattern.vectors[v].windows, widest);
    count -= own;
    for (int w = widest - 1; w >= 0; --w) {
      const int to = v * widest + w;
      pattern.windows[to] = pattern.windows[w < own ? count + w : 0];
      if (w < own) {
        std::memmove(pattern.masks + to * kSize, pattern.masks + (count + w) * kSize, kSize);
      } else {
        std::memset(pattern.masks + to * kSize, Pattern::kZero, kSize);
      }
    }
  }
}

}  // namespace

bool group_block(const Nest& nest, Group& x, Group& y) {
  constexpr int64_t kWidestPitch = 32;  // of a step with gaps, so that a vector holds several
  const Loops& loops = nest.loops;
  if (loops[0].stride[kOut] > kWidestPitch) return false;
  for (int i = 0; i + 1 < loops.size(); ++i) {
    const int64_t end = loops[i].extent * loops[i].stride[kOut];
    const int64_t pitch = loops[i + 1].stride[kOut];
    if (pitch == end ? pitch > Pattern::kMaxBytes : pitch < end || pitch > kWidestPitch) break;
    if (!x.add(loops, i) || x.last_steps != loops[i].extent) return false;
  }
  return y.add(loops, x.count);
}

PatternSize make_pattern(const Nest& nest, Repeat repeat, int vector, int most_windows, Pattern* pattern) {
  const Loop& y = nest.loops[repeat.loops];
  // Only AVX-512 stores under a mask, and so can leave gaps, or a vector's end.
  const bool masks_stores = vector == Pattern::kMaxVector;
  if (!masks_stores && y.stride[kOut] * repeat.steps < vector) return {};
  const Sources sources(nest, repeat);
  const int bytes = sources.count * sources.piece;
  const int window = Pattern::window_of(vector);
  if (sources.high + sources.piece - sources.low < window) return {};
  const bool has_gaps = sources.has_gaps || bytes != y.stride[kOut] * repeat.steps;
  if (has_gaps && !masks_stores) return {};
  most_windows = std::min({most_windows, Pattern::kMaxWindows, Pattern::kMaskBytes / vector});

  PatternSize size{0, 0, has_gaps};
  int widest = 0;
  for (int done = 0; done < bytes; done += vector, ++size.vectors) {
    const int offset = masks_stores ? done : std::min(done, bytes - vector);
    const int first = offset / sources.piece;
    const int before = size.windows;
    uint64_t left = sources.wanted(first, std::min(vector / sources.piece, sources.count - first));
    for (; left != 0; ++size.windows) {
      if (size.windows >= most_windows) return {};
      uint8_t* mask = pattern == nullptr ? nullptr : pattern->masks + ptrdiff_t{size.windows} * vector;
      if (mask != nullptr) std::memset(mask, Pattern::kZero, vector);
      const int32_t start = take_window(sources, window, sources.offsets + first, left, mask);
      if (pattern != nullptr) pattern->windows[size.windows] = start;
    }
    widest = std::max(widest, size.windows - before);
    if (vector == Pattern::kMaxVector && widest > Pattern::kMaxWideWindows) return {};
    if (pattern != nullptr) pattern->vectors[size.vectors] = {offset, size.windows - before};
  }
  if (pattern != nullptr) {
    pattern->steps = repeat.steps;
    pattern->in_step = static_cast<int32_t>(y.stride[kIn]);  // if that overflows, no strip has a second step
    pattern->out_step = static_cast<int32_t>(y.stride[kOut]);
    pattern->vector_count = size.vectors;
    if (vector == Pattern::kMaxVector) pad_windows(widest, size.windows, *pattern);
  }
  if (vector == Pattern::kMaxVector) size.windows = widest * size.vectors;
  return size;
}

}  // namespace riffle::detail::cpu
