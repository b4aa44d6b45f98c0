// Calls in which the input, the output or the slope is an image.
#pragma once

#include "opencl/kernels.h"
#include "planning/backend.h"

namespace riffle::detail::opencl {

Status plan_images(const Request& request, const Place& place, std::unique_ptr<const Executable>& executable,
                   Outline& outline);

// Its format and its size.
Status check_image(const char* name, ConstMemory memory, const ImageShape& shape, bool half);

}  // namespace riffle::detail::opencl
