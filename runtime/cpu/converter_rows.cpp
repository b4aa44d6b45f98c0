#include "cpu/converter_rows.h"

#include <algorithm>
#include <cmath>

namespace riffle::detail::cpu {
namespace {

int least_of(DType bytes) { return bytes == i8 ? INT8_MIN : 0; }

bool is_value_of(DType bytes, float number) {
  const auto least = static_cast<float>(least_of(bytes));
  return number == std::trunc(number) && number >= least && number <= least + UINT8_MAX;
}

}  // namespace

// Cell by cell, as the kernel is told of no longer rows than the tensor's.
bool RowCaller::convert_list(const void* values, size_t count, int64_t index, void* results) {
  bool sound = true;
  for (size_t first = 0; first < count; first += ByteTable::kCell) {
    sound &= call(static_cast<const char*>(values) + first * c_.kernel->step * c_.nest.width,
                  static_cast<char*>(results) + first * c_.nest.converted_width, index, ByteTable::kCell, 1,
                  kPlainStores);
  }
  return sound;
}

bool RowCaller::fill(ByteTable& table, int64_t index) {
  char results[ByteTable::kEntries * ByteTable::kMostWidth];
  const bool sound =
      convert_list(ByteTable::every_value(c_.kernel->step), ByteTable::kEntries, index, results);
  table.fill(results, c_.nest.converted_width);
  return sound;
}

RowProducts::RowProducts(const Converter& converter, RowCaller& kernel) : kernel_(kernel) {
  const Pointwise& p = converter.pointwise;
  const float scale = *kernel.values_of(kFirstFactor);
  const float zero = *kernel.values_of(kFirstOffset);
  const float result_zero = *kernel.values_of(kLastOffset);
  // Then every byte above the zero is positive, and no slope has a say in its result.
  if (!(scale > 0) || !is_value_of(p.from, zero) || !is_value_of(p.to, result_zero)) return;
  const int64_t index = converter.nest.base[kSlope];
  const float* const slopes = kernel.values_of(kSlopeTerm) + index;
  const double ratio = double{scale} / *kernel.values_of(kLastFactor);
  for (int x = 0; x < converter.row; ++x)
    factors_[x] = static_cast<float>(slopes[converter.row_indices[x]] * ratio);
  negatives_ = {factors_, static_cast<int>(zero), static_cast<int>(result_zero), p.from == i8, p.to == i8};
  is_exact_ = kernel.fill(table_, index) && agrees_with_kernel(converter);
}

// From the zero down, as ties come early.
bool RowProducts::agrees_with_kernel(const Converter& c) {
  const int32_t lanes = c.lanes_with_slopes;
  char bytes[kMostSpelt];
  char expected[kMostSpelt];
  char found[kMostSpelt];
  for (int value = negatives_.zero; value >= least_of(c.pointwise.from); --value) {
    std::fill_n(bytes, lanes, static_cast<char>(value));
    if (!kernel_.call(bytes, expected, c.nest.base[kSlope], lanes, 1, kPlainStores)) return false;
    call(bytes, found, 0, lanes, 1, kPlainStores);
    if (!std::equal(found, found + lanes, expected)) return false;
  }
  return true;
}

RowsToFp8::RowsToFp8(const Converter& converter, RowCaller& kernel) : kernel_(kernel) {
  constexpr int kFractions = Fp8Table::kFractions, kInfinite = 255;  // that exponent
  const Pointwise& p = converter.pointwise;
  const float offset = *kernel.values_of(kLastOffset);
  const bool keeps_signs =
      !p.uses(kLastFactor) || (*kernel.values_of(kLastFactor) > 0 && offset == 0 && !std::signbit(offset));
  uint8_t of_largest[kInfinite + 1];  // fraction of each exponent
  if (!keeps_signs || !convert(kFractions - 1, kFractions, kInfinite + 1, of_largest)) return;
  const auto zero = static_cast<int>(std::count(of_largest, of_largest + kInfinite, 0) - 1);
  if (zero < 1 || zero + Fp8Table::kExponents + Fp8Table::kMostSteps > kInfinite) return;

  Fp8Table::Results results;
  results.zero = static_cast<uint8_t>(zero);
  results.step = p.to == f8e4m3 ? 8 : 4;
  results.of_infinity = of_largest[kInfinite - 1];
  for (int i = 0; i < Fp8Table::kExponents; ++i) {
    if (!convert((zero + i) * kFractions, 1, kFractions, results.of_zero_on[i])) return;
  }
  table_.fill(results);
  is_exact_ = true;
}

bool RowsToFp8::convert(int first, int apart, int count, uint8_t* results) {
  uint16_t values[ByteTable::kEntries];
  for (int i = 0; i < count; ++i) values[i] = static_cast<uint16_t>(first + i * apart);
  return kernel_.convert_list(values, count, 0, results);
}

}  // namespace riffle::detail::cpu
