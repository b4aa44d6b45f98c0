// A lowering pass that transposes a cell in registers.
#pragma once

#include <string>

#include "schedules/halide/internals.h"

namespace riffle::schedules {

// How a cell is turned. All but zips need a whole vector of each way.
enum class Shuffles : uint8_t {
  zips,
  weaving_rounds,  // of permutes, one for each prime factor of the ways
  unweaving_rounds,
  blends,  // for an odd number of ways, within each lane
};

struct Network {
  int rows, columns;  // of the cell, in the input's order
  int vector_bytes;   // 0: the target has an instruction that interleaves, so there is no network to build
  int channels = 1;   // or 3: the rows and columns count pixels of so many elements
  Shuffles shuffles = Shuffles::zips;
};

// `stage` holds the cell: either its rows are stored with a stride and its columns loaded densely, or the
// other way round. Halide 21 makes those strided accesses element by element. This pass puts rounds of zips
// in their place, each within the 16-byte lanes in which x86 shuffles cheaply, and moves whole lanes only at
// the ends. It can go once Halide transposes in registers itself.
generators::Pass transpose_in_registers(const std::string& stage, Network network);

}  // namespace riffle::schedules
