// With two updates in one loop, Halide 21 cannot prove that every turn uses the values that it loads. It
// guards the loads, and LLVM then leaves their table lookups in the loop. This can go when Halide proves that
// itself.
#pragma once

#include "schedules/halide/internals.h"

namespace riffle::schedules {

// Only for a kernel in which each stage is needed at every point. Unlike the other passes it may match
// nothing: Halide proves the guard away for some kernels, and they are right with or without it.
generators::Pass unguard_loads();

}  // namespace riffle::schedules
