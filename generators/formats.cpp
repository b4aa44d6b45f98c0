#include "generators/formats.h"

#include <cmath>

#include "schedules/halide/internals.h"

namespace riffle::generators {
namespace {

using Halide::cast;
using Halide::Expr;
using Halide::reinterpret;

constexpr int kInfinity = 0x7f800000;

Expr bits_of(const Expr& value) { return reinterpret<int32_t>(value); }
Expr size_bits(const Expr& value) { return bits_of(value) & 0x7fffffff; }

struct Fp8 {
  explicit Fp8(DType dtype)
      : fraction_bits(dtype == f8e4m3 ? 3 : 2),
        bias(dtype == f8e4m3 ? 7 : 15),
        largest(dtype == f8e4m3 ? 0x7e : 0x7b) {}

  int shift() const { return 23 - fraction_bits; }
  int rebias() const { return (127 - bias) << 23; }
  // What the last place of a subnormal is worth.
  float unit() const { return std::ldexp(1.F, 1 - bias - fraction_bits); }

  int fraction_bits, bias;
  int largest;  // the bits of the largest finite number. The next are infinity, or else NaN.
};

// As with f16, neither direction computes with a subnormal f32.
Expr from_fp8(const Expr& stored, Fp8 format) {
  const Expr bits = cast<int32_t>(stored);
  const Expr size = bits & 0x7f;
  const Expr shifted = size << format.shift();
  const Expr finite = select(size < 1 << format.fraction_bits, bits_of(cast<float>(size) * format.unit()),
                             shifted + format.rebias());
  const Expr result = select(size > format.largest, shifted | kInfinity, finite);
  return reinterpret<float>(reinterpret<uint32_t>(result) | (cast<uint32_t>(bits & 0x80) << 24));
}

// Beside a power of two that is `shift` binades larger, an f32's last place is worth that of the fp8. So one
// addition rounds, subnormals too, and leaves the significand in the low bits.
Expr to_fp8(const Expr& value, Fp8 format, const Expr& saturates) {
  const int shift = format.shift();
  const auto as_f32 = [&](int fp8_bits) { return (fp8_bits << shift) + format.rebias(); };
  const Expr size =
      min(size_bits(value), select(saturates, as_f32(format.largest), as_f32(format.largest + 1)));
  const int least_normal = format.rebias() + (1 << 23);
  // What corrects the exponent's bias in the low byte. It is even, and so leaves the ties alone.
  const int correction = -(least_normal >> shift) & 0xff;
  const Expr exponent = max(size, least_normal) & kInfinity;
  const Expr large = exponent + ((shift << 23) + correction);
  const Expr significand = bits_of(reinterpret<float>(size) + reinterpret<float>(large));
  const Expr rounded = significand + (exponent >> shift);
  return cast<uint8_t>(select(is_nan(value), 0x7f, rounded) | ((bits_of(value) >> 24) & 0x80));
}

// The low bits of this sum are a value below 2^22, rounded to the nearest even integer.
constexpr float kRounder = 0x1.8p23F;

// Without the mask, Halide would cast a negative float straight to the unsigned type.
Expr cut_to(int width, const Expr& whole) {
  return cast(Halide::UInt(8 * width), whole & ((1 << (8 * width)) - 1));
}

}  // namespace

Expr to_f32(const Expr& stored, DType dtype, Arithmetic arithmetic) {
  switch (dtype) {
    case i8:
    case i16:
      return cast<float>(cast<int32_t>(reinterpret(stored.type().with_code(Halide::Type::Int), stored)));
    case f8e4m3:
    case f8e5m2:
      return from_fp8(stored, Fp8(dtype));
    case f16:
      return widen(stored, detail::Number::f16, arithmetic);
    case bf16:
      return widen(stored, detail::Number::bf16, arithmetic);
    case f32:
      return reinterpret<float>(stored);
    default:
      return cast<float>(cast<int32_t>(stored));
  }
}

Expr to_float(const Expr& value, DType dtype, const Expr& saturates, Arithmetic arithmetic) {
  if (dtype == f32) return reinterpret<uint32_t>(value);
  if (dtype == f8e4m3 || dtype == f8e5m2) return to_fp8(value, Fp8(dtype), saturates);
  arithmetic.keeps_nan_payload = false;  // any f32 can arrive
  return narrow(value, dtype == f16 ? detail::Number::f16 : detail::Number::bf16, arithmetic);
}

Range::Range(int width, const Expr& is_signed) {
  const int count = 1 << (8 * width);
  low = select(is_signed, -count / 2, 0);
  high = select(is_signed, count / 2 - 1, count - 1);
}

Expr to_integer(const Expr& value, int width, const Expr& is_signed, Rounding rounding,
                Arithmetic arithmetic) {
  const auto [low, high] = Range(width, is_signed);
  Expr whole;
  if (rounding == Rounding::even && arithmetic.nearest_signed != nullptr) {
    whole = select(is_signed, placeholder(Halide::Int(32), arithmetic.nearest_signed, {value}),
                   placeholder(Halide::Int(32), arithmetic.nearest_unsigned, {value}));
  } else if (rounding == Rounding::truncate) {
    whole = cast<int32_t>(held(select(is_nan(value), 0.F, value), cast<float>(low), cast<float>(high)));
  } else {
    // The sum's bits grow with any value that is not far too low, and are negative for the others.
    const Expr number = rounding == Rounding::half_up ? value + 0.5F : value;
    const Expr nearest = number + kRounder;
    const Expr bits = rounding == Rounding::even
                          ? bits_of(nearest)
                          : bits_of(nearest) - select(nearest - kRounder > number, 1, 0);
    const Expr zero = bits_of(Expr(kRounder));
    whole = select(is_nan(value), 0, min(max(bits, zero + low), zero + high));
  }
  return cut_to(width, whole);
}

Expr to_unsigned(const Expr& value, int width) {
  const Expr greatest = bits_of(Expr(kRounder)) + ((1 << (8 * width)) - 1);
  const Expr above = select(value > 0, value, 0);  // a NaN is not
  return cut_to(width, min(bits_of(above + kRounder), greatest));
}

Expr sum_in_low_bits(const Expr& value, const Expr& whole) { return (value + kRounder) + whole; }

Expr low_bits(const Expr& value, int width) {
  return cut_to(width, select(is_nan(value), 0, bits_of(value)));
}

Expr round_even(const Expr& value, Arithmetic arithmetic) {
  if (arithmetic.rounds_to_whole) return round(value);
  constexpr float kLeastWhole = 0x1p23F;
  const Expr size = reinterpret<float>(size_bits(value));
  const Expr rounded = select(size < kLeastWhole, (size + kLeastWhole) - kLeastWhole, size);
  return reinterpret<float>(bits_of(rounded) | (bits_of(value) ^ size_bits(value)));
}

Expr round_and_add(const Expr& value, const Expr& whole) { return (value + kRounder) + (whole - kRounder); }

Expr held(const Expr& value, const Expr& low, const Expr& high) {
  const Expr above = select(value < low, low, value);
  return select(above > high, high, above);
}

Expr refined_quotient(const Expr& dividend, const Expr& divisor, const Expr& reciprocal,
                      Arithmetic arithmetic) {
  const auto fused = [&](const Expr& a, const Expr& b, const Expr& c) {
    return placeholder(a.type(), arithmetic.fuses, {a, b, c});
  };
  const Expr rough = dividend * reciprocal;
  return fused(fused(rough, 0 - divisor, dividend), reciprocal, rough);
}

}  // namespace riffle::generators
