// Where a call runs. It is an argument of each call: Riffle has no current device and no init call.
#pragma once

#include <cstdint>

#include "riffle/status.h"

// The drivers' own handle types, so that their headers are not needed here.
// NOLINTBEGIN(bugprone-reserved-identifier)
struct CUstream_st;
struct _cl_command_queue;
struct _cl_context;
struct _cl_event;
// NOLINTEND(bugprone-reserved-identifier)

namespace riffle {

// Must call task(task_data, i) once for each i below count, on any threads, and return when all are done.
using ParallelFor = void (*)(void* context, int count, void (*task)(void* task_data, int i), void* task_data);

struct Cpu {
  int threads = 0;                     // at most this many; 0: one for each core that the process may use
  ParallelFor parallel_for = nullptr;  // null: Riffle's pool
  void* context = nullptr;             // handed to parallel_for
};

// The call is queued on `stream`, in that stream's context, and returns without waiting.
struct Cuda {
  CUstream_st* stream = nullptr;  // a cudaStream_t or CUstream; null: the default stream
  bool check_pointers = false;    // ask the driver whether the device can reach each pointer
};

// The call is queued on `queue`, and returns without waiting.
struct OpenCl {
  _cl_command_queue* queue = nullptr;
  uint32_t wait_count = 0;
  _cl_event* const* wait_list = nullptr;
  _cl_event** event =
      nullptr;  // if not null, receives an event for the whole call, which the caller releases
};

enum class Backend : int { cpu, cuda, opencl };

// One of the three above.
class Device {
 public:
  Device() noexcept = default;
  Device(const Cpu& cpu) noexcept : cpu_(cpu) {}
  Device(const Cuda& cuda) noexcept : backend_(Backend::cuda), cuda_(cuda) {}
  Device(const OpenCl& opencl) noexcept : backend_(Backend::opencl), opencl_(opencl) {}

  Backend backend() const noexcept { return backend_; }
  const Cpu& cpu() const noexcept { return cpu_; }
  const Cuda& cuda() const noexcept { return cuda_; }
  const OpenCl& opencl() const noexcept { return opencl_; }

 private:
  Backend backend_ = Backend::cpu;
  Cpu cpu_;
  Cuda cuda_;
  OpenCl opencl_;
};

// Ok if the back end is built and has a driver and a device; otherwise says what is missing.
Status check_backend(Backend backend) noexcept;

// Releases the programs that Riffle built for a context, and with them its hold on the context. Plans made
// for it stay valid, and build their programs again if they are run.
void release_opencl_context(_cl_context* context) noexcept;

// Keeps the OpenCL programs that are built from now on in this folder, which must exist, so that a later
// process compiles none of them. Null ends that.
Status set_opencl_cache(const char* folder) noexcept;

}  // namespace riffle
