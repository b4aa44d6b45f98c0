#include "harness/driver.h"

#include <dlfcn.h>

#include <stdexcept>
#include <string>

namespace riffle::test {

void* driver_function(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  void* function = handle == nullptr ? nullptr : dlsym(handle, name);
  if (function == nullptr) throw std::runtime_error(dlerror());
  return function;
}

void check_driver(int code, const char* call) {
  if (code != 0) throw std::runtime_error(std::string(call) + " failed with code " + std::to_string(code));
}

}  // namespace riffle::test
