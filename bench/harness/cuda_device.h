// The CUDA driver, for code that needs more than a TestDevice. Only if RIFFLE_HAS_CUDA is 1.
#pragma once

#include <cuda.h>

#include "harness/device.h"
#include "harness/driver.h"

#define RIFFLE_CU_FUNCTION(name) \
  RIFFLE_DRIVER_FUNCTION(::riffle::detail::gpu::Library({"libcuda.so.1"}), name)
// Calls the function, and throws if it fails.
#define RIFFLE_CU(name, ...) ::riffle::test::check_driver(RIFFLE_CU_FUNCTION(name)(__VA_ARGS__), #name)

namespace riffle::test {

// A new stream in the thread's current context, which must be current for each call of the result.
std::unique_ptr<TestDevice> open_current_cuda_context();

// As open_device, but it throws.
std::unique_ptr<TestDevice> open_cuda(int ordinal = 0);

}  // namespace riffle::test
