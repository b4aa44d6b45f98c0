// The rules for whatever a choice leaves open. docs/architecture.md gives the reasons.
#pragma once

#include "cpu/grouping.h"
#include "planning/choice.h"

namespace riffle::detail::cpu {

// Null if no variant can serve.
const Variant* best_variant(const Forms& forms);

// Fills in the blocking for choice.variant.
void complete(const Forms& forms, Choice& choice);

}  // namespace riffle::detail::cpu
