#include "kernels/formula.h"

#include <cstring>

#include "operators/pointwise.h"

namespace riffle::detail {

static_assert(kNumbersInTerm == Values::kMostNumbers);

void encode_formula(const Pointwise& p, int64_t first_index, int32_t* scalars) {
  const auto put = [](float value, int32_t& scalar) { std::memcpy(&scalar, &value, sizeof value); };
  scalars[kFromType] = p.from;
  scalars[kToType] = p.to;
  scalars[kRounding] = static_cast<int32_t>(p.rounding);
  scalars[kSaturates] = p.saturates ? 1 : 0;
  scalars[kRectifies] = p.rectifies ? 1 : 0;
  for (const int i : {Pointwise::kFirst, Pointwise::kLast}) {
    int32_t* transform = scalars + first_scalar_of_transform(i);
    transform[kFormula] = static_cast<int32_t>(p.transforms[i].formula);
    put(p.transforms[i].low, transform[kLow]);
    put(p.transforms[i].high, transform[kHigh]);
  }
  for (int i = 0; i < kTerms; ++i) {
    const Term& term = p.terms[i];
    int32_t* own = scalars + first_scalar_of_term(i);
    own[kVaries] = term.varies ? 1 : 0;
    own[kIsArray] = term.array == Term::kNoArray ? 0 : 1;
    for (size_t k = 0; k < Values::kMostNumbers; ++k)
      put(term.numbers[term.varies ? (first_index + k) % Values::kMostNumbers : 0], own[kFirstNumber + k]);
  }
}

}  // namespace riffle::detail
