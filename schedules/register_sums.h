// A lowering pass for the GPUs' backward kernels.
#pragma once

#include <memory>
#include <string>

#include "Halide.h"

namespace riffle::schedules {

// In the loop over `loop`, the stores to `buffer` must update `elements` elements in turn, `rows` times over,
// the same in every iteration, and start them in the first. LLVM cannot see that through looked-up offsets.
// This pass keeps those elements in registers, and stores them in the last iteration.
std::shared_ptr<Halide::Internal::IRMutator> accumulate_in_registers(const std::string& buffer,
                                                                     const std::string& loop, int elements,
                                                                     int rows);

}  // namespace riffle::schedules
