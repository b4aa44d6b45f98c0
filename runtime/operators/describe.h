// From a problem to its loop nest, with every check that needs no pointer.
#pragma once

#include <vector>

#include "operators/nest.h"
#include "operators/overlap.h"
#include "operators/part.h"
#include "operators/problem.h"
#include "operators/tensors.h"

namespace riffle::detail {

// A tensor that a composite chain reads besides its first input.
struct Extra {
  const char* name;
  int alignment;
  bool is_input;  // of a concat
  bool is_image;
  Span span;
  Spacing spacing;
};

// What a call's memory is checked against.
struct Footprint {
  const char* name = "";  // the operator's, or "chain"
  bool backward = false;
  int alignment = 1, out_alignment = 1;
  Span span[kOperands];  // empty for a tensor that is not used
  Spacing spacing[kOperands];
  bool image[kOperands] = {};
  bool may_run_in_place = false;  // the output may be exactly the input (backward: dy)
  bool composite = false;
  std::vector<Extra> extras;  // in the order of Plan::run_with; the slope is one of them

  const char* name_of(int operand) const;
  int alignment_of(int operand) const { return operand == kOut ? out_alignment : alignment; }
  int least_alignment() const { return std::min(alignment, out_alignment); }
  const char* first_image() const;  // its name, or null
  bool has_image() const { return first_image() != nullptr; }
};

// An output image's pixel has these strides, far apart so that no loop spans two of them.
inline constexpr int64_t kImageChannelStride = int64_t{1} << 19;
inline constexpr int64_t kImageRowStride = int64_t{1} << 40;
inline constexpr int64_t kMaxImageSide = int64_t{1} << 18;

struct Description {
  Footprint footprint;
  Nest nest;   // not yet simplified; an input or slope image counts as a dense tensor
  Dims shape;  // the result's
  DType dtype;
  std::vector<Part> parts;  // of a composite chain, the largest first. `nest` is then a copy of its nest.
};

Status describe(const Problem& problem, Description& description) noexcept;

}  // namespace riffle::detail
