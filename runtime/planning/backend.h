// What the planner asks of a back end. These may throw std::bad_alloc, and their errors name no operator.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "operators/describe.h"
#include "planning/choice.h"
#include "riffle/riffle.h"

namespace riffle::detail {

// A call's memory, by Operand.
struct Arguments {
  ConstMemory memory[kOperands];
  Workspace workspace;
  bool follows_memory = false;  // a default CUDA stream is that of the output's device, not of the thread's
  int64_t thread_bytes = 0;  // CPU: the least share that is worth a thread; 0 for threads that must be woken
  const ConstMemory* extras = nullptr;  // as in Footprint
  size_t extra_count = 0;
};

// What a plan decided, for memory that is aligned to 16 bytes.
struct Outline {
  Choice choice;
  std::vector<const Variant*> kernels;  // all that a run calls
  std::string kernel_name = "none";
  std::string blocking;  // for people
  size_t workspace_size = 0;
  std::string why;                   // for people: how the kernel compares with its rivals
  bool can_spare_workspace = false;  // it also runs with a smaller one, or none

  void add_kernel(const Variant* kernel) {
    if (std::count(kernels.begin(), kernels.end(), kernel) == 0) kernels.push_back(kernel);
  }
};

class Executable {
 public:
  virtual ~Executable() = default;

  // The arguments have passed check_memory.
  virtual Status run(const Arguments& arguments, const Device& device) const = 0;
};

// A checked problem with something to write.
struct Request {
  const Problem& problem;
  const Footprint& footprint;
  const Nest& nest;  // simplified
  Choice choice;
  int alignment = kVectorBytes;  // OpenCL builds its kernels at once for memory that is aligned to this
  // Of a composite chain, simplified. `nest` and `choice` are those of the first.
  const std::vector<Part>* parts = nullptr;
};

inline Request request_of(const Problem& problem, const Description& simplified, const Choice& choice) {
  const std::vector<Part>* parts = simplified.footprint.composite ? &simplified.parts : nullptr;
  return {problem, simplified.footprint, simplified.nest, choice, kVectorBytes, parts};
}

class BackendImpl {
 public:
  // Whether the driver and a device are there.
  virtual Status check() const = 0;
  virtual Status check(const Device& device) const = 0;
  virtual Result<std::string> device_key(const Device& device) const = 0;

  // Code::unsupported if the request's variant cannot serve it.
  virtual Status plan(const Request& request, const Device& device,
                      std::unique_ptr<const Executable>& executable, Outline& outline) const = 0;
  // Plans, calls check_memory and runs. A back end may plan for these arguments alone.
  virtual Status run_once(const Request& request, const Arguments& arguments, const Device& device) const;
  // Every variant that could be forced.
  virtual std::vector<const Variant*> candidates(const Nest& nest, const Device& device) const = 0;

  // A call with nothing to write.
  virtual Status run_empty(const Device& /*device*/) const { return {}; }

 protected:
  ~BackendImpl() = default;  // each is a constant that outlives every call, even one made during exit
};

// Null if this build lacks it.
const BackendImpl* find_backend(Backend backend);

// Null, misaligned and overlapping memory, and a workspace below `workspace_size`.
Status check_memory(const Footprint& footprint, const Arguments& arguments, size_t workspace_size,
                    Backend backend);
inline size_t workspace_to_check(size_t wanted, bool can_spare, const Arguments& arguments) {
  return can_spare && arguments.workspace.size < wanted ? arguments.workspace.size : wanted;
}

// Whether the output is exactly the tensor that it may be.
bool runs_in_place(const Footprint& footprint, const Arguments& arguments);

Status cannot_serve(const Variant& variant);
Status no_kernel(const Nest& nest);

}  // namespace riffle::detail
