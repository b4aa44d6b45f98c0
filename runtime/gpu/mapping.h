// How a nest's loops become a GPU kernel's axes.
#pragma once

#include "kernels/variant.h"

namespace riffle::detail::gpu {

inline constexpr int64_t kMaxGridSide = 65535;  // but for its first
inline constexpr int kLineBytes = 128;          // of the first-level cache

// What a plan may count on.
struct Limits {
  Target target = Target::cuda;
  int alignment = kVectorBytes;  // of the input's and the output's memory
  int threads = 1024;            // in a block
  int shared_bytes = 48 << 10;
  bool fixed_blocks = true;  // kernels that need a certain number of threads may be used

  bool fit(const Variant& v) const { return v.threads <= threads && v.shared_bytes <= shared_bytes; }
};

// The offsets of a launch's lowest and highest elements in a tensor.
struct Reach {
  int64_t low, high;
};

struct Mapping {
  Reach reach(Operand operand) const;

  const Variant* variant = nullptr;  // null: none fits
  float cost = 0;
  Loops axis[kAxes];
  int64_t base[kOperands] = {};
  int64_t overlap[kBrickCuts][kOperands] = {};  // bricks: of the last step of z's first loops
};

// Moves the loop that continues `group` in the operand's memory out of `rest`. False if there is none.
bool extend(Loops& group, Loops& rest, Operand operand);

int64_t blocks_along(const Mapping& tile, Axis axis);

// The cheapest way to move a simplified nest in one launch; with `only`, by that variant.
void map_move(const Nest& nest, const Limits& limits, const Variant* only, Mapping& best);

// The same for backward, where each point of the nest is a sum over `lanes` and then `rows`. The lanes are
// one element, or a vector with one slope.
void map_backward(const Nest& nest, const Loop& lanes, const Loops& rows, const Limits& limits,
                  const Variant* only, Mapping& best);

}  // namespace riffle::detail::gpu
