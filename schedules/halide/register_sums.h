// Lowering passes that keep backward's sums in registers. They can go once Halide can stage an update there.
#pragma once

#include <string>

#include "schedules/halide/internals.h"

namespace riffle::schedules {

// In the loop over `loop`, the stores to `buffer` must update `elements` elements in turn, `rows` times over,
// the same in every iteration, and start them in the first. LLVM cannot see that through looked-up offsets.
// This pass keeps those elements in registers, and stores them in the last iteration.
generators::Pass accumulate_in_registers(const std::string& buffer, const std::string& loop, int elements,
                                         int rows);

// Where an innermost loop updates the same vector of `buffer` in every iteration, this pass loads that before
// the loop and stores it afterwards. LLVM does so itself only if the vector is one register. It may match
// nothing, as a user's schedule may reorder or unroll the loops.
generators::Pass hoist_sums(const std::string& buffer);

}  // namespace riffle::schedules
