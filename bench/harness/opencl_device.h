// The OpenCL driver, for code that needs more than a TestDevice. Only if RIFFLE_HAS_OPENCL is 1.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "harness/device.h"
#include "harness/driver.h"
#include "opencl/driver_library.h"

#define RIFFLE_CL_FUNCTION(name) RIFFLE_DRIVER_FUNCTION(::riffle::detail::opencl::open_library(), name)
// Calls the function, and throws if it fails.
#define RIFFLE_CL(name, ...) ::riffle::test::check_driver(RIFFLE_CL_FUNCTION(name)(__VA_ARGS__), #name)
// The same for a clCreate function: it gives a shared_ptr to the new object.
#define RIFFLE_CL_CREATE(name, release, ...) \
  ::riffle::test::create_object(#name, RIFFLE_CL_FUNCTION(name), RIFFLE_CL_FUNCTION(release), __VA_ARGS__)

namespace riffle::test {

template <class Create, class Object, class... Arguments>
std::shared_ptr<Object> create_object(const char* name, Create create, cl_int (*release)(Object*),
                                      Arguments... arguments) {
  cl_int code = CL_SUCCESS;
  Object* object = create(arguments..., &code);
  check_driver(code, name);
  return {object, release};
}

cl_context context_of(const TestDevice& device);
cl_device_id id_of(const TestDevice& device);

// As open_device, but it throws.
std::unique_ptr<TestDevice> open_opencl();

}  // namespace riffle::test
