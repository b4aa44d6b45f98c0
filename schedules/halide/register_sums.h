// A lowering pass for the GPUs' backward kernels.
#pragma once

#include <string>

#include "schedules/halide/internals.h"

namespace riffle::schedules {

// In the loop over `loop`, the stores to `buffer` must update `elements` elements in turn, `rows` times over,
// the same in every iteration, and start them in the first. LLVM cannot see that through looked-up offsets.
// This pass keeps those elements in registers, and stores them in the last iteration. It can go once Halide
// can stage an update in registers.
generators::Pass accumulate_in_registers(const std::string& buffer, const std::string& loop, int elements,
                                         int rows);

}  // namespace riffle::schedules
