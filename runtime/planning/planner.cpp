#include "planning/planner.h"

#include <new>

#include "operators/error.h"
#include "planning/default_arithmetic.h"
#include "planning/simplify.h"
#include "tuning/hooks.h"

namespace riffle::detail {
namespace {

constexpr const char* kBackendNames[] = {"CPU", "CUDA", "OpenCL"};
const char* name_of(Backend backend) { return kBackendNames[static_cast<int>(backend)]; }

Status named(const Footprint& footprint, const Status& status) {
  return status.ok() ? Status() : within(footprint.name, status);
}

Status out_of_memory(const char* name) { return error(Code::out_of_memory, "%s: out of memory", name); }

Status not_built(Backend backend) {
  return error(Code::unavailable, "this build of Riffle has no %s back end", name_of(backend));
}

bool writes_nothing(const Nest& nest) { return !nest.writes_sums && (nest.empty || !nest.writes_out); }

Status check_device(const Footprint& footprint, const Device& device) {
  if (device.backend() != Backend::opencl && footprint.has_image())
    return invalid("%s is an image, which only OpenCL has", footprint.first_image());
  const BackendImpl* backend = find_backend(device.backend());
  return backend == nullptr ? not_built(device.backend()) : backend->check(device);
}

// All that comes before the choice of a kernel.
Status prepare(const Problem& problem, const Device& device, Description& description) {
  RIFFLE_TRY(describe(problem, description));
  simplify(description);
  const Status status = check_device(description.footprint, device);
  return named(description.footprint, status.ok() ? trace(problem) : status);
}

std::string key_of(const Description& description) {
  return to_text(description.nest) + (description.footprint.has_image() ? " images" : "");
}

// With a tuning entry if there is one that serves. `note` gets what became of it.
Status choose(const Problem& problem, const Description& description, const Device& device,
              const Choice* forced, PlanImpl& plan, std::string& note) {
  const DefaultArithmetic arithmetic;  // estimates are inexact
  const BackendImpl& backend = *find_backend(device.backend());
  const auto plan_with = [&](const Choice& choice) {
    plan.outline = {};
    return backend.plan(request_of(problem, description, choice), device, plan.executable, plan.outline);
  };
  if (forced != nullptr || !has_tuning()) return plan_with(forced == nullptr ? Choice{} : *forced);

  const Result<std::string> key = backend.device_key(device);
  RIFFLE_TRY(key.status());
  const TuningMatch match = find_tuning(*key, key_of(description));
  RIFFLE_TRY(match.status);
  note = match.note;
  if (match.found) {
    const Status status = plan_with(match.choice);
    if (status.code() != Code::unsupported) return status;
    note.append(" skipped: ").append(status.message());
  }
  return plan_with({});
}

Status fill_plan(const Problem& problem, const Description& description, const Device& device,
                 const Choice* forced, PlanImpl& plan, std::string& note) {
  plan.footprint = description.footprint;
  plan.backend = device.backend();
  if (writes_nothing(description.nest)) return {};
  return named(plan.footprint, choose(problem, description, device, forced, plan, note));
}

// Apart, so that the usual one-shot call does not have this plan on its stack.
[[gnu::noinline]] Status plan_and_run(const Problem& problem, const Description& description,
                                      const Arguments& arguments, const Device& device) {
  PlanImpl plan;
  std::string note;
  RIFFLE_TRY(fill_plan(problem, description, device, nullptr, plan, note));
  return plan.run(arguments, device);
}

}  // namespace

Status cannot_serve(const Variant& variant) {
  return error(Code::unsupported, "the kernel %s cannot serve this call", variant.name);
}

Status no_kernel(const Nest& nest) {
  if (nest.converts())
    return {Code::unsupported, "this build of Riffle has no kernel that converts or pads (see RIFFLE_TYPES)"};
  if (nest.number == Number::bits) {
    return error(Code::unsupported,
                 "this build of Riffle has no kernel for %d-bit elements (see RIFFLE_TYPES)", 8 * nest.width);
  }
  return error(Code::unsupported, "this build of Riffle has no kernel for PReLU on %s (see RIFFLE_TYPES)",
               kNumberNames[static_cast<int>(nest.number)]);
}

Status BackendImpl::run_once(const Request& request, const Arguments& arguments, const Device& device) const {
  std::unique_ptr<const Executable> executable;
  Outline outline;
  {
    const DefaultArithmetic arithmetic;
    RIFFLE_TRY(plan(request, device, executable, outline));
  }
  RIFFLE_TRY(check_memory(request.footprint, arguments, outline.workspace_size, device.backend()));
  return executable->run(arguments, device);
}

Status PlanImpl::run(const Arguments& arguments, const Device& device) const noexcept try {
  if (device.backend() != backend) {
    return invalid("%s: the plan is for the %s back end, and the device is of %s", footprint.name,
                   name_of(backend), name_of(device.backend()));
  }
  if (!executable) return named(footprint, find_backend(backend)->run_empty(device));
  const size_t workspace = workspace_to_check(outline.workspace_size, outline.can_spare_workspace, arguments);
  const Status status = check_memory(footprint, arguments, workspace, backend);
  return named(footprint, status.ok() ? executable->run(arguments, device) : status);
} catch (const std::bad_alloc&) {
  return out_of_memory(footprint.name);
}

Result<std::shared_ptr<const PlanImpl>> make_plan(const Problem& problem, const Device& device,
                                                  const Choice* forced) noexcept {
  Description description;
  try {
    RIFFLE_TRY(prepare(problem, device, description));
    const auto plan = std::make_shared<PlanImpl>();
    std::string note;
    RIFFLE_TRY(fill_plan(problem, description, device, forced, *plan, note));
    plan->output =
        problem.output == nullptr ? TensorDesc(description.dtype, description.shape) : *problem.output;
    plan->description = "kernel: " + plan->outline.kernel_name + "\nloops: " + to_text(description.nest);
    if (description.parts.size() > 1)
      plan->description += ", the largest of " + std::to_string(description.parts.size()) + " parts";
    if (!plan->outline.blocking.empty()) plan->description += "\nblocking: " + plan->outline.blocking;
    if (!plan->outline.why.empty()) plan->description += "\nwhy: " + plan->outline.why;
    if (!note.empty()) plan->description += "\ntuning: " + note;
    return std::shared_ptr<const PlanImpl>(plan);
  } catch (const std::bad_alloc&) {
    return out_of_memory(description.footprint.name);
  }
}

Status run_once(const Problem& problem, const Arguments& arguments, const Device& device) noexcept {
  Description description;
  try {
    RIFFLE_TRY(prepare(problem, device, description));
    if (!writes_nothing(description.nest) && !has_tuning() && !description.footprint.composite) {
      const Request request = request_of(problem, description, {});
      return named(description.footprint,
                   find_backend(device.backend())->run_once(request, arguments, device));
    }
    return plan_and_run(problem, description, arguments, device);
  } catch (const std::bad_alloc&) {
    return out_of_memory(description.footprint.name);
  }
}

std::vector<Choice> kernel_candidates(const Problem& problem, const Device& device) {
  Description description;
  if (!prepare(problem, device, description).ok() || writes_nothing(description.nest)) return {};
  if (description.footprint.has_image()) return {};
  std::vector<Choice> choices;
  for (const Variant* variant : find_backend(device.backend())->candidates(description.nest, device))
    choices.push_back({variant});
  return choices;
}

std::string tuning_key(const Problem& problem) {
  Description description;
  if (!describe(problem, description).ok()) return {};
  simplify(description);
  return key_of(description);
}

Result<std::string> device_key(const Device& device) {
  RIFFLE_TRY(check_device({}, device));
  return find_backend(device.backend())->device_key(device);
}

}  // namespace riffle::detail

riffle::Status riffle::check_backend(Backend backend) noexcept try {
  if (backend < Backend::cpu || backend > Backend::opencl) {
    return detail::invalid("check_backend: the back end %d is unknown", static_cast<int>(backend));
  }
  const detail::BackendImpl* found = detail::find_backend(backend);
  return found == nullptr ? detail::not_built(backend) : found->check();
} catch (const std::bad_alloc&) {
  return detail::out_of_memory("check_backend");
}
