#include "harness/numbers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <stdexcept>
#include <vector>

namespace riffle::test {
namespace {

template <class T>
T read(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void write(T value, void* to) {
  std::memcpy(to, &value, sizeof value);
}

// A format of 8 or 16 bits, defined by arithmetic on values where the kernels shuffle bits.
class ShortFormat {
 public:
  ShortFormat(int exponent_bits, int fraction_bits, bool has_infinity = true)
      : fraction_bits_(fraction_bits),
        least_exponent_(2 - (1 << (exponent_bits - 1))),
        sign_(1 << (exponent_bits + fraction_bits)),
        overflow_(has_infinity ? sign_ - (1 << fraction_bits) : sign_ - 1),
        sizes_(sign_, std::numeric_limits<double>::quiet_NaN()) {
    for (int bits = 0; bits < overflow_; ++bits) {
      const int binade = std::max((bits >> fraction_bits) - 1, 0);
      sizes_[bits] = std::ldexp(bits - (binade << fraction_bits), least_exponent_ + binade - fraction_bits);
    }
    if (has_infinity) sizes_[overflow_] = std::numeric_limits<double>::infinity();
  }

  double decode(int bits) const { return std::copysign(sizes_[bits % sign_], sign_ - 1 - bits); }

  int encode(double value) const {
    const int sign = std::signbit(value) ? sign_ : 0;
    if (std::isnan(value)) return sign_ - 1;
    if (std::isinf(value)) return sign | overflow_;
    const int exponent = std::max(std::ilogb(value), least_exponent_);
    const int64_t units = std::llrint(std::ldexp(std::abs(value), fraction_bits_ - exponent));
    const int64_t bits = units + (int64_t{exponent - least_exponent_} << fraction_bits_);
    return sign | static_cast<int>(std::min<int64_t>(bits, overflow_));
  }

 private:
  int fraction_bits_;
  int least_exponent_;
  int sign_;
  int overflow_;  // infinity, or in a format that has none NaN
  std::vector<double> sizes_;
};

const ShortFormat& short_format(DType dtype) {
  static const ShortFormat half(5, 10);
  static const ShortFormat brain(8, 7);
  static const ShortFormat e4m3(4, 3, false);
  static const ShortFormat e5m2(5, 2);
  if (!is_float(dtype)) throw std::invalid_argument("the type is no float, and no integer of 8 or 16 bits");
  return dtype == f16 ? half : dtype == bf16 ? brain : dtype == f8e4m3 ? e4m3 : e5m2;
}

}  // namespace

size_t element_size(DType dtype) {
  constexpr std::array<size_t, 19> kSizes = {1, 1, 1, 1, 2, 2, 2, 2, 4, 4, 4, 4, 8, 8, 8, 8, 16, 1, 1};
  return kSizes.at(dtype);
}

bool is_float(DType dtype) {
  return dtype == f8e4m3 || dtype == f8e5m2 || dtype == f16 || dtype == bf16 || dtype == f32 || dtype == f64;
}

double load_number(DType dtype, const void* element) {
  if (dtype == f64) return read<double>(element);
  if (dtype == f32) return read<float>(element);
  const int bits = element_size(dtype) == 1 ? read<uint8_t>(element) : read<uint16_t>(element);
  if (dtype == u8 || dtype == u16) return bits;
  if (dtype == i8 || dtype == i16) return dtype == i8 ? read<int8_t>(element) : read<int16_t>(element);
  return short_format(dtype).decode(bits);
}

void store_number(DType dtype, double value, void* element) {
  if (dtype == f64) return write(value, element);
  if (dtype == f32) return write(static_cast<float>(value), element);
  const size_t size = element_size(dtype);
  if (dtype == c32 || dtype == c64 || dtype == c128) {
    std::memset(element, 0, size);
    return store_number(dtype == c32 ? f16 : dtype == c64 ? f32 : f64, value, element);
  }
  const int64_t bits = is_float(dtype) ? short_format(dtype).encode(value) : static_cast<int64_t>(value);
  std::memcpy(element, &bits, size);
}

void fill_bits(void* data, size_t bytes, uint64_t seed) {
  std::mt19937_64 random(seed);
  auto* at = static_cast<char*>(data);
  for (; bytes >= 8; bytes -= 8, at += 8) write(random(), at);
  for (; bytes > 0; --bytes) *at++ = static_cast<char>(random());
}

void fill_numbers(DType dtype, void* data, size_t count, uint64_t seed) {
  const size_t size = element_size(dtype);
  fill_bits(data, count * size, seed);
  // Random signs and fractions stay. The top 16 bits get one of the four exponents up to that of 1.
  const int shift = dtype == f16 ? 10 : dtype == f64 ? 4 : 7;
  const int cleared = 0x7fff >> (shift + 2) << (shift + 2);
  for (size_t i = 1; i <= count; ++i) {
    char* top = static_cast<char*>(data) + i * size - 2;
    write(static_cast<uint16_t>((read<uint16_t>(top) & ~cleared) | (cleared & 0x3fff)), top);
  }
}

bool same_number(DType dtype, const void* a, const void* b) {
  return std::memcmp(a, b, element_size(dtype)) == 0 ||
         (is_float(dtype) && std::isnan(load_number(dtype, a)) && std::isnan(load_number(dtype, b)));
}

}  // namespace riffle::test
