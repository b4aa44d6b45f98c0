// The plans of one recipe for one set of input shapes.
#pragma once

#include <memory>
#include <vector>

#include "engine.h"
#include "planning/planner.h"
#include "recipe.h"

namespace riffle::ort {

// A plan, and where its tensors start, in bytes.
struct Part {
  std::shared_ptr<const detail::PlanImpl> plan;
  int64_t input_offset = 0, output_offset = 0, slope_offset = 0;
  size_t first_array = 0, end_array = 0;  // among the node's inputs after x that are no shapes
};

// Runs of the output that are cleared before the parts run, in bytes: each image's last block, if it is
// padded.
struct Padding {
  int64_t count = 0, first = 0, size = 0, stride = 0;
};

// One pass over memory. Every pass but the last writes a plain, dense tensor for the next.
struct Pass {
  std::vector<Part> parts;
  Padding padding;
};

struct Route {
  DType output_type = f32;
  Dims output_shape;
  std::vector<Pass> passes;
  size_t plain_bytes = 0;  // of the largest tensor between two passes
};

// All that a route depends on: the inputs' types and shapes, and the values of those that are shapes.
std::vector<int64_t> key_of(const Recipe& recipe, const std::vector<TensorView>& inputs);

// `inputs` are the recipe's.
Status make_route(const Recipe& recipe, const std::vector<TensorView>& inputs, Route& route);

}  // namespace riffle::ort
