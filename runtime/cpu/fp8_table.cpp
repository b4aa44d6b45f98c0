#include "cpu/fp8_table.h"

#include <algorithm>
#include <iterator>

#include "cpu/byte_cells.h"

namespace riffle::detail::cpu {

void Fp8Table::fill(const Results& results) {
  zero_ = results.zero;
  step_ = results.step;
  of_infinity_ = results.of_infinity;
  std::fill(std::begin(results_), std::end(results_), 0);
  int start = -kExponents;
  for (int fraction = 0; fraction < kFractions; ++fraction) {
    const auto changes = [&](const uint8_t* row) { return row[fraction] != row[fraction - 1]; };
    if (fraction == 0 || std::any_of(results.of_zero_on, results.of_zero_on + kExponents, changes)) {
      start += kExponents;
      for (int i = 0; i < kExponents; ++i) results_[start + i] = results.of_zero_on[i][fraction];
    }
    classes_[fraction] = static_cast<uint8_t>(start);
  }
}

#if defined(__x86_64__)
namespace {

using namespace byte_cells;

// NOLINTBEGIN(portability-simd-intrinsics)
// Where the elements' bytes lie in two vectors.
struct Places {
  constexpr Places() {
    for (int lane = 0; lane < kVector; ++lane) {
      of_low[lane] = static_cast<uint8_t>(2 * lane);
      of_high[lane] = static_cast<uint8_t>(2 * lane + 1);
    }
  }

  uint8_t of_low[kVector] = {}, of_high[kVector] = {};
};

RIFFLE_PERMUTES inline __m512i each(int byte) { return _mm512_set1_epi8(static_cast<char>(byte)); }

struct Rounder {
  static constexpr Places kPlaces{};

  RIFFLE_PERMUTES __m512i size_of(__m512i exponent, __m512i fraction) const {
    const __m512i last = each(Fp8Table::kExponents - 1);
    const __m512i past_zero = _mm512_subs_epu8(exponent, zero);
    const __m512i listed =
        results.at(_mm512_add_epi8(classes.at(fraction), _mm512_min_epu8(past_zero, last)));
    const __m512i steps = _mm512_min_epu8(_mm512_subs_epu8(past_zero, last), each(Fp8Table::kMostSteps));
    // Each byte's product fits that byte.
    return _mm512_min_epu8(_mm512_adds_epu8(listed, _mm512_mullo_epi16(steps, step)), of_infinity);
  }

  RIFFLE_PERMUTES void operator()(const char* in, char* out, ptrdiff_t /*x*/) const {
    const Pair elements(in);
    const __m512i low = elements.at(_mm512_loadu_si512(kPlaces.of_low));
    const __m512i high = elements.at(_mm512_loadu_si512(kPlaces.of_high));
    const __m512i doubled = _mm512_add_epi8(high, high);
    const __m512i exponent = _mm512_mask_add_epi8(doubled, _mm512_movepi8_mask(low), doubled, each(1));
    const __mmask64 is_nan =
        _mm512_mask_test_epi8_mask(_mm512_cmpeq_epi8_mask(exponent, each(0xff)), low, each(0x7f));
    const __m512i size = _mm512_mask_mov_epi8(size_of(exponent, low), is_nan, each(0x7f));
    store(out, size | (high & each(0x80)), streams);
  }

  Pair classes, results;
  __m512i zero, step, of_infinity;  // the step in 16 bits
  bool streams;
};

}  // namespace

RIFFLE_PERMUTES void Fp8Table::look_up(const ByteTable::Rows& rows) const {
  const Rounder rounder{Pair(classes_),           Pair(results_),     each(zero_),
                        _mm512_set1_epi16(step_), each(of_infinity_), rows.streams};
  for_each_cell<2, 1>(rows, rounder);
}
// NOLINTEND(portability-simd-intrinsics)
#else
// No plan has tables.
void Fp8Table::look_up(const ByteTable::Rows& /*rows*/) const {}
#endif

}  // namespace riffle::detail::cpu
