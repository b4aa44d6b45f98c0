// Reads DLPack's DLTensor. Its layout and codes are a fixed ABI, stated here so that building Riffle needs no
// dlpack.h; the tests use the real header.
#include <cstring>

#include "c/call.h"

namespace riffle::detail {
namespace {

struct DlTensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;
};

enum DlDevice { kCpu = 1, kCuda = 2, kCudaHost = 3, kOpenCl = 4, kCudaManaged = 13 };
enum DlCode { kInt, kUInt, kFloat, kBfloat = 4, kComplex, kBool, kFirstFloat8, kLastFloat8 = 14 };

struct Type {
  DlCode code;
  DType dtype;
};
constexpr Type kTypes[] = {
    {kBool, boolean}, {kInt, i8},      {kInt, i16},     {kInt, i32},      {kInt, i64},       {kUInt, u8},
    {kUInt, u16},     {kUInt, u32},    {kUInt, u64},    {kFloat, f16},    {kFloat, f32},     {kFloat, f64},
    {kBfloat, bf16},  {kComplex, c32}, {kComplex, c64}, {kComplex, c128}, {kFirstFloat8, f8}};

riffle_dtype dtype_of(const DlTensor& tensor, CCall& call) {
  const int code = tensor.code > kFirstFloat8 && tensor.code <= kLastFloat8 ? int{kFirstFloat8} : tensor.code;
  for (const Type& type : kTypes) {
    if (type.code == code && 8 * size_of(type.dtype) == tensor.bits && tensor.lanes == 1) return type.dtype;
  }
  call.fail(Code::unsupported, "no dtype has DLPack's code %d, %d bits and %d lanes", tensor.code,
            tensor.bits, tensor.lanes);
  return {};
}

riffle_memory_kind kind_of(const DlTensor& tensor, CCall& call) {
  switch (tensor.device_type) {
    case kCpu:
      return RIFFLE_HOST_POINTER;
    case kCuda:
      return RIFFLE_CUDA_POINTER;
    case kOpenCl:
      return RIFFLE_CL_BUFFER;
    case kCudaHost:
    case kCudaManaged:
      return RIFFLE_POINTER;  // both the CPU and CUDA reach these
    default:
      call.fail(Code::unsupported, "no back end serves DLPack's device type %d", tensor.device_type);
      return {};
  }
}

}  // namespace
}  // namespace riffle::detail

riffle_code riffle_from_dlpack(const riffle_dltensor* source, riffle_tensor* view) {
  using namespace riffle::detail;
  CCall call("from_dlpack");
  if (!call.require("source", source) || !call.require("view", view)) return report(call.status());

  DlTensor tensor;
  std::memcpy(&tensor, source, sizeof tensor);
  if (tensor.ndim < 0) call.fail(riffle::Code::invalid_argument, "ndim is %d", tensor.ndim);
  const riffle_tensor result{{tensor.data, static_cast<size_t>(tensor.byte_offset), kind_of(tensor, call)},
                             dtype_of(tensor, call),
                             static_cast<size_t>(tensor.ndim),
                             tensor.shape,
                             tensor.strides};
  if (call.status().ok()) *view = result;
  return report(call.status());
}
