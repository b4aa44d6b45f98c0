// The stage is a small buffer that a kernel writes in place of the output. It is emptied after each burst,
// with non-temporal stores if the output streams. Halide 21 has none, so this is written by hand;
// docs/architecture.md has the measurement behind it.
#pragma once

#include "cpu/machine.h"
#include "cpu/prefetcher.h"
#include "cpu/walk.h"

namespace riffle::detail::cpu {

// Only whole lines are streamed: on Intel's processors a part of one takes some ten times as long. So where a
// run ends within a line, its last bytes wait for the next burst to go on from there. If none does, they are
// stored in the usual way, once the line has had time to arrive.
class PartialLines {
 public:
  static constexpr int kRuns = 32;

  // The start of the line in which a run ends.
  struct Tail {
    char bytes[kLineBytes];
    char* end = nullptr;  // null if the run ended with a line
  };

  // NOLINTNEXTLINE(modernize-use-equals-default): there is no time to clear the lines
  PartialLines() {}

  Tail& tail_of(int run) { return tails_[run % kRuns]; }
  // `from` has a whole line that can be read.
  void store_later(char* to, const char* from, size_t bytes);
  void close(Tail& tail);
  void store_all();

 private:
  static constexpr int kWaiting = 32;

  struct Waiting {
    char bytes[kLineBytes];
    char* to;
    size_t count = 0;
  };

  Tail tails_[kRuns];
  Waiting waiting_[kWaiting];
  unsigned next_ = 0;
};

// A line can be read before and after the bytes that the kernel writes.
template <int kBytes>
struct Stage {
  char* bytes() { return padded + kLineBytes; }

  alignas(kLineBytes) char padded[kBytes + 2 * kLineBytes];
};

// These copy a burst from the stage to the output. Streaming asks `ahead` for a line with each of its own.
void copy_stage(const Program& program, const Strip& strip, const Burst& burst, const char* stage);
void stream_stage(const Program& program, const Strip& strip, const Burst& burst, const char* stage,
                  PartialLines& partial, Prefetcher& ahead);

// The same for one run of bytes, which has this place among those that are written in turn.
void stream_bytes(char* to, const char* from, size_t bytes, int run, PartialLines& partial,
                  Prefetcher& ahead);

// Makes this thread's streamed stores visible to others.
void fence_streamed_stores();

// Stores what waits, and fences.
void finish_streaming(PartialLines& partial);

}  // namespace riffle::detail::cpu
