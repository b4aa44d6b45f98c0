#include "cuda/driver.h"

#include "gpu/library.h"
#include "operators/error.h"

namespace riffle::detail::cuda {
namespace {

Status load(Driver& d) {
  gpu::Library library({"libcuda.so.1"});
  if (!library.loaded())
    return {Code::unavailable, "no CUDA driver is installed: libcuda.so.1 cannot be loaded"};
  library.find("cuInit", d.init);
  library.find("cuDeviceGetCount", d.count_devices);
  library.find("cuGetErrorName", d.error_name);
  library.find("cuDeviceGetName", d.device_name);
  library.find("cuCtxGetCurrent", d.current_context);
  library.find("cuCtxGetDevice", d.current_device);
  library.find("cuCtxPushCurrent_v2", d.push_context);
  library.find("cuCtxPopCurrent_v2", d.pop_context);
  library.find("cuDevicePrimaryCtxRetain", d.retain_primary);
  library.find("cuDevicePrimaryCtxRelease_v2", d.release_primary);
  library.find("cuStreamGetCtx", d.stream_context);
  library.find("cuPointerGetAttribute", d.pointer_attribute);
  library.find("cuEventCreate", d.create_event);
  library.find("cuEventRecord", d.record_event);
  library.find("cuStreamWaitEvent", d.wait_for_event);
  library.find("cuEventDestroy_v2", d.destroy_event);
  library.find("cuLibraryLoadData", d.load_library);
  library.find("cuLibraryGetKernel", d.library_kernel);
  library.find("cuKernelGetFunction", d.kernel_function);
  library.find("cuFuncGetAttribute", d.function_attribute);
  library.find("cuLaunchKernel", d.launch);
  if (library.missing() != nullptr) {
    return error(Code::unavailable, "the CUDA driver lacks %s; Riffle needs one for CUDA 12.0 or later",
                 library.missing());
  }
  return {};
}

Status initialise(const Driver& d) {
  const Status status = d.check(d.init(0), "cuInit");
  return status.ok() ? status : error(Code::unavailable, "no CUDA device can be used: %s", status.message());
}

}  // namespace

Status Driver::failure(int code, const char* call) const {
  constexpr int kOutOfMemory = 2;
  const char* name = nullptr;
  if (error_name(code, &name) != 0 || name == nullptr) name = "an unknown error";
  return error(code == kOutOfMemory ? Code::out_of_memory : Code::device_error, "%s failed with %s (%d)",
               call, name, code);
}

const Driver& uninitialised_driver() {
  static const Driver loaded = [] {
    Driver d{};
    d.status = load(d);
    return d;
  }();
  return loaded;
}

const Driver& driver() {
  static const Driver ready = [] {
    Driver d = uninitialised_driver();
    if (d.status.ok()) d.status = initialise(d);
    return d;
  }();
  return ready;
}

}  // namespace riffle::detail::cuda
