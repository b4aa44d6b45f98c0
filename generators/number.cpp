#include "generators/number.h"

#include "schedules/halide/internals.h"
#include "schedules/halide/paired_bf16.h"

namespace riffle::generators {
namespace {

using detail::Number;
using Halide::cast;
using Halide::Expr;
using Halide::reinterpret;

Expr u32(uint32_t value) { return Expr(value); }

constexpr uint32_t kRebias = (127U - 15U) << 23;  // from f16's exponent bias to f32's
constexpr uint32_t kInfinity = 0x7f800000;

// Neither conversion computes with a subnormal f32, so both also hold on devices that flush those.
Expr f16_to_f32(const Expr& half) {
  const Expr bits = cast<uint32_t>(half);
  const Expr size = cast<int>(bits & u32(0x7fff));
  const Expr normal = (cast<uint32_t>(size) << 13) + select(size >= 0x7c00, u32(2 * kRebias), u32(kRebias));
  const Expr subnormal = reinterpret<uint32_t>(cast<float>(size) * 0x1p-24F);
  return reinterpret<float>(select(size < 0x400, subnormal, normal) | ((bits & u32(0x8000)) << 16));
}

Expr f32_to_f16(const Expr& value) {
  const Expr bits = reinterpret<uint32_t>(value);
  const Expr size = bits & u32(0x7fffffff);
  const Expr normal = min((size - u32(kRebias - 0xfff) + ((size >> 13) & u32(1))) >> 13, u32(0x7c00));
  // Beside 0.5 an f32's last place is worth 2^-24, so the addition does the rounding.
  const Expr subnormal = reinterpret<uint32_t>(reinterpret<float>(size) + 0.5F) - u32(0x3f000000);
  const Expr rounded = select(size > u32(kInfinity), u32(0x7e00), size < u32(0x38800000), subnormal, normal);
  return cast<uint16_t>(rounded | ((bits >> 16) & u32(0x8000)));
}

// In a word's low half.
Expr rounded_bf16(const Expr& value) { return round_word(reinterpret<uint32_t>(value)) >> 16; }

Expr f32_to_bf16(const Expr& value, Arithmetic arithmetic) {
  const Expr bits = reinterpret<uint32_t>(value);
  // Rounding can carry out of a NaN only if its low half is set, and bf16 operands have none.
  if (arithmetic.keeps_nan_payload) return round_to_upper(cast<uint16_t>(bits >> 16), cast<uint16_t>(bits));
  return cast<uint16_t>(select((bits & u32(0x7fffffff)) > u32(kInfinity), u32(0x7fc0), rounded_bf16(value)));
}

Expr as_f16(const Expr& bits) { return reinterpret(Halide::Float(16), bits); }

// A 1 that LLVM cannot see through, so that it does not narrow what follows into f16 arithmetic.
Expr opaque_one() { return placeholder(Halide::Float(32), "llvm.arithmetic.fence.f32", {1.F}); }

}  // namespace

Halide::Type storage_type(Number number, int width) {
  return number == Number::f32 || number == Number::f64 ? Halide::Float(8 * width) : Halide::UInt(8 * width);
}

Expr widen(const Expr& stored, Number number, Arithmetic arithmetic) {
  if (number == Number::bf16) return reinterpret<float>(cast<uint32_t>(stored) << 16);
  if (number != Number::f16) return stored;
  if (arithmetic.calls_for_f16) return placeholder(Halide::Float(32), kWidenF16, {stored});
  if (!arithmetic.converts_f16) return f16_to_f32(stored);
  const Expr wide = cast<float>(as_f16(stored));
  return arithmetic.only_converts_f16 ? wide * opaque_one() : wide;
}

Expr narrow(const Expr& value, Number number, Arithmetic arithmetic) {
  if (number == Number::bf16) return f32_to_bf16(value, arithmetic);
  if (number != Number::f16) return value;
  if (arithmetic.calls_for_f16) return placeholder(Halide::UInt(16), kNarrowF16, {value});
  return arithmetic.converts_f16 ? reinterpret<uint16_t>(cast(Halide::Float(16), value)) : f32_to_f16(value);
}

Expr number_to_bf16(const Expr& value) { return cast<uint16_t>(rounded_bf16(value)); }

Expr multiply(const Expr& a, const Expr& b, Number number, Arithmetic arithmetic) {
  if (number == Number::bf16 && arithmetic.pairs_bf16) return paired_product(a, b);
  if (number == Number::f16 && arithmetic.multiplies_f16) return reinterpret<uint16_t>(as_f16(a) * as_f16(b));
  const Expr first = widen(a, number, arithmetic);
  arithmetic.only_converts_f16 = false;  // one opaque factor is enough
  return narrow(first * widen(b, number, arithmetic), number, arithmetic);
}

}  // namespace riffle::generators
