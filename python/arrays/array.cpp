#include "arrays/array.h"

#include <algorithm>
#include <set>

#include "operators/tensors.h"
#include "operators/type_names.h"

namespace riffle::python {
namespace {

using detail::kLongTypeNames;

DType dtype_named(std::string_view name, int64_t size) {
  for (const auto& [known, dtype] : kLongTypeNames) {
    if (known == name) return dtype;
  }
  if (size == 1 && name.substr(0, 6) == "float8") return f8;
  // Any other is only bits.
  return size == 2 ? u16 : size == 4 ? u32 : size == 8 ? u64 : size == 16 ? c128 : u8;
}

}  // namespace

Element Element::named(std::string_view name, int64_t size) {
  static auto* const names = new std::set<std::string, std::less<>>();  // other threads may outlive statics
  auto known = names->find(name);
  if (known == names->end()) known = names->emplace(name).first;
  return {dtype_named(name, size), size, &*known};
}

std::optional<Element> Element::of_numbers(std::string_view name) {
  for (const auto& [known, dtype] : kLongTypeNames) {
    if (name == known || name == name_of(dtype)) return named(known, static_cast<int64_t>(size_of(dtype)));
  }
  return {};
}

bool Element::holds_numbers() const {
  return std::any_of(std::begin(kLongTypeNames), std::end(kLongTypeNames),
                     [&](const auto& number) { return number.first == *name; });
}

int64_t Array::bytes() const { return detail::element_count(shape) * element.size; }

bool Array::is_misaligned() const {
  if (element.dtype == u8) return false;
  uint64_t stride_bits = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) stride_bits |= shape[axis] > 1 ? strides[axis] : 0;
  const uintptr_t alignment = detail::alignment_of(element.dtype);
  return (stride_bits & (element.size - 1)) != 0 ||
         (reinterpret_cast<uintptr_t>(data) & (alignment - 1)) != 0;
}

TensorDesc Array::desc() const {
  TensorDesc desc(element.dtype, shape);
  if (strides == row_major_strides(shape, element.size)) return desc;
  for (const int64_t stride : strides)
    desc.strides.push_back(stride / static_cast<int64_t>(size_of(element.dtype)));
  return desc;
}

Dims row_major_strides(const Dims& shape, int64_t size) {
  Dims strides = shape;
  for (size_t axis = std::min(shape.size(), kMaxRank); axis-- > 0;) {
    strides[axis] = size;
    size *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
}

Dims scaled(Dims strides, int64_t size) {
  for (size_t axis = 0; axis < std::min(strides.size(), kMaxRank); ++axis)
    strides[axis] = static_cast<int64_t>(static_cast<uint64_t>(strides[axis]) * size);
  return strides;
}

nb::tuple tuple_of(const Dims& values) {
  nb::list list;
  for (const int64_t value : values) list.append(value);
  return nb::tuple(list);
}

Dims dims_of(nb::handle integers) {
  Dims values;
  for (const nb::handle value : nb::borrow<nb::tuple>(integers)) values.push_back(nb::cast<int64_t>(value));
  return values;
}

}  // namespace riffle::python
