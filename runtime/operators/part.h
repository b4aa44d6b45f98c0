// A box of a composite chain's result that has one source, and so is one nest.
#pragma once

#include <array>

#include "operators/nest.h"
#include "operators/pointwise.h"

namespace riffle::detail {

// An element as it is in memory.
using ElementBytes = std::array<unsigned char, 16>;

struct Part {
  static constexpr int kInput = -1, kFill = -2;

  bool is_fill() const { return source == kFill; }

  Nest nest;
  int source = kInput;        // or a concat's further input, among the footprint's extras
  int second_source = kFill;  // of the nest's other ways
  // Padding. Its nest stands still in the input, and once described has elements of up to 4 bytes.
  alignas(4) ElementBytes fill = {};
  // What the nest does if it converts. If it is a PReLU of its own number, kSlopeTerm still names the slope.
  Pointwise pointwise;
  int conversions = 0;               // of the steps so far
  bool has_last_conversion = false;  // no PReLU has followed the latest
};

}  // namespace riffle::detail
