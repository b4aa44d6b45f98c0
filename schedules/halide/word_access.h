// A lowering pass for CUDA.
#pragma once

#include "schedules/halide/internals.h"

namespace riffle::schedules {

// Halide's PTX has 16-byte accesses only for four 32-bit lanes. This pass gives that type to every aligned
// 16-byte access to a tensor. It can go once Halide does so for other types.
generators::Pass access_as_words();

}  // namespace riffle::schedules
