#pragma once

#include "cpu/machine.h"
#include "planning/backend.h"

namespace riffle::detail::cpu {

const BackendImpl& backend();

// The back end's plan on any machine. It may run only on one that has its kernels' instructions.
Status plan_for(const Machine& machine, const Request& request, std::unique_ptr<const Executable>& executable,
                Outline& outline);

}  // namespace riffle::detail::cpu
