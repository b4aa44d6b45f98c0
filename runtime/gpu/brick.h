// Plans the kernels that move any box of loops through shared memory. generators/brick.h has their axes.
#pragma once

#include "gpu/mapping.h"

namespace riffle::detail::gpu {

// Chooses the brick for the mapping's variant, and scales the cost. False if the variant cannot serve.
bool map_brick(const Nest& nest, const Limits& limits, Mapping& mapping);

// Writes the scalars that only a brick has.
void encode_brick(const Mapping& mapping, int32_t* scalars);

}  // namespace riffle::detail::gpu
