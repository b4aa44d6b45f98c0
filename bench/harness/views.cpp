#include "harness/views.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <type_traits>

#include "harness/numbers.h"

namespace riffle::test {
namespace {

// A constant size turns each memcpy into one move.
template <class Body>
void with_constant_size(DType dtype, Body body) {
  switch (element_size(dtype)) {
    case 1:
      return body(std::integral_constant<int64_t, 1>{});
    case 2:
      return body(std::integral_constant<int64_t, 2>{});
    case 4:
      return body(std::integral_constant<int64_t, 4>{});
    case 8:
      return body(std::integral_constant<int64_t, 8>{});
    default:
      return body(std::integral_constant<int64_t, 16>{});
  }
}

struct Nchw {
  int64_t n = 1, c = 1, h = 1, w = 1;
};

Nchw fold(const Dims& shape) {
  Nchw folded;
  for (const int64_t extent : shape) folded = {folded.n * folded.c, folded.h, folded.w, extent};
  return folded;
}

// Calls visit(position in the dense tensor, position among the lanes), both in bytes.
template <class Visit>
void for_each_lane(const Dims& shape, size_t size, Visit visit) {
  const Nchw s = fold(shape);
  const auto width = static_cast<int64_t>(image_size(shape).width);
  size_t element = 0;
  for (int64_t n = 0; n < s.n; ++n) {
    for (int64_t c = 0; c < s.c; ++c) {
      for (int64_t h = 0; h < s.h; ++h) {
        for (int64_t w = 0; w < s.w; ++w) {
          const int64_t x = c / 4 * s.w + w;
          const int64_t y = n * s.h + h;
          visit(element++ * size, static_cast<size_t>((y * width + x) * 4 + c % 4) * size);
        }
      }
    }
  }
}

}  // namespace

int64_t element_count(const Dims& shape) {
  if (std::count(shape.begin(), shape.end(), 0) != 0) return 0;
  int64_t count = 1;
  for (const int64_t extent : shape) count *= extent;
  return count;
}

Dims strides_of(const TensorDesc& desc) {
  if (!desc.strides.empty()) return desc.strides;
  Dims strides = desc.shape;
  int64_t stride = 1;
  for (size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= desc.shape[axis];
  }
  return strides;
}

Span span_of(const TensorDesc& desc) {
  if (element_count(desc.shape) == 0) return {};
  const Dims strides = strides_of(desc);
  const size_t size = element_size(desc.dtype);
  Span span{size, 0};
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    const size_t reach = static_cast<size_t>(std::abs(strides[axis] * (desc.shape[axis] - 1))) * size;
    span.bytes += reach;
    if (strides[axis] < 0) span.first += reach;
  }
  return span;
}

Bytes gather(const TensorDesc& desc, const void* first) {
  Bytes dense(static_cast<size_t>(element_count(desc.shape)) * element_size(desc.dtype));
  with_constant_size(desc.dtype, [&](auto size) {
    for_each_offset(desc.shape, strides_of(desc), [=, to = dense.data()](int64_t offset) mutable {
      std::memcpy(to, static_cast<const char*>(first) + offset * size, size);
      to += size;
    });
  });
  return dense;
}

void scatter(const Bytes& dense, const TensorDesc& desc, void* first) {
  with_constant_size(desc.dtype, [&](auto size) {
    for_each_offset(desc.shape, strides_of(desc), [=, from = dense.data()](int64_t offset) mutable {
      std::memcpy(static_cast<char*>(first) + offset * size, from, size);
      from += size;
    });
  });
}

ImageSize image_size(const Dims& shape) {
  const Nchw s = fold(shape);
  return {static_cast<size_t>(s.w * ((s.c + 3) / 4)), static_cast<size_t>(s.n * s.h)};
}

Bytes to_pixels(const Bytes& dense, DType dtype, const Dims& shape, uint8_t padding) {
  const size_t size = element_size(dtype);
  const ImageSize image = image_size(shape);
  Bytes pixels(image.width * image.height * 4 * size, padding);
  for_each_lane(shape, size, [&](size_t at, size_t lane) { std::memcpy(&pixels[lane], &dense[at], size); });
  return pixels;
}

}  // namespace riffle::test
