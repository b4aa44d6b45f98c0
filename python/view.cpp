#include "view.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <cstring>

namespace riffle::python {
namespace {

namespace nb = nanobind;
using nb::dlpack::dltensor;

// DLPack's DLManagedTensorVersioned.
struct Versioned {
  uint32_t major, minor;
  void* context;
  void (*deleter)(Versioned*);
  uint64_t flags;
  dltensor tensor;
};

// NumPy's PyArrayInterface.
struct ArrayInterface {
  int two, rank;
  char kind;
  int item_size, flags;
  const intptr_t *shape, *strides;
  void* data;
};

enum : uint8_t { kInt, kUint, kFloat, kBfloat = 4, kComplex, kBool };

DType dtype_of(nb::dlpack::dtype type) {
  struct Known {
    uint8_t code, bits;
    DType dtype;
  };
  static constexpr Known kKnown[] = {
      {kBool, 8, boolean}, {kInt, 8, i8},     {kUint, 8, u8},      {kInt, 16, i16},
      {kUint, 16, u16},    {kFloat, 16, f16}, {kBfloat, 16, bf16}, {kInt, 32, i32},
      {kUint, 32, u32},    {kFloat, 32, f32}, {kComplex, 32, c32}, {kInt, 64, i64},
      {kUint, 64, u64},    {kFloat, 64, f64}, {kComplex, 64, c64}, {kComplex, 128, c128}};
  for (const Known& known : kKnown) {
    if (type.lanes == 1 && known.code == type.code && known.bits == type.bits) return known.dtype;
  }
  if (type.bits * type.lanes == 8) return f8;
  throw nb::type_error("its elements are of a type that Riffle does not take");
}

}  // namespace

// The capsule is never marked as used, so it frees the tensor when the view lets go of it.
View View::from_dlpack(const nb::capsule& capsule) {
  enum : int { kCpu = 1, kCuda, kPinned, kManaged = 13 };
  View view{capsule};
  const char* name = capsule.name() == nullptr ? "" : capsule.name();
  const auto* versioned = static_cast<const Versioned*>(capsule.data());
  const auto* tensor = static_cast<const dltensor*>(capsule.data());
  if (std::strcmp(name, "dltensor_versioned") == 0 && versioned->major == 1) {
    tensor = &versioned->tensor;
    view.writable = (versioned->flags & 3U) == 0;  // neither read-only nor a copy
  } else if (std::strcmp(name, "dltensor") != 0) {
    throw nb::type_error("its __dlpack__ gave no tensor of DLPack 0 or 1");
  }
  const int device = tensor->device.device_type;
  if (device == kCuda || device == kManaged) {
    view.gpu = tensor->device.device_id;
  } else if (device != kCpu && device != kPinned) {
    throw nb::value_error("it is on a device that is neither the CPU nor CUDA");
  }
  const auto rank = static_cast<size_t>(tensor->ndim);
  view.data = static_cast<char*>(tensor->data) + tensor->byte_offset;
  view.desc = {dtype_of(tensor->dtype),
               {tensor->shape, rank},
               {tensor->strides, tensor->strides == nullptr ? 0 : rank}};
  // CuPy divides a negative stride in bytes as an unsigned number. This undoes that, and changes no other
  // stride.
  const auto size = static_cast<int64_t>(size_of(view.desc.dtype));
  for (size_t axis = 0; axis < std::min(view.desc.strides.size(), kMaxRank); ++axis) {
    view.desc.strides[axis] =
        static_cast<int64_t>(static_cast<uint64_t>(view.desc.strides[axis]) * size) / size;
  }
  return view;
}

std::optional<DType> View::numpy_number(const nb::capsule& capsule) {
  constexpr int kNotSwapped = 0x200;
  const auto& array = *static_cast<const ArrayInterface*>(capsule.data());
  const bool plain = array.kind == 'i' || array.kind == 'u' || (array.kind == 'f' && array.item_size > 1);
  if (!plain || array.item_size > 8 || (array.flags & kNotSwapped) == 0) return {};
  return dtype_of({static_cast<uint8_t>(array.kind == 'i'   ? kInt
                                        : array.kind == 'u' ? kUint
                                                            : kFloat),
                   static_cast<uint8_t>(8 * array.item_size), 1});
}

View View::from_numpy(const nb::capsule& capsule, int dtype) {
  constexpr int kContiguous = 0x1;
  constexpr int kWritable = 0x400;
  const auto& array = *static_cast<const ArrayInterface*>(capsule.data());
  View view{capsule,
            array.data,
            {static_cast<DType>(dtype), {array.shape, static_cast<size_t>(array.rank)}},
            -1,
            (array.flags & kWritable) != 0};
  for (int axis = 0; axis < array.rank && (array.flags & kContiguous) == 0; ++axis) {
    if (array.shape[axis] > 1 && array.strides[axis] % array.item_size != 0)
      throw nb::value_error("its strides are no multiples of its element's size");
    view.desc.strides.push_back(array.strides[axis] / array.item_size);
  }
  return view;
}

}  // namespace riffle::python
