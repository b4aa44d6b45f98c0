// Runs a program on threads.
#pragma once

#include "cpu/program.h"
#include "planning/backend.h"

namespace riffle::detail::cpu {

Status run(const Program& program, const Arguments& arguments, const Cpu& cpu);

// Only kernels that were built with assertions can fail.
Status assertion_failed(const Variant& variant);

// A small program of plain movement with no stage, on this thread and with little stack. False if a kernel's
// assertion failed. If it streams its cells, the caller fences them. A kernel that can look ahead does so in
// the tensor `side`, by `ahead` bytes.
bool run_unstaged(const Program& program, const Arguments& arguments, Operand side, int64_t ahead);

}  // namespace riffle::detail::cpu
