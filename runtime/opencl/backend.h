#pragma once

#include "planning/backend.h"

namespace riffle::detail::opencl {

const BackendImpl& backend();

// See release_opencl_context.
void release(_cl_context* context) noexcept;

}  // namespace riffle::detail::opencl
