// A GPU plan: a list of launches, to be queued in order. Making one needs no driver.
#pragma once

#include <vector>

#include "gpu/mapping.h"
#include "planning/backend.h"

namespace riffle::detail::gpu {

// A launch covers at most this many points, and this many elements of each tensor.
inline constexpr int64_t kMaxSpan = int64_t{1} << 30;
inline constexpr size_t kMaxLaunches = 4096;

// Where a kernel's buffer lies.
struct Binding {
  static constexpr int kUnused = -1;
  static constexpr int kWorkspace = kOperands;
  static constexpr int kFirstExtra = kOperands + 1;

  int source = kUnused;  // an Operand of the call, or one of the above
  int64_t offset = 0;    // in bytes

  ConstMemory memory(const Arguments& arguments) const {
    if (source >= kFirstExtra) return arguments.extras[source - kFirstExtra];
    return source == kWorkspace ? ConstMemory(arguments.workspace.memory) : arguments.memory[source];
  }
};

struct Launch {
  const Variant* variant;
  std::vector<int32_t> scalars;
  Binding bindings[kBuffers];
};

struct Program {
  Choice choice;
  std::vector<Launch> launches;
  size_t workspace_size = 0;

  // The scalars of the variant's axes, and buffers that start at the operands' lowest addresses.
  Launch& add(const Mapping& mapping, int operands);
};

Status make_program(const Nest& nest, const Limits& limits, const Choice& choice, Program& program);

// Of a request's nest, or its parts.
Status make_program(const Request& request, const Limits& limits, const Choice& choice, Program& program);

// The variants that make_program would take as a choice.
std::vector<const Variant*> candidates(const Nest& nest, const Limits& limits);

// Whether the tensors that move in vectors start on multiples of 16 bytes; for OpenCL, within their buffers.
bool is_aligned(const Footprint& footprint, const Arguments& arguments);

// A plan's programs: for memory that is aligned to 16 bytes, and for any.
struct Programs {
  Status make(const Request& request, Limits limits);
  Outline outline() const;

  Program aligned, unaligned;
};

// For the planners of both directions.
Status too_many_launches();
int64_t reach_of(const Loop& loop);
bool fits_one_launch(const Nest& nest);
// About half, and as round as can be, which keeps the second part aligned.
int64_t round_half(int64_t extent);
Status add_backward(const Nest& nest, const Limits& limits, Program& program);

}  // namespace riffle::detail::gpu
