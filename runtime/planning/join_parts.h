// Two parts whose elements alternate in the output would each pass over all its cache lines. Where they are
// the ways of one weave, a kernel takes both at once: three planes and their padding, or two inputs.
#pragma once

#include <vector>

#include "operators/part.h"

namespace riffle::detail {

// Of simplified parts. The first stays within the first. Empty if no two can be joined.
std::vector<Part> join_parts(const std::vector<Part>& parts);

}  // namespace riffle::detail
