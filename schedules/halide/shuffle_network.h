// A lowering pass that transposes a cell in registers.
#pragma once

#include <string>

#include "schedules/halide/internals.h"

namespace riffle::schedules {

// In the place of zips: a round of permutes for each prime factor of the ways, which are a whole vector each.
enum class Rounds : uint8_t { none, weave, unweave };

struct Network {
  int rows, columns;  // of the cell, in the input's order
  int vector_bytes;   // 0: the target has an instruction that interleaves, so there is no network to build
  int channels = 1;   // or 3: the rows and columns count pixels of so many elements
  Rounds rounds = Rounds::none;
};

// `stage` holds the cell: either its rows are stored with a stride and its columns loaded densely, or the
// other way round. Halide 21 makes those strided accesses element by element. This pass puts rounds of zips
// in their place, each within the 16-byte lanes in which x86 shuffles cheaply, and moves whole lanes only at
// the ends. It can go once Halide transposes in registers itself.
generators::Pass transpose_in_registers(const std::string& stage, Network network);

}  // namespace riffle::schedules
