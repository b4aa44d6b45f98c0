#include "cuda/presence.h"

#include <cstdlib>
#include <cstring>

#include "cuda/driver.h"
#include "gpu/library.h"

namespace riffle::detail::cuda {
namespace {

// From the driver's management library, which a fork does not mind. 0 if it cannot tell.
unsigned installed_devices() {
  gpu::Library library({"libnvidia-ml.so.1"});
  if (!library.loaded()) return 0;
  int (*start)() = nullptr;
  int (*count_devices)(unsigned*) = nullptr;
  int (*stop)() = nullptr;
  library.find("nvmlInit_v2", start);
  library.find("nvmlDeviceGetCount_v2", count_devices);
  library.find("nvmlShutdown", stop);
  if (library.missing() != nullptr || start() != 0) return 0;
  unsigned count = 0;
  const bool is_counted = count_devices(&count) == 0;
  stop();
  return is_counted ? count : 0;
}

// CUDA takes the list up to its first entry that names no device.
bool shows_a_device(unsigned installed) {
  const char* list = std::getenv("CUDA_VISIBLE_DEVICES");
  if (list == nullptr || std::strncmp(list, "GPU-", 4) == 0 || std::strncmp(list, "MIG-", 4) == 0)
    return true;
  char* end = nullptr;
  return std::strtoul(list, &end, 10) < installed && end != list;
}

}  // namespace

Status check_presence() {
  const Driver& d = uninitialised_driver();
  if (!d.status.ok()) return d.status;
  int visible = 0;
  const bool is_initialised = d.count_devices(&visible) == 0;
  const unsigned installed = is_initialised ? 0 : installed_devices();
  if (installed == 0) return driver().status;
  return shows_a_device(installed)
             ? Status()
             : Status(Code::unavailable, "no CUDA device can be used: CUDA_VISIBLE_DEVICES names none");
}

}  // namespace riffle::detail::cuda
