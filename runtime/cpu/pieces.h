// Cuts a nest into boxes that fit a cache, for two or three kernels to take in turn.
#pragma once

#include "operators/nest.h"

namespace riffle::detail::cpu {

// Sets the extent of each loop within a piece of at most `most_points`. Where a long loop is cut, that is at
// a multiple of `unit`, which is at most 64.
void shape_pieces(const Loops& loops, int64_t most_points, int64_t unit, int64_t* extents);

}  // namespace riffle::detail::cpu
