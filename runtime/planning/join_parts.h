// Two parts whose elements alternate in the output would each pass over all its cache lines. Where they are
// the ways of one weave, a kernel takes both at once: three planes and their padding, or two inputs.
#pragma once

#include <vector>

#include "operators/part.h"

namespace riffle::detail {

// Of simplified parts. The result starts with the first of them, joined or not. It is empty if no two can be
// joined.
std::vector<Part> join_parts(const std::vector<Part>& parts);

// Calls plan(parts) with the joined parts, and with the parts as they are if no kernel takes those.
template <class Plan>
Status plan_joined_or_apart(const std::vector<Part>& parts, Plan plan) {
  const std::vector<Part> joined = join_parts(parts);
  return !joined.empty() && plan(joined).ok() ? Status() : plan(parts);
}

}  // namespace riffle::detail
