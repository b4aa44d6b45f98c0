// The planner's entry points: for the public interfaces, and for Riffle's own tools and tests, which may
// overrule its choices.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "operators/problem.h"
#include "planning/backend.h"
#include "riffle/riffle.h"

namespace riffle::detail {

// A checked problem, and its back end's way to run it.
class PlanImpl {
 public:
  Status run(const Arguments& arguments, const Device& device) const noexcept;
  // Of a chain, from the list of Plan::run_with, which has to outlive them.
  Arguments arguments_of(const ConstMemory* inputs, size_t count, ConstMemory out) const {
    if (!footprint.composite) return {{inputs[0], out, count > 1 ? inputs[1] : ConstMemory()}};
    return {{inputs[0], out}, {}, false, 0, inputs + 1, count - 1};
  }

  Footprint footprint;
  Backend backend = Backend::cpu;
  std::unique_ptr<const Executable> executable;  // null if there is nothing to write
  Outline outline;
  TensorDesc output;
  std::string description;
};

// Plans and runs. On the CPU it allocates nothing, but for a trace, tuning entries or a composite chain.
Status run_once(const Problem& problem, const Arguments& arguments, const Device& device) noexcept;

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
