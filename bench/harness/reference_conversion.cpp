#include "harness/reference_conversion.h"

#include <algorithm>
#include <cmath>

#include "harness/numbers.h"

namespace riffle::test {
namespace {

using detail::Conversion;
using detail::Operator;

// `a` and `b` are the step's two parameters, or null.
float compute(const detail::Step& step, float x, const float* a, const float* b) {
  const Conversion& c = *step.conversion;
  if (step.op == Operator::normalize) return (x - *a) / *b;
  const float zero_point = b == nullptr ? 0 : *b;
  if (step.op == Operator::dequantize) return (x - zero_point) * *a;
  if (step.op == Operator::quantize)
    return c.dtype == f8e4m3 || c.dtype == f8e5m2 ? x / *a : std::nearbyint(x / *a) + zero_point;
  if (a != nullptr) x *= *a;
  if (b != nullptr) x += *b;
  return std::clamp(x, c.low, c.high);
}

// What store_number has to be given.
double fit(const Conversion& c, float t) {
  if (is_float(c.dtype)) {
    const float largest = c.dtype == f8e4m3 ? 448 : 57344;
    return element_size(c.dtype) == 1 && c.saturate ? std::clamp(t, -largest, largest) : t;
  }
  if (std::isnan(t)) return 0;
  const float whole = c.rounding == Rounding::even      ? std::nearbyint(t)
                      : c.rounding == Rounding::half_up ? std::floor(t + 0.5F)
                                                        : std::trunc(t);
  const double count = element_size(c.dtype) == 1 ? 256 : 65536;
  const double least = c.dtype == i8 || c.dtype == i16 ? -count / 2 : 0;
  return std::clamp<double>(whole, least, least + count - 1);
}

}  // namespace

Bytes reference_conversion(const detail::Step& step, const void* const* arrays, const TensorDesc& input,
                           const Bytes& bytes) {
  const Conversion& c = *step.conversion;
  const float* values[2] = {};
  for (const int i : {0, 1}) {
    const Values& given = c.parameter(i);
    if (!given.is_absent())
      values[i] = given.is_array() ? static_cast<const float*>(*arrays++) : given.numbers();
  }
  const size_t rank = input.shape.size();
  const bool varies = c.scale.size() > 1 || c.shift.size() > 1;
  const int64_t inner = varies ? strides_of(input)[(c.axis + rank) % rank] : 1;
  const size_t from_size = element_size(input.dtype);
  const size_t to_size = element_size(c.dtype);
  Bytes out(element_count(input.shape) * to_size);
  for (size_t at = 0; at * to_size < out.size(); ++at) {
    const auto parameter = [&](int i) {
      const size_t size = c.parameter(i).size();
      return size > 1 ? values[i] + at / inner % size : values[i];
    };
    const auto x = static_cast<float>(load_number(input.dtype, &bytes[at * from_size]));
    store_number(c.dtype, fit(c, compute(step, x, parameter(0), parameter(1))), &out[at * to_size]);
  }
  return out;
}

}  // namespace riffle::test
