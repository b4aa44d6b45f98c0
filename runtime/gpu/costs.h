// How fast a mapping is. None of this can change a result. A brick's own estimate, which also chooses its
// shape, is in brick.cpp.
#pragma once

#include "gpu/mapping.h"

namespace riffle::detail::gpu {

// A smaller tensor is moved in the time that it takes to plan a brick, or to count the lines of a load.
inline constexpr int64_t kLeastWeighedBytes = 2 << 20;

// The time for a byte beside a copy's: the mapping's own cost, and what its idle threads and partly used
// sectors add. `nest` is the one that was mapped.
float cost_of(const Nest& nest, const Mapping& mapping);
// The same for PReLU's backward, whose last cell of rows may be partly idle.
float cost_of_backward(const Mapping& mapping);

}  // namespace riffle::detail::gpu
