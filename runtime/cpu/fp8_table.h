// Scales bf16 and rounds it to fp8 by two lookups, with AVX-512 VBMI. As with a ByteTable, a generated kernel
// computes the results.
//
// Up to some exponent of the input, every result is zero. The next five may give subnormals. From the sixth
// on, each exponent adds the same step to the results, until they overflow. Within these seven exponents the
// 128 fractions fall into at most 17 classes with equal results, since only 8 roundings lie in a binade of
// normal results and 8 among the subnormals. So one lookup gives a fraction's class, and another the result.
#pragma once

#include <cstdint>

#include "cpu/byte_table.h"

namespace riffle::detail::cpu {

class Fp8Table {
 public:
  static constexpr int kFractions = 128, kExponents = 7;
  static constexpr int kMostSteps = 31;  // so many overflow either format

  // Of positive inputs.
  struct Results {
    uint8_t of_zero_on[kExponents][kFractions];
    uint8_t zero;         // the last exponent whose results are all zero
    uint8_t step;         // what a further exponent adds
    uint8_t of_infinity;  // and of every overflow
  };

  void fill(const Results& results);
  // For contiguous rows, on a processor that permutes bytes.
  void look_up(const ByteTable::Rows& rows) const;

 private:
  alignas(kLineBytes) uint8_t classes_[kFractions];  // where each fraction's results start
  alignas(kLineBytes) uint8_t results_[kFractions];
  uint8_t zero_, step_, of_infinity_;
};

}  // namespace riffle::detail::cpu
