// What a riffle.Chain node does, as its attribute `steps` spells it. docs/onnx.md has the format.
#pragma once

#include <string>
#include <vector>

#include "operators/problem.h"

namespace riffle::ort {

struct Recipe {
  // One for each ONNX node. A reshape's shape and the slope come with each run, and a reshape's `count` is
  // ONNX's allowzero.
  std::vector<detail::Step> steps;
  size_t input_count = 1;  // x, and then each reshape's shape and the slope, in the steps' order
  size_t slope_input = 0;  // 0 if there is no PReLU

  // The engine's blocked layout is [N, C / block, H, W, block], with zeros to fill the last block. It calls
  // that [N, C, H, W], with C rounded up. A block of 0 is the plain layout.
  int64_t input_block = 0;
  int64_t input_channels = 0;  // without the padding
  int64_t output_block = 0;
};

Status parse_recipe(const std::string& text, Recipe& recipe);

}  // namespace riffle::ort
