// Chains that pad, concatenate or convert. Their result is a list of parts, each a nest with one source.
#pragma once

#include "operators/describe.h"

namespace riffle::detail {

// As describe(), but an error does not start with the problem's name.
Status describe_composite(const Problem& problem, Description& description) noexcept;
// Likewise, and it only finds the type and the shape.
Status outline_composite(const Problem& problem, Description& description) noexcept;

}  // namespace riffle::detail
