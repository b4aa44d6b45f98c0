// From the steps that compute to a part's Pointwise.
#pragma once

#include "operators/part.h"
#include "operators/problem.h"

namespace riffle::detail {

// Checks a conversion of a tensor of this type and shape. `axis` is left empty if no parameter varies.
Status check_conversion(const Step& step, DType dtype, const Dims& shape, std::optional<size_t>& axis);

// These append a valid step, whose first array is `first_array` among the extras. They give
// Code::unsupported if the formula has no place for it.
Status add_conversion(const Step& step, int first_array, Part& part);
Status add_prelu(const Step& step, int first_array, Part& part);

// After the last step: gives the part the cheapest formulas with the same results, and tells its nest which
// kind they are.
void finish_formulas(Part& part);

}  // namespace riffle::detail
