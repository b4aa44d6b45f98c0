#include "operators/padding.h"

#include <cmath>
#include <cstring>
#include <optional>

#include "operators/error.h"
#include "operators/tensors.h"

namespace riffle::detail {
namespace {

using Bits = std::optional<uint64_t>;  // nothing if the value is out of range

Bits encode_integer(double value, int bits, bool is_signed) {
  const double end = std::ldexp(1, is_signed ? bits - 1 : bits);
  if (value != std::floor(value) || value >= end || value < (is_signed ? -end : 0)) return {};
  return is_signed ? static_cast<uint64_t>(static_cast<int64_t>(value)) : static_cast<uint64_t>(value);
}

// It rounds by hand, as the caller's thread may be in any rounding mode.
Bits encode_float(double value, int exponent_bits, int fraction_bits, bool has_infinity = true) {
  const uint64_t sign_bit = uint64_t{1} << (exponent_bits + fraction_bits);
  const uint64_t sign = std::signbit(value) ? sign_bit : 0;
  const uint64_t nan = sign_bit - 1;
  const uint64_t past_finite = has_infinity ? nan >> fraction_bits << fraction_bits : nan;
  if (std::isnan(value)) return nan;
  if (std::isinf(value)) return has_infinity ? Bits(sign | past_finite) : Bits();
  if (value == 0) return sign;
  const int least_exponent = 2 - (1 << (exponent_bits - 1));
  const int exponent = std::max(std::ilogb(value), least_exponent);
  const double units = std::ldexp(std::abs(value), fraction_bits - exponent);
  auto size = static_cast<uint64_t>(units);
  const double rest = units - static_cast<double>(size);
  if (rest > 0.5 || (rest == 0.5 && size % 2 == 1)) ++size;
  size += static_cast<uint64_t>(exponent - least_exponent) << fraction_bits;
  return size < past_finite ? Bits(sign | size) : Bits();
}

// Of a complex number, its real part.
Bits encode(double value, DType dtype) {
  const int bits = 8 * alignment_of(dtype);
  switch (dtype) {
    case boolean:
      return encode_integer(value, 1, false);
    case f8:
      return encode_integer(value, 0, false);  // only zero is the same in every kind
    case i8:
    case i16:
    case i32:
    case i64:
      return encode_integer(value, bits, true);
    case u8:
    case u16:
    case u32:
    case u64:
      return encode_integer(value, bits, false);
    case f8e4m3:
      return encode_float(value, 4, 3, false);
    case f8e5m2:
      return encode_float(value, 5, 2);
    case f16:
    case c32:
      return encode_float(value, 5, 10);
    case bf16:
      return encode_float(value, 8, 7);
    case f32:
    case c64:
      return encode_float(value, 8, 23);
    case f64:
    case c128:
      return encode_float(value, 11, 52);
  }
  return {};
}

}  // namespace

Status encode_padding(double value, DType dtype, ElementBytes& element) {
  const Bits bits = encode(value, dtype);
  if (!bits) return invalid("value is %g, which the type %s cannot hold", value, name_of(dtype));
  element = {};
  std::memcpy(element.data(), &*bits, alignment_of(dtype));
  return {};
}

}  // namespace riffle::detail
