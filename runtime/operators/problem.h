// A call as plain values: what a chain records, a case file spells, and the planner takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "riffle/riffle.h"

namespace riffle::detail {

enum class Operator : uint8_t {
  reshape,
  transpose,
  channel_shuffle,
  channel_unshuffle,
  pixel_shuffle,
  pixel_unshuffle,
  prelu,
  prelu_backward,  // only as the one step of a problem
  flip,
  slice,
};
inline constexpr const char* kOperatorNames[] = {"reshape",
                                                 "transpose",
                                                 "channel_shuffle",
                                                 "channel_unshuffle",
                                                 "pixel_shuffle",
                                                 "pixel_unshuffle",
                                                 "prelu",
                                                 "prelu_backward",
                                                 "flip",
                                                 "slice"};
constexpr const char* name_of(Operator op) { return kOperatorNames[static_cast<int>(op)]; }

struct Step {
  explicit Step(Operator kind) : op(kind) {}

  Operator op;
  Dims list;          // the perm, reshape's shape, or a slice's start, stop and step
  int64_t count = 0;  // groups, factor or axis
  Layout layout = Layout::nchw;
  Order order = Order::crd;
  Mode mode = Mode::channel;
  TensorDesc slope;
};

// A reshape or a transposition.
inline Step make_step(Operator op, const Dims& list) {
  Step step(op);
  step.list = list;
  return step;
}

inline Step make_flip(int64_t axis) {
  Step step(Operator::flip);
  step.count = axis;
  return step;
}

// An absent start or stop is that end of the axis.
inline Step make_slice(int64_t axis, std::optional<int64_t> start, std::optional<int64_t> stop,
                       int64_t apart) {
  const int64_t before = apart < 0 ? INT64_MAX : INT64_MIN;
  const int64_t after = apart < 0 ? INT64_MIN : INT64_MAX;
  Step step = make_step(Operator::slice, {start.value_or(before), stop.value_or(after), apart});
  step.count = axis;
  return step;
}

// A view: whoever makes it keeps what it points to.
struct Problem {
  const TensorDesc* input = nullptr;
  const Step* steps = nullptr;
  size_t step_count = 0;
  const TensorDesc* output = nullptr;  // null: dense; for prelu_backward, dx, and null if that is not wanted
  const TensorDesc* dy = nullptr;      // prelu_backward only
  const TensorDesc* dslope = nullptr;  // prelu_backward only; null if not wanted
  bool read_next = false;              // the output is new, and the program's next step will read it
  // Backward may cut its sums finer, for threads that are awake. More calls then need a workspace.
  bool fine_parts = false;

  bool backward() const { return step_count == 1 && steps[0].op == Operator::prelu_backward; }
};

// Checks the input and the steps, and gives the result's type and shape.
Result<TensorDesc> output_of(const Problem& problem) noexcept;

}  // namespace riffle::detail
