// Calls in which the input, the output or the slope is an image.
#pragma once

#include "opencl/kernels.h"
#include "planning/backend.h"

namespace riffle::detail::opencl {

Status plan_images(const Request& request, const Place& place, std::unique_ptr<const Executable>& executable,
                   Outline& outline);

}  // namespace riffle::detail::opencl
