#include "cpu/block/permutes.h"

#include "cpu/block/sources.h"
#include "cpu/limits.h"

namespace riffle::detail::cpu {
namespace {

constexpr int kVector = Permutes::kVector;

// The vector at `offset` of a row, whose input starts at `row_start`. Some window holds each of its lanes.
void fill_vector(const Sources& sources, int offset, int32_t row_start, const int32_t* windows,
                 Permutes::Vector& vector) {
  vector = {};
  vector.offset = offset;
  const int lanes = std::min(kVector, sources.count * sources.piece - offset);
  const int piece_shift = __builtin_ctz(sources.piece);
  for (int lane = 0; lane < lanes; ++lane) {
    const int32_t piece = sources.offsets[(offset + lane) >> piece_shift];
    if (piece == Sources::kGap) continue;
    const int32_t from = row_start + piece + (lane & (sources.piece - 1));
    int window = 0;
    while (static_cast<uint32_t>(from - windows[window]) >= kVector) ++window;
    vector.indices[lane] = static_cast<uint8_t>(window % 2 * kVector + from - windows[window]);
    vector.taken[window / 2] |= uint64_t{1} << lane;
    vector.written |= uint64_t{1} << lane;
  }
}

// Each vector has windows of its own. One that needs fewer than the others repeats its first.
PatternSize make_separate(const Nest& nest, Repeat repeat, int most_windows, Permutes* permutes) {
  const Sources sources(nest, repeat);
  if (sources.span() < kVector) return {};
  const int bytes = sources.count * sources.piece;
  PatternSize size;
  size.vectors = static_cast<int>(divide_up(bytes, kVector));
  size.has_gaps = sources.has_gaps || bytes != nest.loops[repeat.loops].stride[kOut] * repeat.steps;
  const int most = std::min(Permutes::kMaxWindows, most_windows / size.vectors);
  int widest = 0;
  for (int v = 0; v < size.vectors; ++v) {
    const int first = v * kVector / sources.piece;
    int32_t windows[Permutes::kMaxWindows];
    int count = 0;
    for (uint64_t left = sources.wanted(first, kVector); left != 0; ++count) {
      if (count == most) return {};
      windows[count] = take_window(sources, kVector, sources.offsets + first, left);
    }
    widest = std::max(widest, count);
    if (permutes == nullptr) continue;
    for (int w = 0; w < Permutes::kMaxWindows; ++w) permutes->windows[v][w] = windows[w < count ? w : 0];
    fill_vector(sources, v * kVector, 0, windows, permutes->vectors[v]);
  }
  if (permutes != nullptr) permutes->window_count = widest;
  size.windows = size.vectors * widest;
  size.pairs = size.vectors * ((widest + 1) / 2);
  return size;
}

PatternSize make_shared(const Nest& nest, Repeat repeat, Permutes* permutes) {
  const SharedWindows shared(nest, repeat.loops);
  const PatternSize size = shared.size(repeat.steps);
  if (permutes == nullptr) return size;
  permutes->window_count = size.windows;
  int32_t row_starts[Permutes::kMaxVectors];
  shared.place(repeat.steps, permutes->windows[0], row_starts);
  const Sources sources(nest, repeat);
  const int in_row = size.vectors / repeat.rows;
  for (int v = 0; v < size.vectors; ++v) {
    fill_vector(sources, v % in_row * kVector, row_starts[v / in_row], permutes->windows[0],
                permutes->vectors[v]);
    permutes->vectors[v].row = v / in_row;
  }
  return size;
}

}  // namespace

SharedWindows::SharedWindows(const Nest& nest, int y) : loops_(nest.loops), y_(y) {
  // So that each loop is whole in a strip, and the offsets fit 32 bits.
  constexpr int64_t kMostStride = Group::kMaxReach / Pattern::kMaxBytes / 2;
  int64_t pitch = 1;
  for (int i = 0; i < loops_.size(); ++i) {
    const Loop& loop = loops_[i];
    if (i > y && !is_interleaved(loop, loops_[y])) continue;
    const bool fits = i <= y ? loop.stride[kOut] == pitch : rows_ * loop.extent <= Permutes::kMaxVectors;
    const int64_t reach = std::max(loop.stride[kIn], loop.stride[kOut]) * (i == y ? 1 : loop.extent - 1);
    if (!fits || loop.stride[kIn] <= 0 || reach > (i == y ? kMostStride : Group::kMaxReach / 32)) {
      rows_ = 0;
      return;
    }
    if (i < y) pitch *= loop.extent;
    if (i > y) rows_ *= static_cast<int>(loop.extent);
    int place = count_++;
    for (; place > 0 && loops_[order_[place - 1]].stride[kIn] > loop.stride[kIn]; --place)
      order_[place] = order_[place - 1];
    order_[place] = i;
  }
}

SharedWindows::Cover SharedWindows::cover(int steps) const {
  Cover c;
  for (int i = 0; i < count_; ++i) {
    const int64_t extent = extent_of(order_[i], steps);
    const int64_t stride = loops_[order_[i]].stride[kIn];
    c.span += (extent - 1) * stride;
    if (c.loops == i && stride <= round_up(c.bytes, kVector)) {
      c.bytes = c.span;
      ++c.loops;
    } else {
      c.windows *= extent;
    }
  }
  c.windows *= divide_up(c.bytes, kVector);
  return c;
}

PatternSize SharedWindows::size(int steps) const {
  const Cover c = cover(steps);
  const int64_t vectors = rows_ * divide_up(steps * loops_[y_].stride[kOut], kVector);
  if (c.span < kVector || !Permutes::can_share(vectors, c.windows)) return {};
  return {static_cast<int>(vectors), static_cast<int>(c.windows),
          static_cast<int>(vectors * divide_up(c.windows, 2))};
}

void SharedWindows::place(int steps, int32_t* windows, int32_t* rows) const {
  const Cover c = cover(steps);
  windows[0] = rows[0] = 0;
  int window_count = repeat_offsets(windows, 1, divide_up(c.bytes, kVector), kVector);
  int row_count = 1;
  for (int i = 0; i < count_; ++i) {
    const int64_t extent = extent_of(order_[i], steps);
    const int64_t stride = loops_[order_[i]].stride[kIn];
    if (i >= c.loops) window_count = repeat_offsets(windows, window_count, window_count * extent, stride);
    if (order_[i] > y_) row_count = repeat_offsets(rows, row_count, row_count * extent, stride);
  }
  // A window stays among the run's own bytes, and so within the tensor.
  for (int w = 0; w < window_count; ++w)
    windows[w] = std::min(windows[w], static_cast<int32_t>(c.span - kVector));
}

PatternSize make_permutes(const Nest& nest, Repeat repeat, int most_windows, Permutes* permutes) {
  if (permutes != nullptr) permutes->shares_windows = repeat.down;
  return repeat.down ? make_shared(nest, repeat, permutes)
                     : make_separate(nest, repeat, most_windows, permutes);
}

}  // namespace riffle::detail::cpu
