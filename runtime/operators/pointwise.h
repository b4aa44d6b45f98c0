// The arithmetic on an element's way, as one fixed formula:
//
//   widen to f32 -> first conversion -> PReLU -> last conversion -> round and store
//
// docs/operators.md defines each conversion.
#pragma once

#include "operators/nest.h"
#include "riffle/riffle.h"

namespace riffle::detail {

enum class Formula : uint8_t {
  none,
  cast,        // x * factor + offset, held between low and high
  normalize,   // (x - offset) / factor
  quantize,    // round(x / factor) + offset
  dequantize,  // (x - offset) * factor
  // The same bits with no division: a product with the reciprocal, and one fused correction. They are only
  // for the last transform, and for numbers that keep each step in range.
  refined_normalize,  // of 8-bit integers
  refined_quantize,   // to integers
};

// Where a parameter's values are. All that vary share one index, which the nest has as kSlope.
struct Term {
  static constexpr int kNoArray = -1;

  float numbers[Values::kMostNumbers] = {};
  int array = kNoArray;  // among the footprint's extras
  bool varies = false;
  int64_t count = 0;  // of a conversion's values; 0 if it was not given
};

enum TermName : uint8_t { kFirstFactor, kFirstOffset, kLastFactor, kLastOffset, kSlopeTerm };
static_assert(kSlopeTerm + 1 == kTerms);

struct Pointwise {
  static constexpr int kFirst = 0, kLast = 1;
  static constexpr int factor_of(int transform) { return transform == kFirst ? kFirstFactor : kLastFactor; }
  static constexpr int offset_of(int transform) { return transform == kFirst ? kFirstOffset : kLastOffset; }

  struct Transform {
    Formula formula = Formula::none;
    float low = 0, high = 0;
  };

  bool uses(int term) const {
    if (term == kSlopeTerm) return rectifies;
    return transforms[term < kLastFactor ? kFirst : kLast].formula != Formula::none;
  }
  bool divides() const {
    const auto has_division = [](const Transform& transform) {
      return transform.formula != Formula::none && transform.formula != Formula::cast &&
             transform.formula != Formula::dequantize;
    };
    return has_division(transforms[kFirst]) || has_division(transforms[kLast]);
  }

  DType from = f32, to = f32;
  Transform transforms[2];
  bool rectifies = false;
  Term terms[kTerms];
  Rounding rounding = Rounding::even;
  bool saturates = true;
};

}  // namespace riffle::detail
