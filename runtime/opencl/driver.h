// The part of OpenCL 1.2 that Riffle calls. It is declared here, so that building needs no SDK.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "riffle/device.h"
#include "riffle/tensor.h"

namespace riffle::detail::opencl {

using DeviceId = struct DeviceObject*;
using ProgramId = struct ProgramObject*;
using KernelId = struct KernelObject*;

// The standard's values.
enum Info : uint32_t {
  kMaxWorkGroupSize = 0x1004,
  kMaxWorkItemSizes = 0x1005,
  kImageSupport = 0x1016,
  kMaxConstantBufferSize = 0x1020,
  kMaxConstantArguments = 0x1021,
  kLocalMemorySize = 0x1023,
  kDeviceName = 0x102B,
  kDeviceVendor = 0x102C,
  kDriverVersion = 0x102D,
  kDeviceProfile = 0x102E,
  kDeviceVersion = 0x102F,
  kDeviceExtensions = 0x1030,
  kSingleConfig = 0x101B,
  kDoubleConfig = 0x1032,
  kQueueContext = 0x1090,
  kQueueDevice = 0x1091,
  kQueueProperties = 0x1093,
  kMemoryType = 0x1100,
  kMemoryFlags = 0x1101,
  kMemorySize = 0x1102,
  kMemoryHostPointer = 0x1103,
  kMemoryContext = 0x1106,
  kMemoryParent = 0x1107,
  kMemoryOffset = 0x1108,
  kImageFormat = 0x1110,
  kImageWidth = 0x1114,
  kImageHeight = 0x1115,
  kProgramDeviceCount = 0x1162,
  kProgramDevices = 0x1163,
  kProgramBinarySizes = 0x1165,
  kProgramBinaries = 0x1166,
  kBuildLog = 0x1183,
  kKernelWorkGroupSize = 0x11B0,
};
inline constexpr uint32_t kBufferType = 0x10F0, kImage2dType = 0x10F1;
inline constexpr uint32_t kRgba = 0x10B5, kHalfFloat = 0x10DD, kFloat = 0x10DE;
inline constexpr uint64_t kWriteOnly = 2, kReadOnly = 4, kUseHostPointer = 8;
inline constexpr uint64_t kOutOfOrder = 1;

template <class Object>
using GetInfo = int (*)(Object, Info, size_t size, void* value, size_t* needed);

struct Driver {
  Status status;  // if not ok, no function may be called

  int (*platforms)(uint32_t size, void** platforms, uint32_t* count);
  int (*devices)(void* platform, uint64_t type, uint32_t size, DeviceId*, uint32_t* count);
  GetInfo<DeviceId> device_info;
  GetInfo<_cl_command_queue*> queue_info;
  GetInfo<_cl_mem*> memory_info, image_info;
  _cl_mem* (*create_buffer)(_cl_context*, uint64_t flags, size_t size, void* host, int* code);
  int (*release_memory)(_cl_mem*);
  ProgramId (*create_program)(_cl_context*, uint32_t count, const char** sources, const size_t*, int* code);
  ProgramId (*create_from_binary)(_cl_context*, uint32_t count, const DeviceId*, const size_t* sizes,
                                  const char** binaries, int* codes, int* code);
  GetInfo<ProgramId> program_info;
  int (*build_program)(ProgramId, uint32_t count, const DeviceId*, const char* options, void*, void*);
  int (*build_info)(ProgramId, DeviceId, Info, size_t, void*, size_t*);
  int (*release_program)(ProgramId);
  KernelId (*create_kernel)(ProgramId, const char* name, int* code);
  int (*kernel_info)(KernelId, DeviceId, Info, size_t, void*, size_t*);
  int (*set_argument)(KernelId, uint32_t index, size_t size, const void* value);
  int (*release_kernel)(KernelId);
  int (*enqueue)(_cl_command_queue*, KernelId, uint32_t dimensions, const size_t* offset,
                 const size_t* global, const size_t* local, uint32_t wait_count, _cl_event* const* wait_list,
                 _cl_event** event);
  int (*enqueue_marker)(_cl_command_queue*, uint32_t wait_count, _cl_event* const* wait_list,
                        _cl_event** event);
  int (*release_event)(_cl_event*);
};

const Driver& driver();

// Ok for 0; otherwise names the call and the code.
Status check(int code, const char* call);

template <class Object, class Value>
Status query(GetInfo<Object> get, Object object, Info info, Value& value) {
  return check(get(object, info, sizeof value, static_cast<void*>(&value), nullptr),
               "an OpenCL query");  // NOLINT(bugprone-sizeof-expression)
}

// Empty if the driver does not answer.
std::string text_of(DeviceId device, Info info);

template <class Object>
using Owned = std::unique_ptr<Object, int (*)(Object*)>;

}  // namespace riffle::detail::opencl
