// How a converting kernel is told its Pointwise. These scalars follow the others. One kernel serves every
// pair of types that has its two widths, and branches once for each cell.
#pragma once

#include <cstdint>

#include "operators/nest.h"

namespace riffle::detail {

struct Pointwise;

// Their positions. A float travels as its bits.
inline constexpr int kFromType = 0, kToType = 1, kRounding = 2, kSaturates = 3, kRectifies = 4;
// GPU: whether the input is one constant, and its bits.
inline constexpr int kIsFill = 5, kFillBits = 6;
inline constexpr int kFormula = 0, kLow = 1, kHigh = 2;  // of a transform
constexpr int first_scalar_of_transform(int transform) { return 7 + 3 * transform; }
// Of a term. A CPU kernel takes every term as an array, and only a GPU's has its numbers.
inline constexpr int kVaries = 0, kIsArray = 1, kFirstNumber = 2, kNumbersInTerm = 4;
constexpr int first_scalar_of_term(int term) {
  return first_scalar_of_transform(2) + term * (kFirstNumber + kNumbersInTerm);
}
inline constexpr int kFormulaScalars = first_scalar_of_term(kTerms);

// Writes all but the fill's. The kernel's index 0 is the parameters' `first_index`.
void encode_formula(const Pointwise& pointwise, int64_t first_index, int32_t* scalars);

}  // namespace riffle::detail
