// Calls into a driver that is loaded at run time, with the types that its SDK's header declares.
#pragma once

namespace riffle::test {

// Throws std::runtime_error if the library or the function is missing.
void* driver_function(const char* library, const char* name);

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
