#include "cpu/byte_table.h"

#include <algorithm>
#include <array>
#include <cstddef>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace riffle::detail::cpu {

const char* ByteTable::every_value(int step) {
  static constexpr auto kValues = [] {
    std::array<std::array<char, size_t{kEntries} * kMostStep>, kMostStep> values{};
    for (size_t apart = 1; apart <= kMostStep; ++apart) {
      for (size_t i = 0; i < kEntries; ++i) values[apart - 1][i * apart] = static_cast<char>(i);
    }
    return values;
  }();
  return kValues[step - 1].data();
}

void ByteTable::fill(const char* results, int width) {
  width_ = width;
  if (width == 1) {
    std::copy_n(results, kEntries, planes_[0]);
    return;
  }
  for (size_t i = 0; i < kEntries; ++i) {
    planes_[0][i] = results[2 * i];
    planes_[1][i] = results[2 * i + 1];
  }
}

#if defined(__x86_64__)
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)
#define RIFFLE_PERMUTES [[gnu::target("avx512bw,avx512vbmi")]]

constexpr int kVector = ByteTable::kCell;

// How a cell's input comes into one vector, out of `kStep` windows. The last ends with the last element.
template <int kStep, int kWidth>
struct Gathering {
  static constexpr int start_of(int window) {
    return std::min(window * kVector, (kVector - 1) * (kStep - 1));
  }

  // Two planes are joined within each quarter of a vector: its first 8 lanes go into the first store, and the
  // others into the second.
  static constexpr int element_in(int lane) {
    return kWidth == 1 ? lane : lane / 16 * 8 + lane % 8 + lane / 8 % 2 * (kVector / 2);
  }

  constexpr Gathering() {
    for (int lane = 0; lane < kVector; ++lane) {
      const int byte = element_in(lane) * kStep;
      const int window = byte / kVector;
      indices[lane] = static_cast<uint8_t>(byte - start_of(window) + window % 2 * kVector);
      if (window >= 2) from_second_pair |= uint64_t{1} << lane;
    }
  }

  RIFFLE_PERMUTES __m512i load(const char* in) const {
    const __m512i lanes = _mm512_loadu_si512(indices);
    __m512i windows[kStep];
    for (int w = 0; w < kStep; ++w) windows[w] = _mm512_loadu_si512(in + start_of(w));
    if constexpr (kStep == 1) {
      return kWidth == 1 ? windows[0] : _mm512_maskz_permutexvar_epi8(~__mmask64{0}, lanes, windows[0]);
    } else {
      const __m512i first = _mm512_permutex2var_epi8(windows[0], lanes, windows[1]);
      if constexpr (kStep == 3)
        return _mm512_mask_permutexvar_epi8(first, from_second_pair, lanes, windows[2]);
      if constexpr (kStep == 4)
        return _mm512_mask_blend_epi8(from_second_pair, first,
                                      _mm512_permutex2var_epi8(windows[2], lanes, windows[3]));
      return first;
    }
  }

  uint8_t indices[kVector] = {};
  uint64_t from_second_pair = 0;
};

// One byte of each result.
struct Plane {
  RIFFLE_PERMUTES void load(const uint8_t* entries) {
    for (size_t i = 0; i < std::size(quarters); ++i) quarters[i] = _mm512_load_si512(entries + i * kVector);
  }
  RIFFLE_PERMUTES __m512i at(__m512i bytes) const {
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes),
                                  _mm512_permutex2var_epi8(quarters[0], bytes, quarters[1]),
                                  _mm512_permutex2var_epi8(quarters[2], bytes, quarters[3]));
  }

  __m512i quarters[ByteTable::kEntries / kVector];
};

// By address, as it may lie outside the tensor.
void prefetch(const char* near, int32_t ahead, int lines) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(near) + ahead;
  for (uintptr_t line = first; lines > 0; --lines, line += kLineBytes)
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

RIFFLE_PERMUTES inline void store(char* out, __m512i bytes, bool streams) {
  if (streams) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(out), bytes);
  } else {
    _mm512_storeu_si512(out, bytes);
  }
}

// Calls cell(in, out, x) on each cell of the rows. The last of a row overlaps the one before.
template <int kStep, int kWidth, class Cell>
[[gnu::always_inline]] RIFFLE_PERMUTES inline void for_each_cell(const ByteTable::Rows& given,
                                                                 const Cell& cell) {
  const ByteTable::Rows rows = given;  // copies, which the stores cannot change
  for (ptrdiff_t y = 0; y < rows.count; ++y) {
    for (ptrdiff_t next = 0; next < rows.length; next += kVector) {
      const ptrdiff_t x = std::min<ptrdiff_t>(next, rows.length - kVector);
      const char* const in = rows.in + y * rows.in_pitch + x * kStep;
      char* const out = rows.out + y * rows.out_pitch + x * kWidth;
      if (rows.in_ahead != 0) prefetch(in, rows.in_ahead, kStep);
      if (rows.out_ahead != 0) prefetch(out, rows.out_ahead, kWidth);
      cell(in, out, x);
    }
  }
}

using Entries = const uint8_t (*)[ByteTable::kEntries];  // of each plane

template <int kStep, int kWidth>
struct Lookup {
  static constexpr Gathering<kStep, kWidth> kGathering{};

  RIFFLE_PERMUTES void load(Entries entries, const ByteTable::Rows& rows) {
    for (int i = 0; i < kWidth; ++i) planes[i].load(entries[i]);
    streams = rows.streams;
  }

  RIFFLE_PERMUTES void operator()(const char* in, char* out, ptrdiff_t /*x*/) const {
    const __m512i bytes = kGathering.load(in);
    const __m512i first = planes[0].at(bytes);
    if constexpr (kWidth == 1) {
      store(out, first, streams);
    } else {
      const __m512i second = planes[1].at(bytes);
      store(out, _mm512_unpacklo_epi8(first, second), streams);
      store(out + kVector, _mm512_unpackhi_epi8(first, second), streams);
    }
  }

  Plane planes[kWidth];
  bool streams;
};

template <int kStep, int kWidth>
RIFFLE_PERMUTES void look_up_rows(Entries entries, const ByteTable::Rows& rows) {
  Lookup<kStep, kWidth> lookup;
  lookup.load(entries, rows);
  for_each_cell<kStep, kWidth>(rows, lookup);
}

template <int kStep, int kWidth>
struct ColourLookup {
  RIFFLE_PERMUTES void operator()(const char* in, char* out, ptrdiff_t x) const {
#pragma GCC unroll 3
    for (ptrdiff_t i = 0; i < ByteTable::kColours; ++i) {
      if (i > 0 && out_ahead != 0) prefetch(out + i * out_pitch, out_ahead, kWidth);
      colours[i](in + i * in_pitch, out + i * out_pitch, x);
    }
  }

  Lookup<kStep, kWidth> colours[ByteTable::kColours];
  int64_t in_pitch, out_pitch;
  int32_t out_ahead;
};

template <int kStep, int kWidth>
RIFFLE_PERMUTES void look_up_pixels(const Entries (&entries)[ByteTable::kColours], ByteTable::Rows rows) {
  ColourLookup<kStep, kWidth> lookup;
#pragma GCC unroll 3
  for (int i = 0; i < ByteTable::kColours; ++i) lookup.colours[i].load(entries[i], rows);
  lookup.in_pitch = rows.in_pitch;
  lookup.out_pitch = rows.out_pitch;
  lookup.out_ahead = rows.out_ahead;
  rows.count = 1;
  for_each_cell<kStep, kWidth>(rows, lookup);
}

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

template <int kWidth>
constexpr std::array kByStep{look_up_rows<1, kWidth>, look_up_rows<2, kWidth>, look_up_rows<3, kWidth>,
                             look_up_rows<4, kWidth>};

}  // namespace

void ByteTable::look_up(const Rows& rows) const {
  (width_ == 1 ? kByStep<1> : kByStep<2>)[rows.step - 1](planes_, rows);
}

void ByteTable::look_up_colours(const ByteTable* const (&tables)[kColours], const Rows& rows) {
  const Entries entries[] = {tables[0]->planes_, tables[1]->planes_, tables[2]->planes_};
  (rows.step == 3 ? look_up_pixels<3, 2> : look_up_pixels<4, 2>)(entries, rows);
}

void ByteTable::rectify(const Rows& rows, const Negatives& negatives) const {
  (negatives.is_result_signed ? rectify_rows<true> : rectify_rows<false>)(planes_[0], rows, negatives);
}
#else
// No plan has tables.
void ByteTable::look_up(const Rows& /*rows*/) const {}
void ByteTable::look_up_colours(const ByteTable* const (&/*tables*/)[kColours], const Rows& /*rows*/) {}
void ByteTable::rectify(const Rows& /*rows*/, const Negatives& /*negatives*/) const {}
#endif

}  // namespace riffle::detail::cpu
