// Two parts that one kernel takes at once.
#pragma once

#include <optional>
#include <vector>

#include "operators/part.h"

namespace riffle::detail {

// Of simplified parts, of which `rest` starts later in the output. Nothing if they do not fit.
using Join = std::optional<Part> (*)(const Part& first, const Part& rest);

// Parts whose elements alternate in the output would each pass over all its cache lines. These are the ways
// of one weave: three planes and their padding, or two inputs.
std::optional<Part> join_ways(const Part& first, const Part& rest);

// Two inputs whose rows go alike, which spares a GPU a launch. One more loop leads from the first to the
// second. It alone has a stride in kSlope, which marks it and keeps it from merging with another.
std::optional<Part> join_rows(const Part& first, const Part& rest);

// The result starts with the first of the parts, joined or not. It is empty if no two can be joined.
std::vector<Part> join_parts(const std::vector<Part>& parts, Join join);

// Calls plan(parts) with the joined parts, and with the parts as they are if no kernel takes those.
template <class Plan>
Status plan_joined_or_apart(const std::vector<Part>& parts, Join join, Plan plan) {
  const std::vector<Part> joined = join_parts(parts, join);
  return !joined.empty() && plan(joined).ok() ? Status() : plan(parts);
}

}  // namespace riffle::detail
