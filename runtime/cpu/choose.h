// Which of the kernels that match is the fastest, and with what blocking.
#pragma once

#include <string>

#include "cpu/heuristics.h"
#include "riffle/status.h"

namespace riffle::detail::cpu {

struct Ranked {
  std::optional<Match> match;  // none if no kernel can serve
  Estimate estimate{1e3};
};

// Of the kernels that the machine runs, apart from `excluded`.
Ranked fastest(const Situation& situation, const Variant* excluded = nullptr);

// Matches, chooses what `wanted` leaves open, and cuts. Code::unsupported if its variant cannot serve.
Status make_program(const Nest& nest, const Choice& wanted, const Machine& machine, Placement placement,
                    Program& program);

// For people: the estimate of this kernel, beside that of its best rival.
std::string explain(const Nest& nest, const Variant& variant, const Machine& machine, Placement placement);

}  // namespace riffle::detail::cpu
