#include "harness/driver.h"

#include <stdexcept>
#include <string>

namespace riffle::test {

void* driver_function(detail::gpu::Library library, const char* name) {
  if (!library.loaded()) throw std::runtime_error("the driver cannot be loaded");
  void* function = nullptr;
  library.find(name, function);
  if (function == nullptr) throw std::runtime_error(std::string("the driver lacks ") + name);
  return function;
}

void check_driver(int code, const char* call) {
  if (code != 0) throw std::runtime_error(std::string(call) + " failed with code " + std::to_string(code));
}

}  // namespace riffle::test
