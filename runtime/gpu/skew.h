// What a skewed tile needs beyond any other tile. generators/skewed_tile.cpp explains the kernel.
#pragma once

#include "gpu/mapping.h"

namespace riffle::detail::gpu {

// Of a mapping that has its axes.
bool can_skew(const Mapping& mapping, const Limits& limits);

// How many elements a row of the output can start into a sector. It serves for any tile.
int64_t most_skew(const Mapping& mapping);

// The elements that a row's blocks have to span, so that each of its whole cells has a thread.
int64_t skewed_row(const Mapping& mapping);

// The offset at which the kernel's buffer starts: a word's in the input, and a sector's in the output.
int64_t start_of_skewed_buffer(const Mapping& mapping, Operand operand);

// Writes the kernel's own scalars.
void encode_skew(const Mapping& mapping, int32_t* scalars);

}  // namespace riffle::detail::gpu
