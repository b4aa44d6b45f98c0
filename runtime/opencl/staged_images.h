// A chain that pads, concatenates or converts, with images among its tensors. Its kernels are generated, and
// Halide cannot address an image. So the image kernel first copies each input image into a dense buffer, and
// last copies the result out of one.
#pragma once

#include "opencl/kernels.h"
#include "planning/backend.h"

namespace riffle::detail::opencl {

// The same call's footprint, with a buffer in the place of each image.
Footprint without_images(Footprint footprint);

// `executable` was planned for that footprint, and becomes one for the request's.
Status stage_images(const Request& request, const Place& place, std::unique_ptr<const Executable>& executable,
                    Outline& outline);

}  // namespace riffle::detail::opencl
