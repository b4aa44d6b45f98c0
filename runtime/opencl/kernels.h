// The kernels that have been built, for each context and device.
#pragma once

#include <mutex>
#include <string>

#include "gpu/program.h"
#include "opencl/driver.h"

namespace riffle::detail::opencl {

// What a command queue belongs to.
struct Place {
  _cl_context* context = nullptr;
  DeviceId device = nullptr;
};
Status find_place(const OpenCl& opencl, Place& place);
// Whether the device can round a quotient of f32 correctly.
bool divides_exactly(const Place& place);

// Whether the queue runs each command after the one before.
bool keeps_order(_cl_command_queue* queue);

struct Kernel {
  Owned<ProgramObject> program{nullptr, nullptr};  // it holds the context, whose address so cannot be reused
  Owned<KernelObject> kernel{nullptr, nullptr};
  int most_threads = 0;  // in a work-group, along its first dimension too
  std::mutex mutex;      // a kernel has one set of arguments
};

// These build it on first use. `source` is a constant, whose address is part of the kernel's key.
Status find_kernel(const Place& place, const gpu::Launch& launch, std::shared_ptr<Kernel>& kernel);
Status find_kernel(const Place& place, const char* source, const char* entry, const std::string& options,
                   std::shared_ptr<Kernel>& kernel);

// Sets a kernel's arguments in turn. Its mutex is held.
class KernelSetter {
 public:
  explicit KernelSetter(const Kernel& kernel) : kernel_(kernel.kernel.get()) {}

  Status value(size_t size, const void* value);
  // Two arguments: the object, and the offset as a ulong.
  Status buffer(ClBuffer buffer);

 private:
  KernelId kernel_;
  uint32_t next_ = 0;
};

// Queues a call's kernels so that each follows the one before, on an out-of-order queue too.
class Submission {
 public:
  explicit Submission(const OpenCl& opencl) : opencl_(opencl) {}

  // `work` queues something with the OpenCl that it is given.
  template <class Work>
  Status add(bool last, const Work& work) {
    _cl_event* const before = before_.get();
    _cl_event* done = nullptr;
    OpenCl own = before == nullptr ? opencl_ : OpenCl{opencl_.queue, 1, &before};
    // An event costs NVIDIA's driver microseconds.
    own.event = last ? opencl_.event : keeps_order(opencl_.queue) ? nullptr : &done;
    const Status status = work(own);
    before_.reset(done);
    opencl_ = {opencl_.queue, 0, nullptr, opencl_.event};  // only the first waits for the caller's list
    return status;
  }

  // The kernel's arguments are set and its mutex is held.
  Status enqueue(const Kernel& kernel, const size_t (&global)[3], const size_t (&local)[3], bool last);

 private:
  OpenCl opencl_;
  Owned<_cl_event> before_{nullptr, driver().release_event};
};

}  // namespace riffle::detail::opencl
