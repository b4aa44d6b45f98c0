// Checks of one tensor, and the bytes that it covers.
#pragma once

#include <cstdint>

#include "riffle/status.h"
#include "riffle/tensor.h"

namespace riffle::detail {

// What a pointer must be aligned to: the element, or a complex number's part.
int alignment_of(DType dtype);

// A tensor's bytes, from its first element: [low, high). Both are 0 if it is empty.
struct Span {
  int64_t low = 0;
  int64_t high = 0;

  bool empty() const { return low == high; }
};

// The type, the rank, the extents and that no size overflows.
Status check_tensor(const char* name, const TensorDesc& tensor, Span& span);

// The same, and that it has this type and shape.
Status check_like(const char* name, const TensorDesc& tensor, DType dtype, const Dims& shape, Span& span);

// That no two elements of a valid, non-empty tensor share an address.
Status check_distinct(const char* name, const TensorDesc& tensor);

// A negative axis counts from the end.
Status find_axis(int64_t given, const Dims& shape, size_t& axis);

// These take valid tensors.
Dims dense_strides(const Dims& shape);
Dims strides_of(const TensorDesc& tensor);
int64_t element_count(const Dims& shape);

// How an OpenCL image sees a shape: ones are added on the left, or the leading axes fold into n.
struct ImageShape {
  explicit ImageShape(const Dims& shape);

  int64_t width() const { return w * ((c + 3) / 4); }
  int64_t height() const { return n * h; }

  int64_t n = 1, c = 1, h = 1, w = 1;
};

}  // namespace riffle::detail
