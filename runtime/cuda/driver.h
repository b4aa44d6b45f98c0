// The part of CUDA's driver that Riffle calls. It is declared here, so that building needs no toolkit.
#pragma once

#include <cstdint>

#include "riffle/device.h"

namespace riffle::detail::cuda {

using Context = struct ContextObject*;
using Event = struct EventObject*;
using Kernel = struct KernelObject*;

enum PointerAttribute : int { kOwningContext = 1, kDevicePointer = 3, kDeviceOrdinal = 9 };

struct Driver {
  Status status;  // if not ok, no function may be called

  int (*init)(unsigned flags);
  int (*count_devices)(int*);
  int (*error_name)(int code, const char** name);
  int (*device_name)(char* name, int size, int device);
  int (*current_context)(Context*);
  int (*current_device)(int*);
  int (*push_context)(Context);
  int (*pop_context)(Context*);
  int (*retain_primary)(Context*, int device);
  int (*release_primary)(int device);
  int (*stream_context)(CUstream_st*, Context*);
  int (*pointer_attribute)(void* value, PointerAttribute, uint64_t pointer);
  int (*create_event)(Event*, unsigned flags);
  int (*record_event)(Event, CUstream_st*);
  int (*wait_for_event)(CUstream_st*, Event, unsigned flags);
  int (*destroy_event)(Event);
  int (*load_library)(void** library, const void* code, int* options, void** values, unsigned, int*, void**,
                      unsigned);
  int (*library_kernel)(Kernel*, void* library, const char* name);
  int (*kernel_function)(void** function, Kernel);
  int (*function_attribute)(int* value, int attribute, void* function);
  int (*launch)(Kernel, unsigned blocks_x, unsigned, unsigned, unsigned threads_x, unsigned, unsigned,
                unsigned shared_bytes, CUstream_st*, void** arguments, void**);

  // Ok for 0; otherwise names the call and the code.
  Status check(int code, const char* call) const { return code == 0 ? Status() : failure(code, call); }
  Status failure(int code, const char* call) const;
};

const Driver& driver();
// Its functions are found, but cuInit has not been called for it.
const Driver& uninitialised_driver();

}  // namespace riffle::detail::cuda
