// What the driver can tell of a call's memory objects.
#pragma once

#include "opencl/kernels.h"
#include "planning/backend.h"

namespace riffle::detail::opencl {

// The kind, the context and the flags of every object of a call, that each tensor lies within its buffer, and
// overlaps between sub-buffers. `hosts` gets the bits of the addresses of any CL_MEM_USE_HOST_PTR buffers,
// which a driver may hand to a kernel as they are.
Status check_objects(const Footprint& footprint, const Arguments& arguments, size_t workspace_size,
                     const Place& place, uintptr_t& hosts);

inline _cl_mem* object_of(ConstMemory memory) {
  return static_cast<_cl_mem*>(const_cast<void*>(memory.handle()));
}

}  // namespace riffle::detail::opencl
