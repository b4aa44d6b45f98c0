#include "cpu/block_kernel.h"

#if defined(__x86_64__)
#include <immintrin.h>
#define RIFFLE_SHUFFLES [[gnu::target("avx2")]]
#else
#include <arm_neon.h>
#define RIFFLE_SHUFFLES
#endif

namespace riffle::detail::cpu {
namespace {

// NOLINTBEGIN(portability-simd-intrinsics)
#if defined(__x86_64__)
struct Narrow {
  __m128i bytes;

  RIFFLE_SHUFFLES static Narrow load(const void* from) {
    return {_mm_loadu_si128(static_cast<const __m128i*>(from))};
  }
  RIFFLE_SHUFFLES static Narrow pick(const char* window, Narrow mask) {
    return {_mm_shuffle_epi8(load(window).bytes, mask.bytes)};
  }
  RIFFLE_SHUFFLES void add(Narrow other) { bytes = _mm_or_si128(bytes, other.bytes); }
  RIFFLE_SHUFFLES void store(void* to) const { _mm_storeu_si128(static_cast<__m128i*>(to), bytes); }
};

// Both halves shuffle the same window.
struct Wide {
  __m256i bytes;

  RIFFLE_SHUFFLES static Wide load(const void* from) {
    return {_mm256_loadu_si256(static_cast<const __m256i*>(from))};
  }
  RIFFLE_SHUFFLES static Wide pick(const char* window, Wide mask) {
    return {_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(Narrow::load(window).bytes), mask.bytes)};
  }
  RIFFLE_SHUFFLES void add(Wide other) { bytes = _mm256_or_si256(bytes, other.bytes); }
  RIFFLE_SHUFFLES void store(void* to) const { _mm256_storeu_si256(static_cast<__m256i*>(to), bytes); }
};
#else
struct Narrow {
  uint8x16_t bytes;

  static Narrow load(const void* from) { return {vld1q_u8(static_cast<const uint8_t*>(from))}; }
  static Narrow pick(const char* window, Narrow mask) { return {vqtbl1q_u8(load(window).bytes, mask.bytes)}; }
  void add(Narrow other) { bytes = vorrq_u8(bytes, other.bytes); }
  void store(void* to) const { vst1q_u8(static_cast<uint8_t*>(to), bytes); }
};
#endif
// NOLINTEND(portability-simd-intrinsics)

// Runs that share each load of a mask and of an offset.
constexpr int kTogether = 4;

struct Batch {
  const char* in[kTogether];
  char* out[kTogether];
};

template <class Vector>
RIFFLE_SHUFFLES void move_runs(const Pattern& pattern, const Batch& batch) {
  const Batch runs = batch;  // a copy, which the stores cannot change
  const int32_t* window = pattern.windows;
  const uint8_t* masks = pattern.masks;
  for (const auto *v = pattern.vectors, *end = v + pattern.vector_count; v != end; ++v) {
    const int32_t* const last = window + v->windows;
    Vector sums[kTogether];
    Vector mask = Vector::load(masks);
#pragma GCC unroll 4
    for (int i = 0; i < kTogether; ++i) sums[i] = Vector::pick(runs.in[i] + *window, mask);
    for (masks += sizeof mask; ++window != last; masks += sizeof mask) {
      mask = Vector::load(masks);
#pragma GCC unroll 4
      for (int i = 0; i < kTogether; ++i) sums[i].add(Vector::pick(runs.in[i] + *window, mask));
    }
    const int32_t offset = v->offset;
#pragma GCC unroll 4
    for (int i = 0; i < kTogether; ++i) sums[i].store(runs.out[i] + offset);
  }
}

#if defined(__x86_64__)
// NOLINTBEGIN(portability-simd-intrinsics)
// vpermb takes its bytes from anywhere in a window, and merges under a mask where the others make zeros.
[[gnu::target("avx512bw,avx512vbmi")]] void permute_runs(const Pattern& pattern, const Batch& batch) {
  const Batch runs = batch;
  const int32_t* window = pattern.windows;
  const uint8_t* masks = pattern.masks;
  for (const auto *v = pattern.vectors, *end = v + pattern.vector_count; v != end; ++v) {
    __m512i sums[kTogether] = {};
    for (const int32_t* last = window + v->windows; window != last; ++window, masks += sizeof sums[0]) {
      const __m512i indices = _mm512_loadu_si512(masks);
      const __mmask64 taken =
          _mm512_testn_epi8_mask(indices, _mm512_set1_epi8(static_cast<char>(Pattern::kZero)));
#pragma GCC unroll 4
      for (int i = 0; i < kTogether; ++i)
        sums[i] =
            _mm512_mask_permutexvar_epi8(sums[i], taken, indices, _mm512_loadu_si512(runs.in[i] + *window));
    }
    const int32_t offset = v->offset;
#pragma GCC unroll 4
    for (int i = 0; i < kTogether; ++i) _mm512_storeu_si512(runs.out[i] + offset, sums[i]);
  }
}
// NOLINTEND(portability-simd-intrinsics)
#endif

}  // namespace

void move_blocks(const Pattern& pattern, [[maybe_unused]] int vector, const Blocks& blocks) {
#if defined(__x86_64__)
  const auto move = vector == sizeof(__m512i) ? permute_runs
                    : vector == sizeof(Wide)  ? move_runs<Wide>
                                              : move_runs<Narrow>;
#else
  const auto move = move_runs<Narrow>;
#endif
  Batch batch;
  int count = 0;
  for (int z = 0; z < blocks.rows; ++z) {
    for (int y = 0; y < blocks.steps; y += pattern.steps) {
      const int start = std::min(y, blocks.steps - pattern.steps);  // the last run overlaps the one before
      batch.in[count] = blocks.in + (blocks.in_rows[z] + start * pattern.in_step);
      batch.out[count] = blocks.out + (blocks.out_rows[z] + start * pattern.out_step);
      if (++count < kTogether) continue;
      move(pattern, batch);
      count = 0;
    }
  }
  if (count == 0) return;
  std::fill(batch.in + count, batch.in + kTogether, batch.in[0]);
  std::fill(batch.out + count, batch.out + kTogether, batch.out[0]);
  move(pattern, batch);
}

}  // namespace riffle::detail::cpu
