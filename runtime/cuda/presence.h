#pragma once

#include "riffle/status.h"

namespace riffle::detail::cuda {

// Whether there is a driver and a device. Where it can, it leaves CUDA uninitialised: the child of a process
// that has initialised it cannot use it.
Status check_presence();

}  // namespace riffle::detail::cuda
