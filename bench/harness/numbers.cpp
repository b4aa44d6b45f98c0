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

// A 16-bit IEEE format, defined by arithmetic on values where the kernels shuffle bits.
class ShortFormat {
 public:
  explicit ShortFormat(int fraction_bits)
      : fraction_bits_(fraction_bits),
        least_exponent_(2 - (1 << (14 - fraction_bits))),
        infinity_(0x7fff >> fraction_bits << fraction_bits),
        sizes_(0x8000, std::numeric_limits<double>::quiet_NaN()) {
    for (int bits = 0; bits < infinity_; ++bits) {
      const int binade = std::max((bits >> fraction_bits) - 1, 0);
      sizes_[bits] = std::ldexp(bits - (binade << fraction_bits), least_exponent_ + binade - fraction_bits);
    }
    sizes_[infinity_] = std::numeric_limits<double>::infinity();
  }

  double decode(uint16_t bits) const { return std::copysign(sizes_[bits & 0x7fff], 0x7fff - bits); }

  uint16_t encode(double value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return 0x7fff;
    if (std::isinf(value)) return static_cast<uint16_t>(sign | infinity_);
    const int exponent = std::max(std::ilogb(value), least_exponent_);
    const int64_t units = std::llrint(std::ldexp(std::abs(value), fraction_bits_ - exponent));
    const int64_t bits = units + (int64_t{exponent - least_exponent_} << fraction_bits_);
    return static_cast<uint16_t>(sign | std::min<int64_t>(bits, infinity_));
  }

 private:
  int fraction_bits_;
  int least_exponent_;
  int infinity_;
  std::vector<double> sizes_;
};

const ShortFormat& short_format(DType dtype) {
  static const ShortFormat half(10);
  static const ShortFormat brain(7);
  if (dtype != f16 && dtype != bf16) throw std::invalid_argument("the type is not f16, bf16, f32 or f64");
  return dtype == f16 ? half : brain;
}

}  // namespace

size_t element_size(DType dtype) {
  constexpr std::array<size_t, 17> kSizes = {1, 1, 1, 1, 2, 2, 2, 2, 4, 4, 4, 4, 8, 8, 8, 8, 16};
  return kSizes.at(dtype);
}

double load_number(DType dtype, const void* element) {
  if (dtype == f64) return read<double>(element);
  if (dtype == f32) return read<float>(element);
  return short_format(dtype).decode(read<uint16_t>(element));
}

void store_number(DType dtype, double value, void* element) {
  if (dtype == f64) return write(value, element);
  if (dtype == f32) return write(static_cast<float>(value), element);
  write(short_format(dtype).encode(value), element);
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
         (std::isnan(load_number(dtype, a)) && std::isnan(load_number(dtype, b)));
}

}  // namespace riffle::test
