#include "cpu/stage.h"

#include <array>
#include <cstddef>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace riffle::detail::cpu {
namespace {

size_t within_line(const char* address) { return reinterpret_cast<uintptr_t>(address) % kLineBytes; }

// Bytes that are contiguous in the stage and the output.
struct Run {
  char* to;
  const char* from;
  size_t bytes;
  int index;  // its place among those that are written in turn
};

// Of a burst's row, what lies in the strip's own lines: see Staging.
[[gnu::always_inline]] inline Run own_part(const Program& p, const Strip& strip, const Burst& burst,
                                           Run run) {
  const int64_t width = p.variant().width;
  const auto next_line = [&](int32_t x) {  // from the run's start
    const int64_t bytes = (x - burst.start[kX]) * width;
    return bytes + (-(static_cast<int64_t>(within_line(run.to)) + bytes) & (kLineBytes - 1));
  };
  const auto length = static_cast<int64_t>(run.bytes);
  const int64_t first = strip.starts_rows ? 0 : std::clamp<int64_t>(next_line(0), 0, length);
  const int64_t end =
      strip.ends_rows ? length : std::clamp(next_line(strip.extent[kX] - p.strip_overlap), first, length);
  return {run.to + first, run.from + first, static_cast<size_t>(end - first), run.index};
}

// Calls visit(run) for each run of a burst.
template <class Visit>
[[gnu::always_inline]] inline void for_each_run(const Program& p, const Strip& strip, const Burst& burst,
                                                const char* stage, Visit visit) {
  const auto write = [&](const Run& whole) __attribute__((always_inline)) {
    const Run run = p.strip_overlap == 0 ? whole : own_part(p, strip, burst, whole);
    if (run.bytes != 0) visit(run);
  };
  const int64_t width = p.variant().width;
  const int32_t first_row = burst.start[kY] + burst.repeated_rows;
  const int32_t new_rows = burst.extent[kY] - burst.repeated_rows;
  const int32_t rows = p.joins_rows ? 1 : new_rows;
  const size_t length = width * burst.extent[kX] * (p.joins_rows ? new_rows : 1);
  const int32_t joined_row = p.joins_rows ? first_row * burst.extent[kX] : 0;
  const int32_t* along_y = p.joins_rows ? &joined_row : p.offsets(p.operands, kY) + first_row;
  const int32_t* along_z = p.offsets(p.operands, kZ) + burst.start[kZ];
  const int64_t stage_row = p.stage_stride[kY] * width;
  const int64_t stage_plane = p.stage_stride[kZ] * width;
  const int32_t planes = burst.extent[kZ];
  char* const output = strip.at[kOut] + burst.start[kX] * width;
  stage += burst.repeated_rows * stage_row;

  char* to = output + (int64_t{along_z[0]} + along_y[0]) * width;
  const char* from = stage;
  size_t bytes = 0;
  int index = 0;
  for (int z = 0; z < planes; ++z) {
    for (int y = 0; y < rows; ++y, bytes += length) {
      char* next_to = output + (int64_t{along_z[z]} + along_y[y]) * width;
      const char* next_from = stage + z * stage_plane + y * stage_row;
      if (next_to == to + bytes && next_from == from + bytes) continue;
      write({to, from, bytes, index++});
      to = next_to;
      from = next_from;
      bytes = 0;
    }
  }
  write({to, from, bytes, index});
}

#if defined(__x86_64__)
// From kLineBytes - n on, it selects a line's first n bytes.
constexpr auto kFirstBytes = [] {
  std::array<signed char, size_t{2} * kLineBytes> mask{};
  for (int i = 0; i < kLineBytes; ++i) mask[i] = -1;
  return mask;
}();

// NOLINTBEGIN(portability-simd-intrinsics)
struct Sse2 {
  using Vector = __m128i;
  static void stream(char* to, const Vector& v) { _mm_stream_si128(reinterpret_cast<Vector*>(to), v); }
};
struct Avx2 {
  using Vector = __m256i;
  [[gnu::target("avx2")]] static void stream(char* to, const Vector& v) {
    _mm256_stream_si256(reinterpret_cast<Vector*>(to), v);
  }
};
struct Avx512 {
  using Vector = __m512i;
  [[gnu::target("avx512f")]] static void stream(char* to, const Vector& v) {
    _mm512_stream_si512(reinterpret_cast<Vector*>(to), v);
  }
};
// NOLINTEND(portability-simd-intrinsics)

template <class Level>
[[gnu::always_inline]] inline void stream_line(char* to, const char* from) {
  typename Level::Vector v;
#pragma GCC unroll 4
  for (size_t i = 0; i < kLineBytes; i += sizeof v) {
    std::memcpy(&v, from + i, sizeof v);
    Level::stream(to + i, v);
  }
}

// The line's first `count` bytes are those of `first`, and the others those of `rest`.
template <class Level>
[[gnu::always_inline]] inline void stream_joined_line(char* to, const char* first, const char* rest,
                                                      size_t count) {
  typename Level::Vector a;
  typename Level::Vector b;
  typename Level::Vector mask;
#pragma GCC unroll 4
  for (size_t i = 0; i < kLineBytes; i += sizeof a) {
    std::memcpy(&a, first + i, sizeof a);
    std::memcpy(&b, rest + i, sizeof b);
    std::memcpy(&mask, &kFirstBytes[kLineBytes - count + i], sizeof mask);
    a = (a & mask) | (b & ~mask);
    Level::stream(to + i, a);
  }
}

template <class Level>
[[gnu::always_inline]] inline void stream_run(char* to, const char* from, size_t bytes,
                                              PartialLines::Tail& tail, PartialLines& partial,
                                              Prefetcher& ahead) {
  const size_t before = within_line(to);
  const size_t head = before == 0 ? 0 : kLineBytes - before;
  if (tail.end == to && bytes >= head) {
    stream_joined_line<Level>(to - before, tail.bytes, from - before, before);
    tail.end = nullptr;
  } else {
    if (tail.end != nullptr) partial.close(tail);
    if (head != 0) partial.store_later(to, from, std::min(head, bytes));
  }
  size_t done = head;
  while (done + kLineBytes <= bytes) {
    const Prefetcher::Lines lines = ahead.take((bytes - done) / kLineBytes * kLineBytes);
    if (lines.bytes == 0) break;
    for (size_t offset = 0; offset < lines.bytes; offset += kLineBytes) {
      stream_line<Level>(to + done + offset, from + done + offset);
      lines.prefetch(offset);
    }
    done += lines.bytes;
  }
  for (; done + kLineBytes <= bytes; done += kLineBytes) stream_line<Level>(to + done, from + done);
  if (done >= bytes) return;
  std::memcpy(tail.bytes, from + done, kLineBytes);
  tail.end = to + bytes;
}

// One run, where there is no program.
template <class Visit>
[[gnu::always_inline]] inline void for_each_run(const Run& run, Visit visit) {
  visit(run);
}

template <class Level, class... Runs>
[[gnu::always_inline]] inline void stream_runs(PartialLines& partial, Prefetcher& ahead,
                                               const Runs&... runs) {
  for_each_run(
      runs..., [&](const Run& run) __attribute__((always_inline)) {
        stream_run<Level>(run.to, run.from, run.bytes, partial.tail_of(run.index), partial, ahead);
      });
}

// All of the above is inlined here, and so compiled for each level's vectors.
template <class... Runs>
void stream_sse2(PartialLines& partial, Prefetcher& ahead, const Runs&... runs) {
  stream_runs<Sse2>(partial, ahead, runs...);
}

template <class... Runs>
[[gnu::target("avx2")]] void stream_avx2(PartialLines& partial, Prefetcher& ahead, const Runs&... runs) {
  stream_runs<Avx2>(partial, ahead, runs...);
}

template <class... Runs>
[[gnu::target("avx512f")]] void stream_avx512(PartialLines& partial, Prefetcher& ahead, const Runs&... runs) {
  stream_runs<Avx512>(partial, ahead, runs...);
}

template <class... Runs>
void stream(PartialLines& partial, Prefetcher& ahead, const Runs&... runs) {
  static const auto widest = this_machine().highest == Target::avx512 ? stream_avx512<Runs...>
                             : this_machine().highest == Target::avx2 ? stream_avx2<Runs...>
                                                                      : stream_sse2<Runs...>;
  widest(partial, ahead, runs...);
}
#endif

}  // namespace

void PartialLines::store_later(char* to, const char* from, size_t bytes) {
  __builtin_prefetch(to, 1);
  Waiting& oldest = waiting_[next_++ % kWaiting];
  if (oldest.count != 0) std::memcpy(oldest.to, oldest.bytes, oldest.count);
  std::memcpy(oldest.bytes, from, kLineBytes);
  oldest.to = to;
  oldest.count = bytes;
}

void PartialLines::close(Tail& tail) {
  const size_t bytes = within_line(tail.end);
  store_later(tail.end - bytes, tail.bytes, bytes);
  tail.end = nullptr;
}

void PartialLines::store_all() {
  for (Tail& tail : tails_) {
    if (tail.end != nullptr) close(tail);
  }
  for (Waiting& line : waiting_) {
    if (line.count != 0) std::memcpy(line.to, line.bytes, line.count);
    line.count = 0;
  }
}

void copy_stage(const Program& program, const Strip& strip, const Burst& burst, const char* stage) {
  for_each_run(program, strip, burst, stage,
               [](const Run& run) { std::memcpy(run.to, run.from, run.bytes); });
}

void stream_stage(const Program& program, const Strip& strip, const Burst& burst, const char* stage,
                  [[maybe_unused]] PartialLines& partial, [[maybe_unused]] Prefetcher& ahead) {
#if defined(__x86_64__)
  stream(partial, ahead, program, strip, burst, stage);
#else
  // ARM cores notice a run of whole-line stores, and stop allocating for it by themselves.
  copy_stage(program, strip, burst, stage);
#endif
}

void stream_bytes(char* to, const char* from, size_t bytes, [[maybe_unused]] int run,
                  [[maybe_unused]] PartialLines& partial, [[maybe_unused]] Prefetcher& ahead) {
#if defined(__x86_64__)
  stream(partial, ahead, Run{to, from, bytes, run});
#else
  std::memcpy(to, from, bytes);
#endif
}

void fence_streamed_stores() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

void finish_streaming(PartialLines& partial) {
  partial.store_all();
  fence_streamed_stores();
}

}  // namespace riffle::detail::cpu
