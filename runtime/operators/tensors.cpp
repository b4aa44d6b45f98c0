#include "operators/tensors.h"

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <iterator>

#include "operators/error.h"

namespace riffle {
namespace {

struct TypeInfo {
  const char* name;
  int size, alignment;
};

// In DType's order.
constexpr TypeInfo kTypes[] = {
    {"bool", 1, 1}, {"i8", 1, 1},    {"u8", 1, 1},     {"f8", 1, 1},     {"i16", 2, 2},
    {"u16", 2, 2},  {"f16", 2, 2},   {"bf16", 2, 2},   {"i32", 4, 4},    {"u32", 4, 4},
    {"f32", 4, 4},  {"c32", 4, 2},   {"i64", 8, 8},    {"u64", 8, 8},    {"f64", 8, 8},
    {"c64", 8, 4},  {"c128", 16, 8}, {"f8e4m3", 1, 1}, {"f8e5m2", 1, 1},
};

TypeInfo info_of(DType dtype) {
  return static_cast<size_t>(dtype) < std::size(kTypes) ? kTypes[dtype] : TypeInfo{"unknown", 0, 0};
}

}  // namespace

size_t size_of(DType dtype) noexcept { return info_of(dtype).size; }
const char* name_of(DType dtype) noexcept { return info_of(dtype).name; }

namespace detail {
namespace {

// Far beyond any memory, and small enough that the planner's products of an extent and a stride cannot
// overflow.
constexpr int64_t kMaxBytes = int64_t{1} << 60;

bool multiply(int64_t& product, int64_t factor) {
  return !__builtin_mul_overflow(product, factor, &product) && product <= kMaxBytes && product >= -kMaxBytes;
}

Status check_storage(const char* name, const TensorDesc& tensor) {
  if (tensor.storage != Storage::image) {
    return invalid("%s has the unknown storage %d", name, static_cast<int>(tensor.storage));
  }
  if (tensor.dtype != f16 && tensor.dtype != f32) {
    return invalid("%s is an image of %s; images hold f16 or f32", name, name_of(tensor.dtype));
  }
  return tensor.strides.empty() ? Status() : invalid("%s is an image, which takes no strides", name);
}

// The search for two elements at one address gives up after so many.
constexpr int kMostTries = 1 << 20;

struct Reach {
  int64_t stride, most;  // of an axis, in increasing order of stride; `most` is extent - 1
  int64_t below;         // what the axes before it reach together
};

// Whether `target` is a sum of stride * index with |index| <= most, over the first `count` axes and, unless
// `moved`, not all indices 0. True too once the budget is spent.
bool reaches(const Reach* axes, int count, int64_t target, bool moved, int& budget) {
  if (count == 0) return moved && target == 0;
  const Reach& axis = axes[count - 1];
  const int64_t first = std::max(moved ? -axis.most : 0, (target - axis.below) / axis.stride);
  const int64_t last = std::min(axis.most, (target + axis.below) / axis.stride);
  for (int64_t i = first; i <= last; ++i) {
    if (--budget < 0 || reaches(axes, count - 1, target - i * axis.stride, moved || i != 0, budget))
      return true;
  }
  return false;
}

}  // namespace

int alignment_of(DType dtype) { return info_of(dtype).alignment; }

Status check_tensor(const char* name, const TensorDesc& tensor, Span& span) {
  const Dims& shape = tensor.shape;
  const int size = info_of(tensor.dtype).size;
  if (size == 0) return invalid("%s has the unknown type %d", name, static_cast<int>(tensor.dtype));
  if (shape.size() > kMaxRank)
    return invalid("%s has rank %zu; the most is %zu", name, shape.size(), kMaxRank);
  if (!tensor.strides.empty() && tensor.strides.size() != shape.size()) {
    return invalid("%s has %zu strides for its rank of %zu", name, tensor.strides.size(), shape.size());
  }
  if (tensor.storage != Storage::linear) RIFFLE_TRY(check_storage(name, tensor));

  int64_t bytes = size;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0)
      return invalid("%s has a negative extent: its shape is %s", name, ListText(shape).c_str());
    empty = empty || extent == 0;
    if (extent != 0 && !multiply(bytes, extent)) {
      return invalid("the size of %s overflows: its shape is %s", name, ListText(shape).c_str());
    }
  }
  span = {0, empty ? 0 : tensor.strides.empty() ? bytes : size};
  for (size_t axis = 0; axis < tensor.strides.size() && !empty; ++axis) {
    int64_t reach = (shape[axis] - 1) * size;
    const bool fits = multiply(reach, tensor.strides[axis]);
    if (fits) (reach < 0 ? span.low : span.high) += reach;
    if (!fits || span.high - span.low > kMaxBytes) {
      return invalid("the span of %s overflows: its strides are %s", name, ListText(tensor.strides).c_str());
    }
  }
  return {};
}

Status check_like(const char* name, const TensorDesc& tensor, DType dtype, const Dims& shape, Span& span) {
  RIFFLE_TRY(check_tensor(name, tensor, span));
  if (tensor.dtype != dtype) {
    return invalid("%s has type %s; expected %s", name, name_of(tensor.dtype), name_of(dtype));
  }
  if (tensor.shape != shape) {
    return invalid("%s has shape %s; expected %s", name, ListText(tensor.shape).c_str(),
                   ListText(shape).c_str());
  }
  return {};
}

Status check_distinct(const char* name, const TensorDesc& tensor) {
  if (tensor.strides.empty()) return {};
  Reach axes[kMaxRank];
  int count = 0;
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1) axes[count++] = {std::abs(tensor.strides[axis]), tensor.shape[axis] - 1, 0};
  }
  std::sort(axes, axes + count, [](const Reach& a, const Reach& b) { return a.stride < b.stride; });
  bool nested = true;
  for (int i = 0; i < count; ++i) {
    if (i > 0) axes[i].below = axes[i - 1].below + axes[i - 1].stride * axes[i - 1].most;
    nested = nested && axes[i].stride > axes[i].below;
  }
  // Axes that interleave, as strides 2 and 3 do, may still be distinct. In general that is NP-hard to decide.
  int budget = kMostTries;
  if (nested || (axes[0].stride != 0 && !reaches(axes, count, 0, false, budget))) return {};
  return invalid("%s %s itself: its shape is %s and its strides are %s", name,
                 budget < 0 ? "may overlap" : "overlaps", ListText(tensor.shape).c_str(),
                 ListText(tensor.strides).c_str());
}

Status find_axis(int64_t given, const Dims& shape, size_t& axis) {
  const auto rank = static_cast<int64_t>(shape.size());
  if (given < -rank || given >= rank)
    return invalid("axis is %" PRId64 ", which is out of range for rank %" PRId64, given, rank);
  axis = static_cast<size_t>(given < 0 ? given + rank : given);
  return {};
}

Dims dense_strides(const Dims& shape) {
  Dims strides = shape;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Dims strides_of(const TensorDesc& tensor) {
  return tensor.strides.empty() ? dense_strides(tensor.shape) : tensor.strides;
}

int64_t element_count(const Dims& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

ImageShape::ImageShape(const Dims& shape) {
  for (const int64_t extent : shape) {
    n *= c;
    c = h;
    h = w;
    w = extent;
  }
}

}  // namespace detail
}  // namespace riffle
