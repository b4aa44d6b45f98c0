// A lowering pass for CUDA.
#pragma once

#include <memory>

#include "Halide.h"

namespace riffle::schedules {

// Halide's PTX has 16-byte accesses only for four 32-bit lanes. This pass gives that type to every aligned
// 16-byte access to a tensor.
std::shared_ptr<Halide::Internal::IRMutator> access_as_words();

}  // namespace riffle::schedules
