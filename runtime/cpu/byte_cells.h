// What the lookups with AVX-512 VBMI share: a table in registers, and the walk over the cells of some rows.
#pragma once

#if defined(__x86_64__)
#include <immintrin.h>

#include <algorithm>
#include <cstddef>

#include "cpu/byte_table.h"

namespace riffle::detail::cpu::byte_cells {

// NOLINTBEGIN(portability-simd-intrinsics)
#define RIFFLE_PERMUTES [[gnu::target("avx512bw,avx512vbmi")]]

inline constexpr int kVector = ByteTable::kCell;

// 128 bytes. An index's top bit is ignored.
struct Pair {
  Pair() = default;
  RIFFLE_PERMUTES explicit Pair(const void* bytes)
      : first(_mm512_loadu_si512(bytes)),
        second(_mm512_loadu_si512(static_cast<const char*>(bytes) + kVector)) {}
  RIFFLE_PERMUTES __m512i at(__m512i indices) const {
    return _mm512_permutex2var_epi8(first, indices, second);
  }

  __m512i first, second;
};

// One byte of each result.
struct Plane {
  RIFFLE_PERMUTES void load(const uint8_t* entries) {
    low = Pair(entries);
    high = Pair(entries + sizeof low);
  }
  RIFFLE_PERMUTES __m512i at(__m512i bytes) const {
    return _mm512_mask_blend_epi8(_mm512_movepi8_mask(bytes), low.at(bytes), high.at(bytes));
  }

  Pair low, high;
};

// By address, as it may lie outside the tensor.
inline void prefetch(const char* near, int32_t ahead, int lines) {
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

// Calls cell(in, out, x) on each cell of the rows. The last of a row overlaps the one before. The elements
// lie `kStep` bytes apart in the input, and `kWidth` in the output.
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
// NOLINTEND(portability-simd-intrinsics)

}  // namespace riffle::detail::cpu::byte_cells
#endif
