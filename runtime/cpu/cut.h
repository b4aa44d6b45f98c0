// From a kernel and its blocking to a program.
#pragma once

#include "cpu/program.h"

namespace riffle::detail::cpu {

// `choice` is complete, and its variant is the match's. The program has its prefetching and staging.
void cut(const Match& match, const Choice& choice, Placement placement, Program& program);

}  // namespace riffle::detail::cpu
