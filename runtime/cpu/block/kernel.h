// The block family's kernel. Halide 21 shuffles by indices that are known only at run time on Hexagon alone,
// so this is written by hand; docs/architecture.md has the measurement behind it.
#pragma once

#include "cpu/block/pattern.h"

namespace riffle::detail::cpu {

struct Blocks {
  const char* in;
  char* out;
  int32_t steps;  // along y: at least the pattern's
  int32_t rows;   // along z, with these offsets: a multiple of the pattern's
  const int32_t *in_rows, *out_rows;
  bool prefetches;  // the lines that each run is about to store to
};

// The processor runs the variant's target, and `vector` is the pattern's.
void move_blocks(const Pattern& pattern, int vector, const Blocks& blocks);

// The part of that which needs AVX-512 VBMI.
void permute_blocks(const Pattern& pattern, const Blocks& blocks);

}  // namespace riffle::detail::cpu
