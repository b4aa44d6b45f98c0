// What the driver can tell of a call's memory objects.
#pragma once

#include "opencl/kernels.h"
#include "planning/backend.h"

namespace riffle::detail::opencl {

// The kind, the context and the flags of every object of a call, and that each tensor lies within its buffer.
// `roots` gets the call's memory with every sub-buffer as a part of its parent, in which form overlaps are
// checked again.
Status check_objects(const Footprint& footprint, const Arguments& arguments, size_t workspace_size,
                     const Place& place, Arguments& roots);

inline _cl_mem* object_of(ConstMemory memory) {
  return static_cast<_cl_mem*>(const_cast<void*>(memory.handle()));
}

}  // namespace riffle::detail::opencl
