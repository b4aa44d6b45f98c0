// The rules for whatever a choice leaves open. docs/architecture.md gives the reasons.
#pragma once

#include "cpu/grouping.h"
#include "planning/choice.h"

namespace riffle::detail::cpu {

// Null if no variant can serve.
const Variant* best_variant(const Forms& forms, int64_t bytes);

// Fills in the blocking for choice.variant. `misaligned`: the output does not start on a cache line.
void complete(const Forms& forms, bool misaligned, Choice& choice);

}  // namespace riffle::detail::cpu
