#include "engine.h"

#include <iterator>

#include "operators/error.h"

namespace riffle::ort {
namespace {

// By the numbers of ONNX's TensorProto.DataType. The later ones are no whole bytes.
constexpr std::optional<DType> kTypes[] = {{},  f32, u8,  i8,  u16,  i16,  i32, i64, {}, boolean, f16,
                                           f64, u32, u64, c64, c128, bf16, f8,  f8,  f8, f8};

}  // namespace

std::optional<DType> dtype_of(int64_t onnx_type) {
  return static_cast<size_t>(onnx_type) < std::size(kTypes) ? kTypes[onnx_type] : std::nullopt;
}

OrtStatus* Engine::to_engine(const Status& status) const {
  if (status.ok()) return nullptr;
  return CreateStatus.in(api_)(status.code() == Code::invalid_argument ? kInvalidArgument : kFail,
                               detail::within("Riffle", status).message());
}

Status Engine::from_engine(OrtStatus* status) const {
  if (status == nullptr) return {};
  const Owned<OrtStatus> owned = own(status, ReleaseStatus);
  return {Code::device_error, GetErrorMessage.in(api_)(status)};
}

Status Engine::view(const OrtValue* value, TensorView& tensor) const {
  if (value == nullptr) return detail::invalid("an input is missing");
  OrtTensorTypeAndShapeInfo* info = nullptr;
  RIFFLE_TRY(call(GetTensorTypeAndShape, value, &info));
  const auto owned = own(info, ReleaseTensorTypeAndShapeInfo);
  int type = kAnyType;
  size_t rank = 0;
  RIFFLE_TRY(call(GetTensorElementType, info, &type));
  RIFFLE_TRY(call(GetDimensionsCount, info, &rank));
  const std::optional<DType> dtype = dtype_of(type);
  if (!dtype) return detail::invalid("a tensor has ONNX's type %d; expected numbers of whole bytes", type);
  if (rank > kMaxRank) return detail::invalid("a tensor has rank %zu; the most is %zu", rank, kMaxRank);
  int64_t extents[kMaxRank];
  RIFFLE_TRY(call(GetDimensions, info, extents, rank));
  tensor.dtype = *dtype;
  tensor.shape = {extents, rank};
  return call(GetTensorMutableData, const_cast<OrtValue*>(value), &tensor.data);
}

Status Engine::read_attribute(const OrtKernelInfo* info, const char* name, std::string& text) const {
  size_t size = 0;  // with a closing null
  RIFFLE_TRY(call(KernelInfoGetAttribute_string, info, name, nullptr, &size));
  text.resize(size);
  RIFFLE_TRY(call(KernelInfoGetAttribute_string, info, name, text.data(), &size));
  text.pop_back();
  return {};
}

}  // namespace riffle::ort
