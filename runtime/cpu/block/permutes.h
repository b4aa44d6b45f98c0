// Patterns for AVX-512 VBMI.
#pragma once

#include "cpu/block/pattern.h"

namespace riffle::detail::cpu {

// The input of a run that goes down, with any number of steps.
class SharedWindows {
 public:
  // y is the nest's loop of that index.
  SharedWindows(const Nest& nest, int y);

  // Of the output. 0 if no such run can go down.
  int rows() const { return rows_; }
  PatternSize size(int steps) const;
  // Their offsets in the input, and each row's.
  void place(int steps, int32_t* windows, int32_t* rows) const;

 private:
  static constexpr int kMostLoops = Group::kCapacity + 1 + 3;  // of x, y and 8 rows

  // The first `loops` loops of the input lie within `bytes`, which `windows` cover. All the others repeat
  // that.
  struct Cover {
    int loops = 0;
    int64_t bytes = 1, span = 1, windows = 1;
  };
  Cover cover(int steps) const;
  int64_t extent_of(int loop, int steps) const { return loop == y_ ? steps : loops_[loop].extent; }

  const Loops& loops_;
  int y_, rows_ = 1, count_ = 0;
  int order_[kMostLoops];  // by their strides in the input
};

// As make_pattern.
PatternSize make_permutes(const Nest& nest, Repeat repeat, int most_windows, Permutes* permutes);

}  // namespace riffle::detail::cpu
