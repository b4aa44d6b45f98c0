// Runs a program on threads.
#pragma once

#include "cpu/program.h"
#include "planning/backend.h"

namespace riffle::detail::cpu {

Status run(const Program& program, const Arguments& arguments, const Cpu& cpu);

// Only kernels that were built with assertions can fail.
Status assertion_failed(const Variant& variant);

}  // namespace riffle::detail::cpu
