// The reference's conversions.
#pragma once

#include "harness/views.h"
#include "operators/problem.h"

namespace riffle::test {

// Of a dense tensor's bytes. `arrays` are those of the step's parameters that are arrays.
Bytes reference_conversion(const detail::Step& step, const void* const* arrays, const TensorDesc& input,
                           const Bytes& bytes);

}  // namespace riffle::test
