// The slopes of a strip's x, spelt out one for each element. Short rows, and slopes in any order, then take
// the kernel for long rows with dense slopes.
#pragma once

#include "cpu/group.h"
#include "kernels/variant.h"

namespace riffle::detail::cpu {

struct SlopeCopy {
  struct Level {
    int64_t steps, stride;  // the outermost has as many steps as a strip needs
  };

  // Writes `size` slopes as the kernel reads them.
  void fill(char* to, const char* first, int64_t size, const Variant& kernel) const;

  int count;  // of x's loops; 0 if the kernel reads the slope itself
  Level levels[Group::kCapacity];
};

}  // namespace riffle::detail::cpu
