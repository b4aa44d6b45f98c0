// A pad's value as an element.
#pragma once

#include "operators/part.h"

namespace riffle::detail {

// An integer type must hold the value exactly. A float rounds it to nearest even, and must not overflow.
Status encode_padding(double value, DType dtype, ElementBytes& element);

}  // namespace riffle::detail
