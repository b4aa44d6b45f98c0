// The PTX or OpenCL C of a GPU kernel.
#pragma once

#include <string>

#include "Halide.h"
#include "kernels/variant.h"

namespace riffle::schedules {

// Without comments and indentation. Empty for a CPU kernel.
std::string device_source(const Halide::Module& module, const detail::Variant& variant);

// In the format of runtime/gpu/packed_text.h.
std::string pack(const std::string& text);

}  // namespace riffle::schedules
