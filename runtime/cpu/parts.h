// A composite chain on the CPU: its parts, one after another.
#pragma once

#include "cpu/machine.h"
#include "planning/backend.h"

namespace riffle::detail::cpu {

// As plan_for, of a request with parts.
Status plan_parts(const Machine& machine, const Request& request,
                  std::unique_ptr<const Executable>& executable, Outline& outline);

// The kernels and the movers that could be forced on a nest that converts.
std::vector<const Variant*> converting_candidates(const Nest& nest, const Machine& machine);

}  // namespace riffle::detail::cpu
