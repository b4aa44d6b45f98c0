// A lowering pass for the GPUs' backward kernels.
#pragma once

#include <memory>
#include <string>

#include "Halide.h"

namespace riffle::schedules {

// In the loop over `loop`, each store to `buffer` must update an element of its own, the same in every
// iteration, and start it in the first. LLVM cannot see that through looked-up offsets. This pass keeps those
// elements in registers, and stores them in the last iteration.
std::shared_ptr<Halide::Internal::IRMutator> accumulate_in_registers(const std::string& buffer, const std::string& loop);

}  // namespace riffle::schedules
