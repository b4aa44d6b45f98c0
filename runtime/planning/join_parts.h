// Two parts whose elements alternate in the output would each pass over all its cache lines. Where they are
// the ways of one weave, a kernel takes both at once: three planes and their padding, or two inputs.
#pragma once

#include <vector>

#include "operators/part.h"

namespace riffle::detail {

// Of simplified parts. The result starts with the first of them, joined or not. It is empty if no two can be
// joined.
std::vector<Part> join_parts(const std::vector<Part>& parts);

}  // namespace riffle::detail
