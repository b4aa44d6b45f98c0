#include "cpu/block/pattern.h"

#include <cstddef>
#include <cstring>

#include "cpu/block/permutes.h"
#include "cpu/block/sources.h"

namespace riffle::detail::cpu {
namespace {

// The last vector overlaps the one before.
PatternSize make_shuffles(const Nest& nest, Repeat repeat, int vector, int most_windows, Shuffles* shuffles) {
  const int64_t pitch = nest.loops[repeat.loops].stride[kOut];
  if (pitch * repeat.steps < vector) return {};
  const Sources sources(nest, repeat);
  const int bytes = sources.count * sources.piece;
  if (sources.span() < Shuffles::kWindow || sources.has_gaps || bytes != pitch * repeat.steps) return {};
  most_windows = std::min({most_windows, Shuffles::kMaxWindows, Shuffles::kMaskBytes / vector});

  PatternSize size;
  for (int done = 0; done < bytes; done += vector, ++size.vectors) {
    const int offset = std::min(done, bytes - vector);
    const int first = offset / sources.piece;
    const int before = size.windows;
    for (uint64_t left = sources.wanted(first, vector); left != 0; ++size.windows) {
      if (size.windows >= most_windows) return {};
      uint8_t* mask = shuffles == nullptr ? nullptr : shuffles->masks + ptrdiff_t{size.windows} * vector;
      if (mask != nullptr) std::memset(mask, Shuffles::kZero, vector);
      const int32_t start = take_window(sources, Shuffles::kWindow, sources.offsets + first, left, mask);
      if (shuffles != nullptr) shuffles->windows[size.windows] = start;
    }
    if (shuffles != nullptr) shuffles->vectors[size.vectors] = {offset, size.windows - before};
  }
  return size;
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
  const bool writes = pattern != nullptr;
  const PatternSize size =
      vector == Permutes::kVector
          ? make_permutes(nest, repeat, most_windows, writes ? &pattern->permutes : nullptr)
          : make_shuffles(nest, repeat, vector, most_windows, writes ? &pattern->shuffles : nullptr);
  if (writes) {
    const Loop& y = nest.loops[repeat.loops];
    pattern->steps = repeat.steps;
    pattern->in_step = static_cast<int32_t>(y.stride[kIn]);  // if that overflows, no strip has a second step
    pattern->out_step = static_cast<int32_t>(y.stride[kOut]);
    pattern->rows = repeat.rows;
    pattern->vector_count = size.vectors;
  }
  return size;
}

}  // namespace riffle::detail::cpu
