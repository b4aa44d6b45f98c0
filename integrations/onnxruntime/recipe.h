// What a riffle.Chain node does, as its attribute `steps` spells it. docs/onnx.md has the format.
#pragma once

#include <string>
#include <vector>

#include "operators/problem.h"

namespace riffle::ort {

struct Recipe {
  // One for each ONNX node. Their tensors come with each run: a reshape's `count` is ONNX's allowzero, and
  // a concat's inputs and a conversion's arrays are only counted.
  std::vector<detail::Step> steps;
  // What each of the node's inputs is: x, and then each step's own in order.
  enum class Input { tensor, shape, zero_point };
  std::vector<Input> inputs{Input::tensor};

  // The engine's blocked layout is [N, C / block, H, W, block], with zeros to fill the last block. It calls
  // that [N, C, H, W], with C rounded up. A block of 0 is the plain layout.
  int64_t input_block = 0;
  int64_t input_channels = 0;  // without the padding
  int64_t output_block = 0;
};

Status parse_recipe(const std::string& text, Recipe& recipe);

}  // namespace riffle::ort
