// Floating-point numbers held as bits. Halide's emulated casts to f16 and bf16 lose NaNs, so 16-bit
// numbers travel as uint16 and are converted here.
#pragma once

#include "Halide.h"
#include "kernels/variant.h"

namespace riffle::generators {

// What a schedule knows of its processor's arithmetic. The defaults are right everywhere.
struct Arithmetic {
  bool converts_f16 = false;       // casts between f16 and f32 are instructions
  bool only_converts_f16 = false;  // and nothing else takes an f16, though the compiler is told otherwise
  bool multiplies_f16 = false;     // the product of two f16 is one too
  bool keeps_nan_payload = false;  // a NaN result is an operand's NaN, or has no low bit set
  bool calls_for_f16 = false;      // the two functions below convert, from and to f16's bits
  bool pairs_bf16 = false;         // see paired_bf16.h
  bool rounds_to_whole = false;    // one instruction gives the nearest whole number
  bool selects_past_nan = false;   // see to_unsigned
  // The function for a fused multiply-add of scalars, if that is an instruction. Halide 21 has no word for
  // one, and LLVM makes vectors of the calls again.
  const char* fuses = nullptr;
  // Likewise, those from f32 to the nearest even integer of the output's width, held in an int32. They
  // saturate, and give 0 for a NaN.
  const char* nearest_signed = nullptr;
  const char* nearest_unsigned = nullptr;
};
inline constexpr const char* kWidenF16 = "riffle_widen_f16";
inline constexpr const char* kNarrowF16 = "riffle_narrow_f16";

// The type in memory.
Halide::Type storage_type(detail::Number number, int width);

// To f32 (f64 stays f64), exactly.
Halide::Expr widen(const Halide::Expr& stored, detail::Number number, Arithmetic arithmetic);

// Back to the type in memory, rounding to nearest even.
Halide::Expr narrow(const Halide::Expr& value, detail::Number number, Arithmetic arithmetic);

// The same to bf16, of a value that is no NaN.
Halide::Expr number_to_bf16(const Halide::Expr& value);

// Of two numbers as they are in memory, rounded once.
Halide::Expr multiply(const Halide::Expr& a, const Halide::Expr& b, detail::Number number,
                      Arithmetic arithmetic);

}  // namespace riffle::generators
