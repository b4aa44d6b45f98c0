// Asks for the cache lines of the next strip, a few with each burst of this one. Memory then works all the
// time, and is read in runs, in whatever order the kernel goes.
#pragma once

#include "cpu/machine.h"
#include "cpu/program.h"

namespace riffle::detail::cpu {

// Where a kernel's cells prefetch instead: their scalar for this distance, which is 0 if it is out of reach.
inline int32_t ahead_scalar(int64_t bytes) {
  return std::abs(bytes) <= INT32_MAX ? static_cast<int32_t>(bytes) : 0;
}

class Prefetcher {
 public:
  // Starts on the strip at `first`, whose lines are to be asked for over `points` points of work.
  void start(const Sweep& sweep, const char* first, const int32_t* extent, int64_t width, int64_t points) {
    run_ = reinterpret_cast<uintptr_t>(first);
    near_ = sweep.near;
    length_ = width;
    depth_ = 0;
    runs_left_ = 1;
    for (int i = 0; i < sweep.count; ++i) {
      const Sweep::Step& loop = sweep.loops[i];
      const int32_t steps = loop.axis < 0 ? loop.count : extent[loop.axis] / loop.count;
      const int64_t stride = std::abs(loop.stride) * width;
      if (loop.stride < 0) run_ -= (steps - 1) * stride;
      if (depth_ == 0 && stride < length_ + kLineBytes) {
        length_ += (steps - 1) * stride;
      } else {
        outer_[depth_++] = {stride, steps, 0};
        runs_left_ *= steps;
      }
    }
    const int64_t lines = divide_up(length_ + static_cast<int64_t>(run_ % kLineBytes), kLineBytes);
    rate_ = divide_up(runs_left_ * lines * kWholeLine, points);
    credit_ = 0;
    enter_run();
  }

  // Adjacent lines that have not been asked for.
  struct Lines {
    void prefetch(size_t offset) const {
      const void* address =
          reinterpret_cast<const void*>(first + offset);  // NOLINT(performance-no-int-to-ptr)
      if (near) {
        __builtin_prefetch(address, 0, 3);
      } else {
        __builtin_prefetch(address, 0, 2);
      }
    }

    uintptr_t first;
    size_t bytes;
    bool near;
  };

  // The next lines, up to a whole number of them in `bytes`, for the caller to ask for. None if none are
  // left.
  Lines take(size_t bytes) {
    if (runs_left_ == 0) return {0, 0, near_};
    const Lines lines{next_, std::min(bytes, end_ - next_), near_};
    credit_ -= static_cast<int64_t>(lines.bytes) * (kWholeLine / kLineBytes);
    next_ += lines.bytes;
    if (next_ == end_) leave_run();
    return lines;
  }

  // Asks for the lines that are due after so many more points of work.
  void advance(int64_t points) {
    credit_ += points * rate_;
    while (credit_ > 0 && runs_left_ > 0) {
      const Lines lines = take(divide_up(credit_, kWholeLine) * kLineBytes);
      for (size_t offset = 0; offset < lines.bytes; offset += kLineBytes) lines.prefetch(offset);
    }
  }

  // Asks for all that is left.
  void finish() {
    credit_ = int64_t{1} << 50;
    advance(0);
  }

 private:
  static constexpr int64_t kWholeLine = 1 << 16;  // the credit for one line

  void enter_run() {
    next_ = run_ - run_ % kLineBytes;
    end_ = (run_ + length_ + kLineBytes - 1) / kLineBytes * kLineBytes;
  }

  void leave_run() {
    --runs_left_;
    for (int i = 0; i < depth_; ++i) {
      Outer& loop = outer_[i];
      run_ += loop.stride;
      if (++loop.index < loop.steps) break;
      run_ -= loop.steps * loop.stride;
      loop.index = 0;
    }
    enter_run();
  }

  struct Outer {
    int64_t stride;
    int32_t steps, index;
  };

  int64_t runs_left_ = 0, credit_ = 0, rate_ = 0, length_ = 0;
  uintptr_t run_ = 0, next_ = 0, end_ = 0;
  int depth_ = 0;
  bool near_ = false;
  Outer outer_[Sweep::kCapacity];
};

}  // namespace riffle::detail::cpu
