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

// Only whole lines are streamed: on Intel's processors a part of one takes some ten times as long.
void stream(char* to, const char* from, size_t bytes, Prefetcher& ahead) {
  const size_t head = std::min(bytes, -reinterpret_cast<uintptr_t>(to) & 63U);
  size_t done = head;
  if (head != 0) std::memcpy(to, from, head);
  for (; done + 64 <= bytes; done += 64) {
    for (size_t i = 0; i < 64; i += 16) stream16(to + done + i, from + done + i);
    ahead.advance(64);
  }
  if (done != bytes) std::memcpy(to + done, from + done, bytes - done);
  if (head != 0 || done != bytes) ahead.advance(static_cast<int64_t>(head + bytes - done));
}
#else
// ARM cores notice a run of whole-line stores, and stop allocating for it by themselves.
void stream(char* to, const char* from, size_t bytes, Prefetcher& ahead) {
  std::memcpy(to, from, bytes);
  ahead.advance(static_cast<int64_t>(bytes));
}
#endif

}  // namespace

Prefetcher::Prefetcher(const char* first, const Runs& runs, const int32_t (*offsets)[kTableLength],
                       const int32_t* extent, int width)
    : first_(reinterpret_cast<uintptr_t>(first)),
      middle_offsets_(offsets[runs.middle]),
      outer_offsets_(offsets[runs.outer]),
      length_(int64_t{extent[runs.inner]} * (runs.joined ? extent[runs.middle] : 1) * width),
      width_(width),
      middles_(runs.joined ? 1 : extent[runs.middle]),
      outers_(extent[runs.outer]) {}

void drain(const Program& p, const int32_t* extent, int first_y, const char* stage, char* output,
           Prefetcher& ahead) {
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
      char* next_to = output + (int64_t{p.out_table[kZ][z]} + p.out_table[kY][first_y + y]) * width;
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

void prefetch_edges(const Program& p, const int32_t* extent, const char* output) {
  const int64_t width = p.choice.variant->width;
  const int rows = p.out_runs.joined ? 1 : extent[kY];
  const int64_t length = width * extent[kX] * (p.out_runs.joined ? extent[kY] : 1);
  const auto prefetch_if_shared = [](const char* edge) {
    if ((reinterpret_cast<uintptr_t>(edge) & 63U) != 0) __builtin_prefetch(edge, 1, 2);
  };
  const char* end = output;
  prefetch_if_shared(output);
  for (int z = 0; z < extent[kZ]; ++z) {
    for (int y = 0; y < rows; ++y) {
      const char* start = output + (int64_t{p.out_table[kZ][z]} + p.out_table[kY][y]) * width;
      if (start != end) {
        prefetch_if_shared(end);
        prefetch_if_shared(start);
      }
      end = start + length;
    }
  }
  prefetch_if_shared(end);
}

void finish_streaming() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

}  // namespace riffle::detail::cpu
