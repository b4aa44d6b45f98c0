// What a program looks up while it runs: the offsets of a strip's points, its sweeps, and the pattern.
#pragma once

#include "cpu/chunks.h"
#include "cpu/program.h"

namespace riffle::detail::cpu {

// The rest of the program is made.
void make_tables(const Match& match, const StripShape& shape, Program& program);

}  // namespace riffle::detail::cpu
