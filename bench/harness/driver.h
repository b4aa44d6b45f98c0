// Calls into a driver that is loaded at run time, with the types that its SDK's header declares. The harness
// has its own such headers in sdk/, and the tests of a driver's objects take the real ones.
#pragma once

#include "gpu/library.h"

namespace riffle::test {

// Throws std::runtime_error if the library or the function is missing.
void* driver_function(detail::gpu::Library library, const char* name);

// Throws std::runtime_error unless `code` is 0.
void check_driver(int code, const char* call);

}  // namespace riffle::test

#define RIFFLE_QUOTE(name) #name

// A pointer to the function. Being a macro, it follows the SDK's own, such as cuMemAlloc to cuMemAlloc_v2.
#define RIFFLE_DRIVER_FUNCTION(library, name)                                                \
  [] {                                                                                       \
    static void* const found = ::riffle::test::driver_function(library, RIFFLE_QUOTE(name)); \
    return reinterpret_cast<decltype(&(name))>(found);                                       \
  }()
