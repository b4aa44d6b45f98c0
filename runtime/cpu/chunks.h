// Which loops a strip takes, and how much of them.
#pragma once

#include "cpu/program.h"
#include "planning/boxes.h"

namespace riffle::detail::cpu {

// The loops that an axis takes. The outermost runs `chunk` steps at a time, and `last` in the last of
// `chunks`. Each but the last ends `overlap` steps into the next.
struct Chunks {
  int count = 0;
  uint8_t loops[Group::kCapacity];
  int64_t inner = 1;  // the points of the other loops
  int64_t chunk = 1, last = 1, chunks = 1, overlap = 0;

  int64_t usual() const { return inner * chunk; }
  int64_t most() const { return inner * std::max(chunk, last); }
  int outermost() const { return loops[count - 1]; }
};

struct StripShape {
  Chunks axis[kAxes];
  int cell[kAxes];     // the least extents
  uint64_t taken = 0;  // a bit for each loop of the three axes
  Stacking stacking;   // backward's, of x's chunks along y. Then y and z take no loop.

  bool is_free(int loop) const { return (taken >> loop & 1U) == 0; }
};

// Backward: whether the kernel adds up along x.
inline bool sums_x(const Match& match) {
  return match.first_loop(kX).is_summed() && !match.grouping.copies_slopes();
}

// `choice` is complete.
StripShape shape_strips(const Match& match, const Choice& choice, Staging staging = {});

// Of a usual strip.
BoxSteps steps_in_strip(const Loops& loops, const StripShape& shape);

// Whether a strip's part of one of the output's runs is no whole number of cache lines.
bool cuts_within_lines(const Match& match, const Choice& choice);

}  // namespace riffle::detail::cpu
