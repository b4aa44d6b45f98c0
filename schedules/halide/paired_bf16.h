// bf16 products on pairs. A word holds two numbers, which a shift and a mask turn into f32, so no element
// leaves its word. Widening lane by lane takes half as many instructions again on x86, many across its lanes.
#pragma once

#include "schedules/halide/internals.h"

namespace riffle::generators {

// The bf16 nearest to the f32 with these halves, or the even one. On halves, a vector rounds twice as many.
Halide::Expr round_to_upper(const Halide::Expr& upper, const Halide::Expr& lower);
// The same rounding of a whole f32's bits. The result's upper half is the bf16.
Halide::Expr round_word(const Halide::Expr& bits);

// The rounded product of two bf16, for arithmetic that keeps a NaN's payload. It stays a call until the lanes
// are known.
Halide::Expr paired_product(const Halide::Expr& a, const Halide::Expr& b);

// The exact product of two bf16, as an f32. Unless it is wanted `in_order`, a vector has the products of its
// even lanes first, and then those of the odd ones.
Halide::Expr paired_wide_product(const Halide::Expr& a, const Halide::Expr& b, bool in_order);

// The lowering pass that spells those calls out. It can go once Halide keeps bf16 in pairs itself.
Pass expand_paired_products();

}  // namespace riffle::generators
