// The block kernel for AVX-512 VBMI. vpermb takes its bytes from anywhere in a window, and merges them under
// a mask. Every vector of a pattern has the same number of windows, so the loop over them can be unrolled.
#include "cpu/block/kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

#include <array>
#include <cstddef>
#include <utility>

namespace riffle::detail::cpu {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)

// A window as the instructions take it.
struct Window {
  __m512i indices;
  __mmask64 taken;
  ptrdiff_t offset;
};

// kCount vectors from `first` on, of every run. With so few, the whole pattern stays in registers.
template <int kCount, int kWindows>
[[gnu::target("avx512bw,avx512vbmi")]] void permute_vectors(const Pattern& pattern, int first,
                                                            const Blocks& given) {
  Window windows[kCount][kWindows];
  __mmask64 written[kCount] = {};
  ptrdiff_t offsets[kCount];
#pragma GCC unroll 8
  for (int v = 0; v < kCount; ++v) {
    offsets[v] = pattern.vectors[first + v].offset;
#pragma GCC unroll 16
    for (int w = 0; w < kWindows; ++w) {
      const ptrdiff_t i = (first + v) * kWindows + w;
      const __m512i indices = _mm512_load_si512(pattern.masks + i * Pattern::kMaxVector);
      windows[v][w] = {indices, ~_mm512_movepi8_mask(indices), pattern.windows[i]};
      written[v] |= windows[v][w].taken;
    }
  }
  const Blocks blocks = given;  // copies, which the stores cannot change
  const ptrdiff_t in_run = ptrdiff_t{pattern.steps} * pattern.in_step;
  const ptrdiff_t out_run = ptrdiff_t{pattern.steps} * pattern.out_step;
  const ptrdiff_t last = blocks.steps - pattern.steps;  // the last run of a row overlaps the one before
  const ptrdiff_t in_reach = last * pattern.in_step;
  const ptrdiff_t out_reach = last * pattern.out_step;
  for (int z = 0; z < blocks.rows; ++z) {
    const char* in = blocks.in + blocks.in_rows[z];
    char* out = blocks.out + blocks.out_rows[z];
    const char* const last_in = in + in_reach;
    char* const last_out = out + out_reach;
    for (;;) {
      if (blocks.prefetches) {
#pragma GCC unroll 8
        for (int v = 0; v < kCount; ++v) __builtin_prefetch(out + offsets[v] + Pattern::kMaxVector - 1);
      }
#pragma GCC unroll 8
      for (int v = 0; v < kCount; ++v) {
        const Window* window = windows[v];
        __m512i bytes = _mm512_loadu_si512(in + window[0].offset);
        bytes = _mm512_mask_permutexvar_epi8(bytes, ~__mmask64{0}, window[0].indices, bytes);
#pragma GCC unroll 16
        for (int w = 1; w < kWindows; ++w)
          bytes = _mm512_mask_permutexvar_epi8(bytes, window[w].taken, window[w].indices,
                                               _mm512_loadu_si512(in + window[w].offset));
        _mm512_mask_storeu_epi8(out + offsets[v], written[v], bytes);
      }
      if (out + out_run <= last_out) {
        in += in_run;
        out += out_run;
        continue;
      }
      if (out == last_out) break;
      in = last_in;
      out = last_out;
    }
  }
}
// NOLINTEND(portability-simd-intrinsics)

constexpr int kMostVectors = Pattern::kMaxBytes / Pattern::kMaxVector;
constexpr int kMostWindows = Pattern::kMaxWideWindows;
// There are 32, and the compiler needs a few.
constexpr int vectors_in_registers(int windows) { return std::min(kMostVectors, 28 / windows); }

using Permute = void (*)(const Pattern&, int, const Blocks&);

template <int kIndex>
constexpr Permute permute_at() {
  constexpr int kCount = kIndex % kMostVectors + 1;
  constexpr int kWindows = kIndex / kMostVectors + 1;
  if constexpr (kCount <= vectors_in_registers(kWindows)) return permute_vectors<kCount, kWindows>;
  return nullptr;
}

template <int... kIndices>
constexpr auto make_permutes(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::array<Permute, sizeof...(kIndices)>{permute_at<kIndices>()...};
}
constexpr auto kPermutes = make_permutes(std::make_integer_sequence<int, kMostVectors * kMostWindows>());

}  // namespace

void permute_blocks(const Pattern& pattern, const Blocks& blocks) {
  const int windows = pattern.vectors[0].windows;
  for (int first = 0, count = 0; first < pattern.vector_count; first += count) {
    count = std::min(pattern.vector_count - first, vectors_in_registers(windows));
    kPermutes[(windows - 1) * kMostVectors + count - 1](pattern, first, blocks);
  }
}

}  // namespace riffle::detail::cpu
#endif
