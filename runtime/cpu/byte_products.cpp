// ByteTable::rectify: a quantised PReLU whose negative bytes take one product each.
#include "cpu/byte_cells.h"
#include "cpu/byte_table.h"

namespace riffle::detail::cpu {

#if defined(__x86_64__)
namespace {

using namespace byte_cells;

// NOLINTBEGIN(portability-simd-intrinsics)
// A cell goes through four vectors of f32, two of 16-bit integers, and one of bytes.
struct Routes {
  constexpr Routes() {
    for (int lane = 0; lane < kVector; ++lane) {
      for (int part = 0; part < 4; ++part) to_floats[part][lane] = static_cast<uint8_t>(16 * part + lane / 4);
      to_halves[lane] = static_cast<uint8_t>(lane / 2 * 4 + lane % 2);
      // Packing takes 8 elements of each vector in turn.
      from_packed[lane] = static_cast<uint8_t>(lane % 32 / 8 * 16 + lane / 32 * 8 + lane % 8);
    }
  }

  uint8_t to_floats[4][kVector] = {}, to_halves[kVector] = {}, from_packed[kVector] = {};
};

template <bool kSignedResult>
struct Rectifier {
  static constexpr Routes kRoutes{};
  // The last place of such a number is worth 1, so an integer can be put into its low bits, or read there.
  static constexpr float kWhole = 0x1.8p23F;

  // The rounded products of 16 bytes, each in the low half of a word.
  RIFFLE_PERMUTES __m512i products(__m512i unsigned_bytes, const float* own, size_t part) const {
    constexpr __mmask64 kLowBytes = 0x1111111111111111;
    const __m512 whole = _mm512_set1_ps(kWhole);
    const __m512i numbers = _mm512_mask_permutexvar_epi8(
        _mm512_castps_si512(whole), kLowBytes, _mm512_loadu_si512(kRoutes.to_floats[part]), unsigned_bytes);
    const __m512 distances = _mm512_sub_ps(_mm512_castsi512_ps(numbers), wide_zero);
    return _mm512_castps_si512(_mm512_fmadd_ps(distances, _mm512_loadu_ps(own + 16 * part), whole));
  }

  RIFFLE_PERMUTES void operator()(const char* in, char* out, ptrdiff_t x) const {
    const __m512i bytes = _mm512_loadu_si512(in);
    const __m512i unsigned_bytes = _mm512_xor_si512(bytes, sign);
    __m512i halves[2];
    for (size_t i = 0; i < std::size(halves); ++i) {
      const __m512i rounded = _mm512_permutex2var_epi8(products(unsigned_bytes, factors + x, 2 * i),
                                                       _mm512_loadu_si512(kRoutes.to_halves),
                                                       products(unsigned_bytes, factors + x, 2 * i + 1));
      halves[i] = _mm512_adds_epi16(rounded, result_zero);
    }
    const __m512i packed =
        kSignedResult ? _mm512_packs_epi16(halves[0], halves[1]) : _mm512_packus_epi16(halves[0], halves[1]);
    _mm512_storeu_si512(
        out, _mm512_mask_permutexvar_epi8(others.at(bytes), _mm512_cmplt_epu8_mask(unsigned_bytes, zero),
                                          _mm512_loadu_si512(kRoutes.from_packed), packed));
  }

  Plane others;
  __m512i sign, zero, result_zero;  // the first two for bytes
  __m512 wide_zero;
  const float* factors;
};

template <bool kSignedResult>
RIFFLE_PERMUTES void rectify_rows(const uint8_t* entries, const ByteTable::Rows& rows,
                                  const ByteTable::Negatives& negatives) {
  const int bias = negatives.is_signed ? 128 : 0;  // which makes the bytes unsigned
  Rectifier<kSignedResult> rectifier;
  rectifier.others.load(entries);
  rectifier.sign = _mm512_set1_epi8(static_cast<char>(bias));
  rectifier.zero = _mm512_set1_epi8(static_cast<char>(negatives.zero + bias));
  rectifier.result_zero = _mm512_set1_epi16(static_cast<int16_t>(negatives.result_zero));
  rectifier.wide_zero = _mm512_set1_ps(rectifier.kWhole + static_cast<float>(negatives.zero + bias));
  rectifier.factors = negatives.factors;
  for_each_cell<1, 1>(rows, rectifier);
}
// NOLINTEND(portability-simd-intrinsics)

}  // namespace

void ByteTable::rectify(const Rows& rows, const Negatives& negatives) const {
  (negatives.is_result_signed ? rectify_rows<true> : rectify_rows<false>)(planes_[0], rows, negatives);
}
#else
// No plan has tables.
void ByteTable::rectify(const Rows& /*rows*/, const Negatives& /*negatives*/) const {}
#endif

}  // namespace riffle::detail::cpu
