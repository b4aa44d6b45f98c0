// This folder holds every use of Halide's internal interfaces, which may change in any release. A pass or an
// edit fails the build if it finds nothing to do, and its header says when it can go.
#pragma once

#include <memory>
#include <string>

#include "Halide.h"

namespace riffle::generators {

using Generator = std::unique_ptr<Halide::Internal::AbstractGenerator>;
using Pass = std::shared_ptr<Halide::Internal::IRMutator>;

// Runs `pass`, and throws if that changes nothing.
Pass must_match(Pass pass, std::string name);

Pass in_turn(Pass first, Pass second);

// Has the whole nest twice: as `pass` leaves it where `wanted` holds at run time, and otherwise as it was.
Pass where(const Halide::Expr& wanted, Pass pass);

// The update's points may be visited in any order. Halide cannot prove that of offsets that it looks up.
void declare_independent(const Halide::Func& f);

// A call that a later pass or edit spells out.
Halide::Expr placeholder(Halide::Type result, const char* function,
                         const std::vector<Halide::Expr>& arguments);

}  // namespace riffle::generators
