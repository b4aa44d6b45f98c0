// Backward's sums for the slope's gradient. A kernel adds into accumulators of its own precision. These are
// folded into totals in f64 between strips, because the error of a sum grows with its length.
#pragma once

#include "cpu/limits.h"
#include "cpu/walk.h"

namespace riffle::detail::cpu {

// Those of one task.
class Sums {
 public:
  explicit Sums(const Program& program) : p_(program) {}

  void* accumulators() { return &accumulators_; }

  void start_segment();
  // Before the kernel runs on this strip.
  void make_room(const Strip& strip);
  // Into dslope if the column has one segment, and otherwise into the workspace. False if an assertion
  // failed.
  bool finish_segment(const Arguments& arguments, int64_t unit);

 private:
  void fold();

  const Program& p_;
  int terms_ = 0;  // the most that an accumulator has had since the last fold
  union alignas(kLineBytes) {
    float f32[kAccumulatorBytes / sizeof(float)];
    double f64[kAccumulatorBytes / sizeof(double)];
  } accumulators_;
  double totals_[kMostSlopes];
};

// From the workspace into dslope, once every task has finished.
bool add_up_segments(const Program& program, const Arguments& arguments);

}  // namespace riffle::detail::cpu
