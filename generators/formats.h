// The types that a conversion reads and writes, to and from f32. An element travels as an unsigned integer of
// its width.
#pragma once

#include "generators/number.h"
#include "riffle/riffle.h"

namespace riffle::generators {

// Exact.
Halide::Expr to_f32(const Halide::Expr& stored, DType dtype, Arithmetic arithmetic);

// To f16, bf16, f32, or fp8 with the condition whether it saturates.
Halide::Expr to_float(const Halide::Expr& value, DType dtype, const Halide::Expr& saturates,
                      Arithmetic arithmetic);

// To an integer of `width` bytes, with the condition whether it is signed. It saturates, and NaN gives 0.
Halide::Expr to_integer(const Halide::Expr& value, int width, const Halide::Expr& is_signed,
                        Rounding rounding, Arithmetic arithmetic);

// The same with no sign, and ties to the even integer, in fewer operations. It needs a selection that
// drops every NaN. LLVM makes NEON's an fmaxnm, which lets a signalling one through.
Halide::Expr to_unsigned(const Halide::Expr& value, int width);

// The least and the greatest integer of `width` bytes.
struct Range {
  Range(int width, const Halide::Expr& is_signed);
  Halide::Expr low, high;
};

// A value below 2^21 is rounded to the nearest even integer, and a whole number of up to 2^20 is added. The
// result is a float with that sum in its low bits.
Halide::Expr sum_in_low_bits(const Halide::Expr& value, const Halide::Expr& whole);
// Those bits as an integer of `width` bytes, or 0 for a NaN.
Halide::Expr low_bits(const Halide::Expr& value, int width);

// To the nearest whole number, with ties to the even one.
Halide::Expr round_even(const Halide::Expr& value, Arithmetic arithmetic);

// The same, plus a whole number of up to 2^20. A value past 2^22 only gives some number as large.
Halide::Expr round_and_add(const Halide::Expr& value, const Halide::Expr& whole);

// Within two bounds. A NaN stays.
Halide::Expr held(const Halide::Expr& value, const Halide::Expr& low, const Halide::Expr& high);

// The correctly rounded quotient, from the correctly rounded reciprocal, unless a step overflows or
// underflows.
Halide::Expr refined_quotient(const Halide::Expr& dividend, const Halide::Expr& divisor,
                              const Halide::Expr& reciprocal, Arithmetic arithmetic);

}  // namespace riffle::generators
