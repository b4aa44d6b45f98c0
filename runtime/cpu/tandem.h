// PReLU with a movement that no fused kernel does well. The nest is cut into pieces that fit the second-level
// cache. One kernel moves a piece into the output, and another rectifies it there, so memory is passed once.
#pragma once

#include <optional>

#include "cpu/machine.h"
#include "cpu/program.h"
#include "planning/backend.h"

namespace riffle::detail::cpu {

enum Role : uint8_t { kMover, kRectifier };

struct Tandem {
  Tandem(const Nest& whole, const Machine& host);  // with no choices yet

  Nest nest;
  Machine machine;
  int64_t extents[Loops::kCapacity];  // of a whole piece; a loop's last may be shorter
  int64_t pieces = 1;
  Choice choices[2];  // by Role
};

// Whether a tandem can run this nest.
bool takes_tandem(const Nest& nest);

// Nothing if the nest is better left to one kernel. A chosen variant of plain movement is the mover, and asks
// for a tandem; any other forbids it.
std::optional<Tandem> plan_tandem(const Nest& nest, const Choice& choice, const Machine& machine);

// What the mover, or the rectifier, does to a whole piece.
Nest nest_of(const Tandem& tandem, Role role);
Status make_program(const Tandem& tandem, Role role, Program& program);

// `programs` are those of a whole piece, by Role. If it is null, they are made as each piece needs them.
Status run_tandem(const Tandem& tandem, const Program* programs, const Arguments& arguments, const Cpu& cpu);

}  // namespace riffle::detail::cpu
