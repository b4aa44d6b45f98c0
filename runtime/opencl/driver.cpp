#include "opencl/driver.h"

#include "opencl/driver_library.h"
#include "operators/error.h"

namespace riffle::detail::opencl {
namespace {

Status load(Driver& d) {
  gpu::Library library = open_library();
  if (const char* named = named_library(); named != nullptr && !library.loaded())
    return error(Code::unavailable, "RIFFLE_OPENCL_LIBRARY names '%s', which cannot be loaded", named);
  if (!library.loaded())
    return {Code::unavailable, "no OpenCL driver is installed: libOpenCL cannot be loaded"};
  library.find("clGetPlatformIDs", d.platforms);
  library.find("clGetDeviceIDs", d.devices);
  library.find("clGetDeviceInfo", d.device_info);
  library.find("clGetCommandQueueInfo", d.queue_info);
  library.find("clGetMemObjectInfo", d.memory_info);
  library.find("clGetImageInfo", d.image_info);
  library.find("clCreateBuffer", d.create_buffer);
  library.find("clReleaseMemObject", d.release_memory);
  library.find("clCreateProgramWithSource", d.create_program);
  library.find("clCreateProgramWithBinary", d.create_from_binary);
  library.find("clGetProgramInfo", d.program_info);
  library.find("clBuildProgram", d.build_program);
  library.find("clGetProgramBuildInfo", d.build_info);
  library.find("clReleaseProgram", d.release_program);
  library.find("clCreateKernel", d.create_kernel);
  library.find("clGetKernelWorkGroupInfo", d.kernel_info);
  library.find("clSetKernelArg", d.set_argument);
  library.find("clReleaseKernel", d.release_kernel);
  library.find("clEnqueueNDRangeKernel", d.enqueue);
  library.find("clEnqueueMarkerWithWaitList", d.enqueue_marker);
  library.find("clReleaseEvent", d.release_event);
  if (library.missing() == nullptr) return {};
  return error(Code::unavailable, "the OpenCL driver lacks %s; Riffle needs OpenCL 1.2", library.missing());
}

constexpr int kAllocationFailure = -4, kOutOfHostMemory = -6;

struct CodeName {
  int code;
  const char* name;
};
constexpr CodeName kCodeNames[] = {
    {kAllocationFailure, "CL_MEM_OBJECT_ALLOCATION_FAILURE"},
    {-5, "CL_OUT_OF_RESOURCES"},
    {kOutOfHostMemory, "CL_OUT_OF_HOST_MEMORY"},
    {-11, "CL_BUILD_PROGRAM_FAILURE"},
    {-30, "CL_INVALID_VALUE"},
    {-34, "CL_INVALID_CONTEXT"},
    {-36, "CL_INVALID_COMMAND_QUEUE"},
    {-38, "CL_INVALID_MEM_OBJECT"},
    {-54, "CL_INVALID_WORK_GROUP_SIZE"},
    {-57, "CL_INVALID_EVENT_WAIT_LIST"},
};

}  // namespace

const Driver& driver() {
  static const Driver loaded = [] {
    Driver d{};
    d.status = load(d);
    return d;
  }();
  return loaded;
}

std::string text_of(DeviceId device, Info info) {
  size_t size = 0;
  if (driver().device_info(device, info, 0, nullptr, &size) != 0) return {};
  std::string text(size, '\0');
  driver().device_info(device, info, size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

Status check(int code, const char* call) {
  if (code == 0) return {};
  const char* name = "an error";
  for (const CodeName& known : kCodeNames) name = known.code == code ? known.name : name;
  const bool lacks_memory = code == kAllocationFailure || code == kOutOfHostMemory;
  return error(lacks_memory ? Code::out_of_memory : Code::device_error, "%s failed with %s (%d)", call, name,
               code);
}

}  // namespace riffle::detail::opencl
