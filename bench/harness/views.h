// Strided tensors in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "riffle/tensor.h"

namespace riffle::test {

using Bytes = std::vector<uint8_t>;

int64_t element_count(const Dims& shape);

// The tensor's strides, spelt out if it is dense.
Dims strides_of(const TensorDesc& desc);

// The memory that a tensor's elements lie in.
struct Span {
  size_t bytes = 0;
  size_t first = 0;  // where the first element is; not 0 if a stride is negative
};
Span span_of(const TensorDesc& desc);

// Calls visit(offset) for each element in row-major order; offsets are in elements.
template <class Visit>
void for_each_offset(const Dims& shape, const Dims& strides, Visit&& visit) {
  if (shape.empty()) return visit(int64_t{0});
  const size_t last = shape.size() - 1;
  const int64_t length = shape[last];
  const int64_t step = strides[last];
  int64_t index[kMaxRank] = {};
  int64_t row = 0;
  for (int64_t left = element_count(shape); left > 0; left -= length) {
    for (int64_t i = 0; i < length; ++i) visit(row + i * step);
    for (size_t axis = last; axis-- > 0;) {
      if (++index[axis] < shape[axis]) {
        row += strides[axis];
        break;
      }
      row -= (shape[axis] - 1) * strides[axis];
      index[axis] = 0;
    }
  }
}

// From a tensor's first element to dense row-major bytes, and back. Storage is taken to be linear.
Bytes gather(const TensorDesc& desc, const void* first);
void scatter(const Bytes& dense, const TensorDesc& desc, void* first);

// An OpenCL image's size in pixels, and its pixels row by row, in the layout of docs/operators.md.
struct ImageSize {
  size_t width = 0;
  size_t height = 0;
};
ImageSize image_size(const Dims& shape);
// The lanes past C get the byte `padding`.
Bytes to_pixels(const Bytes& dense, DType dtype, const Dims& shape, uint8_t padding = 0);

}  // namespace riffle::test
