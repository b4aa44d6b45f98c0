// Moving a strip between the caches and memory. Halide 21 has no non-temporal store, so this is written by
// hand; docs/architecture.md has the measurement behind it.
#pragma once

#include "cpu/program.h"

namespace riffle::detail::cpu {

// Walks one tensor's part of a strip, and asks for its cache lines a few at a time.
class Prefetcher {
 public:
  Prefetcher() = default;  // of nothing
  Prefetcher(const char* first, const Runs& runs, const int32_t (*offsets)[kTableLength],
             const int32_t* extent, int width);

  void advance(int64_t bytes) {
    for (credit_ += bytes; credit_ > 0; credit_ -= kLine, next_ += kLine) {
      if (next_ >= end_ && !start_run()) return;
      __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    }
  }
  void finish() { advance(int64_t{1} << 40); }

 private:
  static constexpr int kLine = 64;

  bool start_run() {
    if (middle_ == middles_) {
      if (outer_ + 1 >= outers_) return false;
      middle_ = 0;
      ++outer_;
    }
    const uintptr_t start = first_ + (int64_t{middle_offsets_[middle_++]} + outer_offsets_[outer_]) * width_;
    next_ = start & ~uintptr_t{kLine - 1};
    end_ = start + length_;
    return true;
  }

  uintptr_t first_ = 0, next_ = 0, end_ = 0;
  const int32_t* middle_offsets_ = nullptr;
  const int32_t* outer_offsets_ = nullptr;
  int64_t length_ = 0, credit_ = 0;
  int width_ = 0, middle_ = 0, middles_ = 0, outer_ = 0, outers_ = 0;
};

// Copies a strip, or its slice from `first_y` on, from the stage to the output, and keeps `ahead` in step.
void drain(const Program& program, const int32_t* extent, int first_y, const char* stage, char* output,
           Prefetcher& ahead);

// Asks for the output's lines that a strip fills only in part, which cannot be streamed.
void prefetch_edges(const Program& program, const int32_t* extent, const char* output);

// Makes this thread's streamed stores visible to others.
void finish_streaming();

}  // namespace riffle::detail::cpu
