// A generated GPU kernel comes with host code that works out its grid and its arguments. That code then calls
// Riffle in place of Halide's runtime.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "gpu/program.h"

namespace riffle::detail::gpu {

struct KernelCall {
  const char* source;  // PTX or OpenCL C, as packed_text.h has it
  const char* entry;
  int blocks[3], threads[3];
  int shared_bytes;
  const char* kinds;  // of the arguments, as kernels/arguments.h has them
  void** arguments;   // that of a buffer points to its handle
};

// What stands for each buffer among a call's arguments.
using Handles = std::array<uint64_t, kBuffers>;

// Calls receive(context, call), whose arguments last no longer than that. `group` overrules the launch's.
void prepare_call(const Launch& launch, const Handles& handles, int group,
                  void (*receive)(void*, const KernelCall&), void* context);

template <class Receive>
void prepare_call(const Launch& launch, const Handles& handles, int group, Receive receive) {
  prepare_call(
      launch, handles, group,
      [](void* context, const KernelCall& call) { (*static_cast<Receive*>(context))(call); }, &receive);
}

// The kernel's text and entry, which are constants.
KernelCall source_of(const Launch& launch);

}  // namespace riffle::detail::gpu
