// The kernels that have been built, for each context and device.
#pragma once

#include <mutex>
#include <string>

#include "opencl/driver.h"

namespace riffle::detail::opencl {

// What a command queue belongs to.
struct Place {
  _cl_context* context = nullptr;
  DeviceId device = nullptr;
};
Status find_place(const OpenCl& opencl, Place& place);

struct Kernel {
  Owned<ProgramObject> program{nullptr, nullptr};  // it holds the context, whose address so cannot be reused
  Owned<KernelObject> kernel{nullptr, nullptr};
  int most_threads = 0;  // in a work-group, along its first dimension too
  std::mutex mutex;      // a kernel has one set of arguments
};

// A constant, whose address is part of a kernel's key.
struct Source {
  const char* text;
  bool packed;
};

// Builds it on first use.
Status find_kernel(const Place& place, Source source, const char* entry, const std::string& options,
                   std::shared_ptr<Kernel>& kernel);

// Queues a call's kernels so that each follows the one before, on an out-of-order queue too.
class Submission {
 public:
  explicit Submission(const OpenCl& opencl) : opencl_(opencl) {}

  // The kernel's arguments are set and its mutex is held.
  Status enqueue(const Kernel& kernel, const size_t (&global)[3], const size_t (&local)[3], bool last);

 private:
  const OpenCl& opencl_;
  Owned<_cl_event> before_{nullptr, driver().release_event};
};

}  // namespace riffle::detail::opencl
