// Elements as values: conversions that share nothing with the kernels', random data, and comparison.
#pragma once

#include <cstddef>
#include <cstdint>

#include "riffle/tensor.h"

namespace riffle::test {

size_t element_size(DType dtype);

bool is_float(DType dtype);

// Loading takes the floats and the integers of 8 and 16 bits, and is exact. Storing takes any type: a float
// rounds to nearest even, and an integer must hold the value.
double load_number(DType dtype, const void* element);
void store_number(DType dtype, double value, void* element);

// Any bits, so NaNs, infinities and subnormals too.
void fill_bits(void* data, size_t bytes, uint64_t seed);

// Finite numbers between -2 and 2, as an activation has.
void fill_numbers(DType dtype, void* data, size_t count, uint64_t seed);

// The same bits, or two NaNs: PReLU does not promise a payload.
bool same_number(DType dtype, const void* a, const void* b);

}  // namespace riffle::test
