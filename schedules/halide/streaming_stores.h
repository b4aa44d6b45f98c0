// Non-temporal stores, which Halide 21 cannot emit. A pass marks each such store by adding an unlikely
// constant to its address. x86 encodes that as the instruction's displacement, so the store can be found in
// the object. There the mark is taken off, and the opcode becomes that of vmovntps, which is as long.
// This can go when Halide has `stream_stores`.
#pragma once

#include <string>

#include "schedules/halide/internals.h"

namespace riffle::schedules {

// Where `wanted` holds at run time, the stores to `output` are marked. They must then be aligned vectors of
// 32 or 64 bytes. `zero` is a scalar that is 0 at run time. The pass `also` changes the same copy of the
// loops.
generators::Pass mark_streaming_stores(const Halide::Func& output, const Halide::Expr& wanted,
                                       const Halide::Expr& zero, const generators::Pass& also = nullptr);

// Rewrites the marked stores of an x86-64 object. Throws if it has none, or a mark in any other instruction.
void encode_streaming_stores(std::string& object);

}  // namespace riffle::schedules
