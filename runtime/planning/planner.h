// The planner's entry points for Riffle's own tools and tests, which may overrule its choices.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "operators/problem.h"
#include "planning/choice.h"
#include "riffle/riffle.h"

namespace riffle::detail {

// A call's memory, by Operand. For prelu_backward, kSums is dslope.
struct Arguments {
  ConstMemory memory[kOperands];
  Workspace workspace;
};

class PlanImpl {
 public:
  virtual ~PlanImpl() = default;

  virtual Status run(const Arguments& arguments, const Device& device) const noexcept = 0;

  TensorDesc output;
  size_t workspace_size = 0;
  // Each decision as it was made, for memory that is aligned to 16 bytes. No variant: an empty tensor.
  Choice choice;
  std::vector<const Variant*> kernels;  // all that such a run calls
  std::string kernel_name;
  std::string description;
};

// With `forced`, no tuning entry is consulted (so an empty Choice gives the untuned plan), and a variant that
// cannot serve the problem on this device is Code::unsupported.
Result<std::shared_ptr<const PlanImpl>> make_plan(const Problem& problem, const Device& device,
                                                  const Choice* forced = nullptr) noexcept;

// Every variant that can serve the problem, with nothing else decided. Empty for an invalid problem.
std::vector<Choice> kernel_candidates(const Problem& problem, const Device& device);

// Variations of a plan's `choice` that keep its variant and are worth timing, the likeliest first.
std::vector<Choice> blocking_candidates(const Choice& choice);

// Equal for problems that simplify to the same loops, which one tuning entry serves. Empty if invalid.
std::string tuning_key(const Problem& problem);

// Such as "cpu/AMD EPYC 7763/avx2", "cuda/NVIDIA H100 80GB HBM3" or "opencl/<the device's name>".
Result<std::string> device_key(const Device& device);

}  // namespace riffle::detail
