// The block kernel for AVX-512 VBMI. A vector starts as its indices, and each pair of windows replaces the
// lanes that it holds. There is a function for each number of vectors and windows, which keeps the pattern in
// registers: with loops over them, it takes up to twice as long.
#include "cpu/block/kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>

#include <array>
#include <cstddef>
#include <utility>

namespace riffle::detail::cpu {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)

// A vector of the pattern, as the instructions take it.
template <int kWindows>
struct Lanes {
  [[gnu::target("avx512bw,avx512vbmi")]] __m512i from(const __m512i (&windows)[kWindows]) const {
    __m512i bytes = indices;
#pragma GCC unroll 4
    for (int w = 0; w < kWindows; w += 2) {
      const __mmask64 mask = kWindows <= 2 ? ~__mmask64{0} : taken[w / 2];
      bytes = w + 1 < kWindows ? _mm512_mask2_permutex2var_epi8(windows[w], bytes, mask, windows[w + 1])
                               : _mm512_mask_permutexvar_epi8(bytes, mask, indices, windows[w]);
    }
    return bytes;
  }

  __m512i indices;
  __mmask64 taken[(kWindows + 1) / 2], written;
  ptrdiff_t offset;  // from the run's first byte, in the tensor or the stage
};

// kCount vectors from `first` on, of every run.
template <int kCount, int kWindows, bool kShared>
[[gnu::target("avx512bw,avx512vbmi")]] void permute_vectors(const Pattern& pattern, int first,
                                                            const Blocks& given) {
  const Blocks blocks = given;  // copies, which the stores cannot change
  Lanes<kWindows> vectors[kCount];
  ptrdiff_t starts[kShared ? 1 : kCount][kWindows];  // NOLINT(bugprone-branch-clone): kCount may be 1
#pragma GCC unroll 8
  for (int v = 0; v < kCount; ++v) {
    const Permutes::Vector& vector = pattern.permutes.vectors[first + v];
    vectors[v].indices = _mm512_load_si512(vector.indices);
    std::copy_n(vector.taken, std::size(vectors[v].taken), vectors[v].taken);
    vectors[v].written = vector.written;
    vectors[v].offset = vector.offset + (kShared ? blocks.out_rows[vector.row] - blocks.out_rows[0] : 0);
    if (!kShared || v == 0)
      std::copy_n(pattern.permutes.windows[kShared ? 0 : first + v], kWindows, starts[v]);
  }
  const ptrdiff_t rows = pattern.rows;
  const ptrdiff_t in_run = ptrdiff_t{pattern.steps} * pattern.in_step;
  const ptrdiff_t out_run = ptrdiff_t{pattern.steps} * pattern.out_step;
  const ptrdiff_t last = blocks.steps - pattern.steps;  // the last run of a row overlaps the one before
  const ptrdiff_t in_reach = last * pattern.in_step;
  const ptrdiff_t out_reach = last * pattern.out_step;
  for (ptrdiff_t z = 0; z < blocks.rows; z += rows) {
    const char* in = blocks.in + blocks.in_rows[z];
    char* out = blocks.out + blocks.out_rows[z];
    const char* const last_in = in + in_reach;
    char* const last_out = out + out_reach;
    for (;;) {
      if (blocks.prefetches) {
#pragma GCC unroll 8
        for (const auto& vector : vectors) __builtin_prefetch(out + vector.offset + Permutes::kVector - 1);
      }
      __m512i windows[kWindows];
#pragma GCC unroll 8
      for (int v = 0; v < kCount; ++v) {
        if (!kShared || v == 0) {
#pragma GCC unroll 8
          for (int w = 0; w < kWindows; ++w) windows[w] = _mm512_loadu_si512(in + starts[v][w]);
        }
        _mm512_mask_storeu_epi8(out + vectors[v].offset, vectors[v].written, vectors[v].from(windows));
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

constexpr int kMostVectors = Permutes::kMaxVectors;
// That one pass over the runs makes, with windows of their own.
constexpr int vectors_at_once(int windows) {
  return std::min(kMostVectors, Permutes::kWindowsInPass / windows);
}

using Permute = void (*)(const Pattern&, int, const Blocks&);

template <int kIndex, bool kShared>
constexpr Permute permute_at() {
  constexpr int kCount = kIndex % kMostVectors + 1;
  constexpr int kWindows = kIndex / kMostVectors + 1;
  if constexpr (kShared ? Permutes::can_share(kCount, kWindows) : kCount <= vectors_at_once(kWindows))
    return permute_vectors<kCount, kWindows, kShared>;
  return nullptr;
}

template <bool kShared, int... kIndices>
constexpr auto make_functions(std::integer_sequence<int, kIndices...> /*indices*/) {
  return std::array<Permute, sizeof...(kIndices)>{permute_at<kIndices, kShared>()...};
}
template <bool kShared>
constexpr auto kFunctions =
    make_functions<kShared>(std::make_integer_sequence<int, kMostVectors * Permutes::kMaxWindows>());

}  // namespace

void permute_blocks(const Pattern& pattern, const Blocks& blocks) {
  const int windows = pattern.permutes.window_count;
  const bool shared = pattern.permutes.shares_windows;
  const auto& functions = shared ? kFunctions<true> : kFunctions<false>;
  for (int first = 0, count = 0; first < pattern.vector_count; first += count) {
    count = std::min(pattern.vector_count - first, shared ? kMostVectors : vectors_at_once(windows));
    functions[(windows - 1) * kMostVectors + count - 1](pattern, first, blocks);
  }
}

}  // namespace riffle::detail::cpu
#endif
