#include "cpu/byte_table.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "cpu/byte_cells.h"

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

using namespace byte_cells;

// NOLINTBEGIN(portability-simd-intrinsics)
// A cell's input: 64 pixels that lie `kStep` bytes apart, of which the first `kUsed` bytes may be read.
template <int kStep, int kUsed>
struct Windows {
  static constexpr int start_of(int window) {
    return std::min(window * kVector, (kVector - 1) * (kStep - 1) + kUsed - 1);
  }

  RIFFLE_PERMUTES explicit Windows(const char* in) {
    for (int w = 0; w < kStep; ++w) at[w] = _mm512_loadu_si512(in + start_of(w));
  }

  __m512i at[kStep];
};

// How one byte of each pixel comes into one vector.
template <int kStep, int kUsed, int kWidth>
struct Gathering {
  // Two planes are joined within each quarter of a vector: its first 8 lanes go into the first store, and the
  // others into the second.
  static constexpr int element_in(int lane) {
    return kWidth == 1 ? lane : lane / 16 * 8 + lane % 8 + lane / 8 % 2 * (kVector / 2);
  }

  explicit constexpr Gathering(int within_pixel) {
    for (int lane = 0; lane < kVector; ++lane) {
      const int byte = element_in(lane) * kStep + within_pixel;
      const int window = byte / kVector;
      indices[lane] =
          static_cast<uint8_t>(byte - Windows<kStep, kUsed>::start_of(window) + window % 2 * kVector);
      if (window >= 2) from_second_pair |= uint64_t{1} << lane;
    }
  }

  RIFFLE_PERMUTES __m512i from(const Windows<kStep, kUsed>& windows) const {
    const __m512i lanes = _mm512_loadu_si512(indices);
    if constexpr (kStep == 1) {
      return kWidth == 1 ? windows.at[0] : _mm512_maskz_permutexvar_epi8(~__mmask64{0}, lanes, windows.at[0]);
    } else {
      const __m512i first = _mm512_permutex2var_epi8(windows.at[0], lanes, windows.at[1]);
      if constexpr (kStep == 3)
        return _mm512_mask_permutexvar_epi8(first, from_second_pair, lanes, windows.at[2]);
      if constexpr (kStep == 4)
        return _mm512_mask_blend_epi8(from_second_pair, first,
                                      _mm512_permutex2var_epi8(windows.at[2], lanes, windows.at[3]));
      return first;
    }
  }

  uint8_t indices[kVector] = {};
  uint64_t from_second_pair = 0;
};

using Entries = const uint8_t (*)[ByteTable::kEntries];  // of each plane

template <int kWidth>
struct Results {
  RIFFLE_PERMUTES void load(Entries entries) {
    for (int i = 0; i < kWidth; ++i) planes[i].load(entries[i]);
  }

  RIFFLE_PERMUTES void store_for(__m512i bytes, char* out, bool streams) const {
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
};

template <int kStep, int kWidth>
struct Lookup {
  static constexpr Gathering<kStep, 1, kWidth> kGathering{0};

  RIFFLE_PERMUTES void operator()(const char* in, char* out, ptrdiff_t /*x*/) const {
    results.store_for(kGathering.from(Windows<kStep, 1>(in)), out, streams);
  }

  Results<kWidth> results;
  bool streams;
};

template <int kStep, int kWidth>
RIFFLE_PERMUTES void look_up_rows(Entries entries, const ByteTable::Rows& rows) {
  Lookup<kStep, kWidth> lookup;
  lookup.results.load(entries);
  lookup.streams = rows.streams;
  for_each_cell<kStep, kWidth>(rows, lookup);
}

template <int kStep, int kWidth>
struct ColourLookup {
  static constexpr int kColours = ByteTable::kColours;
  using OfColour = Gathering<kStep, kColours, kWidth>;
  static constexpr OfColour kGatherings[kColours] = {OfColour(0), OfColour(1), OfColour(2)};

  RIFFLE_PERMUTES void operator()(const char* in, char* out, ptrdiff_t /*x*/) const {
    const Windows<kStep, kColours> windows(in);
#pragma GCC unroll 3
    for (ptrdiff_t i = 0; i < kColours; ++i) {
      if (i > 0 && out_ahead != 0) prefetch(out + i * out_pitch, out_ahead, kWidth);
      results[i].store_for(kGatherings[i].from(windows), out + i * out_pitch, streams);
    }
  }

  Results<kWidth> results[kColours];
  int64_t out_pitch;
  int32_t out_ahead;
  bool streams;
};

template <int kStep, int kWidth>
RIFFLE_PERMUTES void look_up_pixels(const Entries (&entries)[ByteTable::kColours], ByteTable::Rows rows) {
  ColourLookup<kStep, kWidth> lookup;
#pragma GCC unroll 3
  for (int i = 0; i < ByteTable::kColours; ++i) lookup.results[i].load(entries[i]);
  lookup.out_pitch = rows.out_pitch;
  lookup.out_ahead = rows.out_ahead;
  lookup.streams = rows.streams;
  rows.count = 1;
  for_each_cell<kStep, kWidth>(rows, lookup);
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
#else
// No plan has tables.
void ByteTable::look_up(const Rows& /*rows*/) const {}
void ByteTable::look_up_colours(const ByteTable* const (&/*tables*/)[kColours], const Rows& /*rows*/) {}
#endif

}  // namespace riffle::detail::cpu
