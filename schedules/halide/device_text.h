// The PTX or OpenCL C of a GPU kernel.
#pragma once

#include <string>

#include "Halide.h"

namespace riffle::schedules {

// Without comments and indentation. Empty for a CPU kernel.
std::string device_source(const Halide::Module& module);

// In the format of runtime/gpu/packed_text.h.
std::string pack(const std::string& text);

}  // namespace riffle::schedules
