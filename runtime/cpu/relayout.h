// Backward whose x or dy has another layout than dx. That tensor is first moved into dx, and a kernel of rows
// then works there in place, which is faster than loading its elements one by one, or than taking short rows.
#pragma once

#include <optional>

#include "cpu/program.h"
#include "planning/backend.h"

namespace riffle::detail::cpu {

// kIn or kGrad, or nothing if the nest is left to one kernel. A chosen kernel that takes any layout forbids a
// move.
std::optional<Operand> operand_to_move(const Nest& nest, const Choice& choice, Placement placement);

// The two passes.
Nest move_into_dx(const Nest& nest, Operand moved);
Nest backward_in_dx(const Nest& nest, Operand moved);
Arguments arguments_of_move(Arguments arguments, Operand moved);
Arguments arguments_in_dx(Arguments arguments, Operand moved);

}  // namespace riffle::detail::cpu
