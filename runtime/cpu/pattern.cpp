#include "cpu/pattern.h"

#include <cstring>
#include <numeric>

namespace riffle::detail::cpu {
namespace {

// Longer runs waste less on their last vector, and take longer to plan.
constexpr int64_t kUsualBytes = 256;
constexpr int64_t kUsualVector = 32;

int64_t steps_in_run(int64_t x, int64_t y, int64_t tensor_bytes) {
  const int64_t bytes = std::clamp<int64_t>(tensor_bytes / 64, Pattern::kMaxVector, kUsualBytes);
  const int64_t whole = kUsualVector / std::gcd(kUsualVector, x);  // whole vectors
  const int64_t most = std::clamp<int64_t>(bytes / x, 1, y);
  if (y > 8 * most && whole <= most) return most - most % whole;
  const int64_t even = divide_up(y, divide_up(y, most));  // so that the last run overlaps little
  const int64_t rounded = divide_up(even, whole) * whole;
  return rounded <= most ? rounded : even;
}

// Where each piece of a run comes from. A piece is the most bytes, up to 8, that always move together.
struct Sources {
  Sources(const Nest& nest, const Grouping& g) {
    const Group& x = g.axis[kX];
    const Loop& first = nest.loops[0];
    if (x.count > 0 && first.stride[kIn] == 1)
      piece = static_cast<int>(std::min<int64_t>(first.extent & -first.extent, 8));
    offsets[0] = 0;
    for (int i = 0; i < x.count; ++i) {
      const int scale = i == 0 ? piece : 1;
      repeat(nest.loops[i].extent / scale, nest.loops[i].stride[kIn] * scale);
    }
    repeat(g.steps, nest.loops[x.count].stride[kIn]);
  }

  void repeat(int64_t times, int64_t stride) {
    const int before = count;
    count *= static_cast<int>(times);
    for (int i = before; i < count; ++i) offsets[i] = offsets[i - before] + static_cast<int32_t>(stride);
    (stride < 0 ? low : high) += static_cast<int32_t>((times - 1) * stride);
  }

  int piece = 1, count = 1;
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

}  // namespace

void group_block(const Nest& nest, Grouping& g) {
  const Loops& loops = nest.loops;
  Group& x = g.axis[kX];
  if (loops[0].stride[kOut] != 1) return;
  for (int i = 0; i + 1 < loops.size(); ++i) {
    const int64_t size = x.size * loops[i].extent;
    if (size > Pattern::kMaxBytes || loops[i + 1].stride[kOut] != size) break;
    if (!x.add(loops, i) || x.size != size) return;
  }
  g.valid = g.axis[kY].add(loops, x.count);
  g.steps = static_cast<int>(steps_in_run(x.size, g.axis[kY].size, nest.bytes()));
}

PatternSize make_pattern(const Nest& nest, const Grouping& g, int vector, int most_windows,
                         Pattern* pattern) {
  const int bytes = static_cast<int>(g.axis[kX].size) * g.steps;
  if (bytes < vector) return {};
  const Sources sources(nest, g);
  const int window = Pattern::window_of(vector);
  if (sources.high + sources.piece - sources.low < window) return {};
  most_windows = std::min({most_windows, Pattern::kMaxWindows, Pattern::kMaskBytes / vector});

  PatternSize size;
  for (int done = 0; done < bytes; done += vector, ++size.vectors) {
    const int offset = std::min(done, bytes - vector);
    const int before = size.windows;
    for (uint64_t left = ~uint64_t{0} >> (64 - vector / sources.piece); left != 0; ++size.windows) {
      if (size.windows >= most_windows) return {};
      uint8_t* mask = pattern == nullptr ? nullptr : pattern->masks + ptrdiff_t{size.windows} * vector;
      if (mask != nullptr) std::memset(mask, Pattern::kZero, vector);
      const int32_t start =
          take_window(sources, window, sources.offsets + offset / sources.piece, left, mask);
      if (pattern != nullptr) pattern->windows[size.windows] = start;
    }
    if (pattern != nullptr) pattern->vectors[size.vectors] = {offset, size.windows - before};
  }
  if (pattern != nullptr) {
    const Loop& y = nest.loops[g.axis[kX].count];
    pattern->steps = g.steps;
    pattern->in_step = g.axis[kY].size > 1 ? static_cast<int32_t>(y.stride[kIn]) : 0;
    pattern->out_step = static_cast<int32_t>(y.stride[kOut]);
    pattern->vector_count = size.vectors;
  }
  return size;
}

}  // namespace riffle::detail::cpu
