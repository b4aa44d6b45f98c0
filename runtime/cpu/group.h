// Loops that one axis of a kernel may run over.
#pragma once

#include <cstdlib>

#include "operators/nest.h"

namespace riffle::detail::cpu {

// Innermost first. Only the outermost may be taken in part.
struct Group {
  // So that a kernel's offsets, over its three axes, fit 32 bits.
  static constexpr int64_t kMaxReach = int64_t{1} << 29;
  static constexpr int kCapacity = 10;

  // False if the group is closed.
  bool add(const Loops& all, int loop) {
    if (count == kCapacity || (count > 0 && last_steps != all[loops[count - 1]].extent)) return false;
    int64_t stride = 0;  // within twice the largest
    for (const int64_t each : all[loop].stride) stride |= std::abs(each);
    last_steps = all[loop].extent;
    // Half, as the last chunk of a loop may take in a remainder.
    if ((last_steps - 1) * stride > kMaxReach - reach)
      last_steps = std::max<int64_t>(1, (kMaxReach - reach) / stride / 2);
    reach += (last_steps - 1) * stride;
    size *= last_steps;
    loops[count++] = static_cast<uint8_t>(loop);
    mask |= uint64_t{1} << loop;
    return true;
  }
  bool has(int loop) const { return (mask >> loop & 1U) != 0; }

  int count = 0;
  uint8_t loops[kCapacity];
  uint64_t mask = 0;       // a bit for each of them
  int64_t size = 1;        // the points that are within reach
  int64_t last_steps = 1;  // and the outermost loop's share of them
  int64_t reach = 0;
};

// Extends a table of `count` offsets to `end`, with those again for each further step of a loop. Gives `end`.
inline int repeat_offsets(int32_t* offsets, int count, int64_t end, int64_t stride) {
  for (int i = count; i < end; ++i) offsets[i] = offsets[i - count] + static_cast<int32_t>(stride);
  return static_cast<int>(end);
}

// Whether a loop outside y leads to other runs of the output that read the same stretch of the input.
inline bool is_interleaved(const Loop& outer, const Loop& y) {
  return std::abs(outer.stride[kIn]) < std::abs(y.stride[kIn]);
}

// How many such runs there are.
inline int64_t interleaved_rows(const Loops& loops, int y) {
  int64_t rows = 1;
  for (int i = y + 1; i < loops.size(); ++i) rows *= is_interleaved(loops[i], loops[y]) ? loops[i].extent : 1;
  return rows;
}

}  // namespace riffle::detail::cpu
