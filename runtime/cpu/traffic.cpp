#include "cpu/traffic.h"

#include <cstring>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace riffle::detail::cpu {
namespace {

#if defined(__x86_64__)
void stream16(char* to, const char* from) {
  _mm_stream_si128(reinterpret_cast<__m128i*>(to), _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

// Up to 15 bytes. Mixing cached stores into a streamed line is far slower than streaming part of one.
void stream_few(char* to, const char* from, size_t bytes) {
  if (((reinterpret_cast<uintptr_t>(to) | bytes) & 3U) != 0) {
    std::memcpy(to, from, bytes);
    return;
  }
  for (size_t i = 0; i < bytes; i += 4) {
    int word = 0;
    std::memcpy(&word, from + i, 4);
    _mm_stream_si32(reinterpret_cast<int*>(to + i), word);
  }
}

void stream(char* to, const char* from, size_t bytes, Prefetcher& ahead) {
  size_t done = std::min(bytes, -reinterpret_cast<uintptr_t>(to) & 15U);
  if (done != 0) stream_few(to, from, done);
  for (; done + 16 <= bytes && (reinterpret_cast<uintptr_t>(to + done) & 63U) != 0; done += 16) stream16(to + done, from + done);
  const size_t head = done;
  for (; done + 64 <= bytes; done += 64) {
    for (size_t i = 0; i < 64; i += 16) stream16(to + done + i, from + done + i);
    ahead.advance(64);
  }
  const size_t edges = head + bytes - done;
  for (; done + 16 <= bytes; done += 16) stream16(to + done, from + done);
  if (done != bytes) stream_few(to + done, from + done, bytes - done);
  if (edges != 0) ahead.advance(static_cast<int64_t>(edges));
}
#else
// ARM cores notice a run of whole-line stores, and stop allocating for it by themselves.
void stream(char* to, const char* from, size_t bytes, Prefetcher& ahead) {
  std::memcpy(to, from, bytes);
  ahead.advance(static_cast<int64_t>(bytes));
}
#endif

}  // namespace

Prefetcher::Prefetcher(const char* first, const Runs& runs, const int32_t (*offsets)[kTableLength], const int32_t* extent, int width)
    : first_(reinterpret_cast<uintptr_t>(first)),
      middle_offsets_(offsets[runs.middle]),
      outer_offsets_(offsets[runs.outer]),
      length_(int64_t{extent[runs.inner]} * (runs.joined ? extent[runs.middle] : 1) * width),
      width_(width),
      middles_(runs.joined ? 1 : extent[runs.middle]),
      outers_(extent[runs.outer]) {}

void drain(const Program& p, const int32_t* extent, const char* stage, char* output, Prefetcher& ahead) {
  const int64_t width = p.choice.variant->width;
  const int rows = p.out_runs.joined ? 1 : extent[kY];
  const size_t length = width * extent[kX] * (p.out_runs.joined ? extent[kY] : 1);
  Prefetcher local = ahead;  // so that it stays in registers across the stores
  char* to = output;
  const char* from = stage;
  size_t pending = 0;
  const auto flush = [&] {
    if (p.choice.store == kStreamed) return stream(to, from, pending, local);
    std::memcpy(to, from, pending);
    local.advance(static_cast<int64_t>(pending));
  };
  for (int z = 0; z < extent[kZ]; ++z) {
    for (int y = 0; y < rows; ++y, pending += length) {
      char* next_to = output + (int64_t{p.out_table[kZ][z]} + p.out_table[kY][y]) * width;
      const char* next_from = stage + (int64_t{z} * p.most[kY] + y) * p.most[kX] * width;
      if (next_to == to + pending && next_from == from + pending) continue;
      flush();
      to = next_to;
      from = next_from;
      pending = 0;
    }
  }
  flush();
  ahead = local;
}

void finish_streaming() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

}  // namespace riffle::detail::cpu
