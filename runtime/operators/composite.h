// Chains that pad, concatenate or convert. Their result is a list of parts, each a nest with one source.
#pragma once

#include "operators/describe.h"

namespace riffle::detail {

// As describe(), whose errors these do not name yet. The second only finds the type and the shape.
Status describe_composite(const Problem& problem, Description& description) noexcept;
Status outline_composite(const Problem& problem, Description& description) noexcept;

}  // namespace riffle::detail
