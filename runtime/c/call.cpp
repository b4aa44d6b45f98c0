#include "c/call.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>

namespace riffle::detail {
namespace {

// Values pass between the two interfaces by a cast.
template <class Enum>
constexpr bool same(int constant, Enum value) {
  return constant == static_cast<int>(value);
}
static_assert(RIFFLE_MAX_RANK == kMaxRank && same(RIFFLE_OUT_OF_MEMORY, Code::out_of_memory));
static_assert(same(RIFFLE_F16, f16) && same(RIFFLE_F32, f32) && same(RIFFLE_F8E5M2, f8e5m2));
static_assert(same(RIFFLE_TRUNCATE, Rounding::truncate));
static_assert(same(RIFFLE_NHWC, Layout::nhwc) && same(RIFFLE_DCR, Order::dcr));
static_assert(same(RIFFLE_MODE_BROADCAST, Mode::broadcast) && same(RIFFLE_OPENCL, Backend::opencl));

// Of the first release, which is the least that any caller passes.
constexpr size_t kLeastDeviceSize = offsetof(riffle_device, cl_event_out) + sizeof(void*);

// Plain characters: a destructor to run at thread exit would keep dlclose from unloading the library.
thread_local char last_error[sizeof(Status)];

// A caller built against a later release may pass fields that this one does not know, if it leaves them zero.
bool sets_unknown_fields(const riffle_device& device) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(&device);
  return device.struct_size > sizeof device &&
         std::any_of(bytes + sizeof device, bytes + device.struct_size, [](auto byte) { return byte != 0; });
}

}  // namespace

riffle_code report(const Status& status) noexcept {
  if (!status.ok()) std::snprintf(last_error, sizeof last_error, "%s", status.message());
  return static_cast<riffle_code>(status.code());
}

CCall::CCall(const char* function, const riffle_device* device) noexcept : function_(function) {
  constexpr size_t kAbsurdSize = 4096;
  if (!device) return;
  if (device->struct_size < kLeastDeviceSize || device->struct_size > kAbsurdSize) {
    fail(Code::invalid_argument, "device.struct_size is %zu; set it to sizeof(riffle_device)",
         device->struct_size);
  } else if (sets_unknown_fields(*device)) {
    fail(Code::unsupported, "device sets a field that Riffle %s does not have", version());
  } else if (device->backend == RIFFLE_CPU) {
    device_ = Cpu{device->threads, device->parallel_for, device->parallel_for_context};
  } else if (device->backend == RIFFLE_CUDA) {
    device_ = Cuda{static_cast<CUstream_st*>(device->cuda_stream), device->cuda_check_pointers != 0};
  } else if (device->backend == RIFFLE_OPENCL) {
    device_ = OpenCl{static_cast<_cl_command_queue*>(device->cl_queue), device->cl_wait_count,
                     static_cast<_cl_event* const*>(device->cl_wait_list),
                     static_cast<_cl_event**>(device->cl_event_out)};
  } else {
    fail(Code::invalid_argument, "device.backend %d is unknown", device->backend);
  }
}

Dims CCall::dims(const char* name, const int64_t* values, size_t size) noexcept {
  if (values || size == 0) return {values, size};
  fail(Code::invalid_argument, "%s has %zu axes, but a null pointer for them", name, size);
  return {};
}

TensorDesc CCall::desc(const char* name, const riffle_tensor* tensor) noexcept {
  if (!require(name, tensor)) return {};
  return {static_cast<DType>(tensor->dtype), dims(name, tensor->shape, tensor->rank),
          Dims(tensor->strides, tensor->strides ? tensor->rank : 0),
          tensor->memory.kind == RIFFLE_CL_IMAGE ? Storage::image : Storage::linear};
}

Memory CCall::memory(const char* name, const riffle_memory* memory) noexcept {
  if (!memory) return {};
  void* data = const_cast<void*>(memory->data);
  switch (memory->kind) {
    case RIFFLE_CL_BUFFER:
      return ClBuffer{static_cast<_cl_mem*>(data), memory->offset};
    case RIFFLE_CL_IMAGE:
      if (memory->offset != 0) {
        fail(Code::invalid_argument, "%s is an image, so its offset must be 0, not %zu", name,
             memory->offset);
      }
      return ClImage{static_cast<_cl_mem*>(data)};
    case RIFFLE_HOST_POINTER:
      if (device_.backend() != Backend::cpu) {
        fail(Code::invalid_argument, "%s is host memory, but the device is not the CPU", name);
      }
      break;
    case RIFFLE_CUDA_POINTER:
      if (device_.backend() != Backend::cuda) {
        fail(Code::invalid_argument, "%s is CUDA memory, but the device is not CUDA", name);
      }
      break;
    case RIFFLE_POINTER:
      break;
    default:
      fail(Code::invalid_argument, "%s has the unknown memory kind %d", name, memory->kind);
  }
  return data ? static_cast<char*>(data) + memory->offset : nullptr;
}

Tensor CCall::tensor(const char* name, const riffle_tensor* tensor) noexcept {
  return {memory(name, tensor ? &tensor->memory : nullptr), desc(name, tensor)};
}

std::optional<TensorDesc> CCall::optional_desc(const char* name, const riffle_tensor* tensor) noexcept {
  if (!tensor) return std::nullopt;
  return desc(name, tensor);
}

std::optional<Tensor> CCall::optional_tensor(const char* name, const riffle_tensor* tensor) noexcept {
  if (!tensor) return std::nullopt;
  return this->tensor(name, tensor);
}

bool CCall::require(const char* name, const void* pointer) noexcept {
  if (!pointer) fail(Code::invalid_argument, "%s is null", name);
  return pointer != nullptr;
}

void CCall::fail(Code code, const char* format, ...) noexcept {
  if (!status_.ok()) return;
  char message[256];
  const auto prefix = static_cast<size_t>(std::snprintf(message, sizeof message, "%s: ", function_));
  va_list values;
  va_start(values, format);
  std::vsnprintf(message + prefix, sizeof message - prefix, format, values);
  va_end(values);
  status_ = Status(code, message);
}

}  // namespace riffle::detail

const char* riffle_last_error(void) { return riffle::detail::last_error; }
