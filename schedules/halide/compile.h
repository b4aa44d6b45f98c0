// From a declaration to a Halide module that needs no Halide runtime.
#pragma once

#include <string>

#include "schedules/catalog.h"

namespace riffle::schedules {

// The Halide target for Riffle's target on a platform such as "x86-64-linux".
Halide::Target halide_target(const std::string& platform, Target target, bool checked);

// Sets the options of LLVM that Halide has no interface to. It comes before any compiling.
void configure_llvm_for(const std::string& platform);

// The name of the kernel's function. Its entry, which takes an array, is this with "_argv".
std::string symbol_of(const Declaration& declaration);

Halide::Module compile(const Declaration& declaration, const Halide::Target& target);

}  // namespace riffle::schedules
