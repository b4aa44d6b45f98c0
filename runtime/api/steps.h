// From the interface's options to steps.
#pragma once

#include "operators/problem.h"

namespace riffle::detail {

inline Step make_step(Operator op, const ChannelShuffle& options) {
  Step step(op);
  step.count = options.groups;
  step.layout = options.layout;
  return step;
}

inline Step make_step(Operator op, const PixelShuffle& options) {
  Step step(op);
  step.count = options.factor;
  step.layout = options.layout;
  step.order = options.order;
  return step;
}

inline Step make_step(Operator op, const TensorDesc& slope, const Prelu& options) {
  Step step(op);
  step.slope = slope;
  step.mode = options.mode;
  step.layout = options.layout;
  return step;
}

}  // namespace riffle::detail
