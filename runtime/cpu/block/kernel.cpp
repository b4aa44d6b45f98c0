#include "cpu/block/kernel.h"

#include <cstddef>

#include "cpu/machine.h"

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
RIFFLE_SHUFFLES inline void move_runs(const Pattern& pattern, const Batch& batch) {
  const Batch runs = batch;  // a copy, which the stores cannot change
  const int32_t* window = pattern.shuffles.windows;
  const uint8_t* masks = pattern.shuffles.masks;
  for (const auto *v = pattern.shuffles.vectors, *end = v + pattern.vector_count; v != end; ++v) {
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

// Batches of runs that follow each other in one row, and so need no lookup.
template <class Vector>
RIFFLE_SHUFFLES inline void move_along_row(const Pattern& pattern, const char* in, char* out,
                                           ptrdiff_t batches) {
  const ptrdiff_t in_run = ptrdiff_t{pattern.steps} * pattern.in_step;
  const ptrdiff_t out_run = ptrdiff_t{pattern.steps} * pattern.out_step;
  for (; batches > 0; --batches) {
    Batch batch;
#pragma GCC unroll 4
    for (int i = 0; i < kTogether; ++i, in += in_run, out += out_run) {
      batch.in[i] = in;
      batch.out[i] = out;
    }
    move_runs<Vector>(pattern, batch);
  }
}

template <class Vector>
RIFFLE_SHUFFLES void shuffle_blocks(const Pattern& pattern, const Blocks& given) {
  const Blocks blocks = given;  // copies, which the stores cannot change
  const ptrdiff_t steps = pattern.steps;
  const ptrdiff_t in_step = pattern.in_step;
  const ptrdiff_t out_step = pattern.out_step;
  const ptrdiff_t last = blocks.steps - steps;  // the last run of a row overlaps the one before
  const ptrdiff_t prefetched = blocks.prefetches ? steps * out_step : 0;
  ptrdiff_t y = 0;
  for (int z = 0; z < blocks.rows;) {
    if (prefetched == 0 && y + kTogether * steps <= last) {
      const ptrdiff_t batches = (last - y) / (kTogether * steps);
      move_along_row<Vector>(pattern, blocks.in + (blocks.in_rows[z] + y * in_step),
                             blocks.out + (blocks.out_rows[z] + y * out_step), batches);
      y += batches * kTogether * steps;
    }
    Batch batch;
#pragma GCC unroll 4
    for (int i = 0; i < kTogether; ++i) {
      const int row = std::min(z, blocks.rows - 1);  // past the end, a run is moved again
      const ptrdiff_t start = std::min(y, last);
      batch.in[i] = blocks.in + (blocks.in_rows[row] + start * in_step);
      batch.out[i] = blocks.out + (blocks.out_rows[row] + start * out_step);
      for (ptrdiff_t end = prefetched; end > 0; end -= kLineBytes) __builtin_prefetch(batch.out[i] + end - 1);
      z += y >= last ? 1 : 0;
      y = y >= last ? 0 : y + steps;
    }
    move_runs<Vector>(pattern, batch);
  }
}

}  // namespace

void move_blocks(const Pattern& pattern, [[maybe_unused]] int vector, const Blocks& blocks) {
#if defined(RIFFLE_HAS_PERMUTES)
  if (vector == Permutes::kVector) return permute_blocks(pattern, blocks);
#endif
#if defined(__x86_64__)
  if (vector == sizeof(Wide)) return shuffle_blocks<Wide>(pattern, blocks);
#endif
  shuffle_blocks<Narrow>(pattern, blocks);
}

}  // namespace riffle::detail::cpu
