// A lowering pass for x86, whose cheap shuffles work within each 16 bytes of a register.
#pragma once

#include <memory>

#include "Halide.h"

namespace riffle::schedules {

// Halide 21 interleaves n vectors by rounds of shuffles across whole registers. This pass orders the same
// rounds so that each stays within 16-byte lanes, and moves whole lanes only at the loads and the stores.
std::shared_ptr<Halide::Internal::IRMutator> interleave_within_lanes();

}  // namespace riffle::schedules
