// A call as plain values: what a chain records, a case file spells, and the planner takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "riffle/riffle.h"

namespace riffle::detail {

// The order counts: a step from pad on makes a chain composite, and one from cast on converts.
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
  pad,
  concat,  // only as the first step
  pack_channels,
  unpack_channels,
  cast,
  normalize,
  quantize,
  dequantize,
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
                                                 "slice",
                                                 "pad",
                                                 "concat",
                                                 "pack_channels",
                                                 "unpack_channels",
                                                 "cast",
                                                 "normalize",
                                                 "quantize",
                                                 "dequantize"};
constexpr const char* name_of(Operator op) { return kOperatorNames[static_cast<int>(op)]; }

constexpr bool makes_composite(Operator op) { return op >= Operator::pad; }
constexpr bool converts(Operator op) { return op >= Operator::cast; }

inline constexpr size_t kMostInputs = 8;  // of a concat

// What the four conversions take. A cast's scale and shift stand for each one's two parameters, in its order.
struct Conversion : Cast {
  DType dtype = f32;

  const Values& parameter(int i) const { return i == 0 ? scale : shift; }
  bool clamps() const { return low != Cast().low || high != Cast().high; }
};

struct Step {
  explicit Step(Operator kind) : op(kind) {}

  Operator op;
  Dims list;          // the perm, reshape's shape, a slice's start, stop and step, or what a pad adds
  int64_t count = 0;  // groups, factor, axis, block or channels
  Layout layout = Layout::nchw;
  Order order = Order::crd;
  Mode mode = Mode::channel;
  TensorDesc slope;
  double value = 0;                // of a pad
  std::vector<TensorDesc> others;  // a concat's inputs after the first
  std::optional<Conversion> conversion;
};

// A reshape or a transposition.
inline Step make_step(Operator op, const Dims& list) {
  Step step(op);
  step.list = list;
  return step;
}

// A step that takes one number.
inline Step make_counted(Operator op, int64_t count) {
  Step step(op);
  step.count = count;
  return step;
}

inline Step make_flip(int64_t axis) { return make_counted(Operator::flip, axis); }

inline Step make_pad(int64_t axis, int64_t before, int64_t after, double value) {
  Step step = make_step(Operator::pad, {before, after});
  step.count = axis;
  step.value = value;
  return step;
}

inline Step make_conversion(Operator op, DType dtype, const Cast& arguments) {
  Step step(op);
  step.conversion = Conversion{arguments, dtype};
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
  bool fine_segments = false;

  bool backward() const { return step_count == 1 && steps[0].op == Operator::prelu_backward; }
  // Whether its result may have several sources, or another type: composite.h.
  bool is_composite() const {
    for (size_t i = 0; i < step_count; ++i) {
      if (makes_composite(steps[i].op)) return true;
    }
    return false;
  }
};

// The operator's name, or "chain".
inline const char* name_of(const Problem& problem) {
  return problem.step_count == 1 ? name_of(problem.steps[0].op) : "chain";
}
const char* parameter_name(Operator conversion, int i);

// Names step i before the message, if the chain has several.
[[gnu::cold]] Status within_step(const Problem& problem, size_t i, const Status& status);
// The errors of a step, and of an output, that no nest can follow.
[[gnu::cold]] Status no_single_pass();
[[gnu::cold]] Status no_single_pass_into_output(const Problem& problem);

// A tensor that a step reads besides the one that it works on.
struct StepTensor {
  const char* name;
  TensorDesc desc;
};
// In the order of Plan::run_with.
std::vector<StepTensor> tensors_of(const Step& step);

// Checks the input and the steps, and gives the result's type and shape.
Result<TensorDesc> output_of(const Problem& problem) noexcept;

}  // namespace riffle::detail
