#include "cpu/backend.h"

#include "cpu/grouping.h"
#include "cpu/processor.h"
#include "cpu/program.h"
#include "cpu/tandem.h"
#include "operators/error.h"

namespace riffle::detail::cpu {
namespace {

Placement placement_of(const Footprint& footprint, const Arguments& arguments) {
  return {runs_in_place(footprint, arguments),
          reinterpret_cast<uintptr_t>(arguments.memory[kOut].handle()) % 64 != 0};
}

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(const Footprint& checked) : footprint(checked) {}

  Status run(const Arguments& arguments, const Device& device) const override {
    const Placement placement = other ? placement_of(footprint, arguments) : Placement{};
    const bool differs =
        (placement.in_place && other_for.in_place) || (placement.misaligned && other_for.misaligned);
    return run_program(differs ? *other : program, arguments, device.cpu());
  }

  Footprint footprint;
  Program program;
  std::unique_ptr<Program> other;  // null if `program` serves every placement
  Placement other_for;
};

class TandemExecutable final : public Executable {
 public:
  explicit TandemExecutable(const Tandem& planned) : tandem(planned) {}

  Status run(const Arguments& arguments, const Device& device) const override {
    return run_tandem(tandem, programs, arguments, device.cpu());
  }

  Tandem tandem;
  Program programs[2];
};

std::string blocking_of(const Program& p) {
  static constexpr const char* kStores[] = {"", "direct", "staged", "streamed"};
  static constexpr const char* kPrefetches[] = {"", "no", "input", "input and output"};
  return std::to_string(p.strips) + (p.strips == 1 ? " strip of " : " strips of ") +
         std::to_string(p.extent[kX]) + "x" + std::to_string(p.extent[kY]) + "x" +
         std::to_string(p.extent[kZ]) + " in the " + (p.choice.order == kInputOrder ? "input" : "output") +
         "'s order, " + kStores[p.choice.store] + " stores, " + kPrefetches[p.choice.prefetch] + " prefetch";
}

Status plan_both(const Tandem& tandem, std::unique_ptr<const Executable>& executable, Outline& outline) {
  auto made = std::make_unique<TandemExecutable>(tandem);
  for (const Role role : {kMover, kRectifier}) RIFFLE_TRY(make_program(tandem, role, made->programs[role]));
  const Program& mover = made->programs[kMover];
  const Variant* rectifier = tandem.choices[kRectifier].variant;
  outline = {mover.choice, {mover.choice.variant, rectifier}, mover.choice.variant->name};
  outline.blocking = std::to_string(tandem.pieces) + (tandem.pieces == 1 ? " piece" : " pieces") + " of " +
                     blocking_of(mover) + "; " + rectifier->name + " then rectifies each in the cache";
  executable = std::move(made);
  return {};
}

// Apart, so that a tandem's programs do not lie on the stack beside this one.
[[gnu::noinline]] Status plan_and_run(const Request& request, const Arguments& arguments, const Cpu& cpu) {
  Program program;
  RIFFLE_TRY(make_program(request.nest, request.choice, placement_of(request.footprint, arguments), program));
  RIFFLE_TRY(check_memory(request.footprint, arguments, program.workspace_size(), Backend::cpu));
  return run_program(program, arguments, cpu);
}

void add_candidates(const Nest& nest, std::vector<const Variant*>& variants) {
  const Forms forms(nest);
  forms.for_each_variant([&](const Variant& v) {
    if (processor().runs(v) && forms.cost(v) != 0) variants.push_back(&v);
  });
}

class CpuBackend final : public BackendImpl {
 public:
  Status check() const override { return processor().status; }
  Status check(const Device& /*device*/) const override { return processor().status; }

  Result<std::string> device_key(const Device& /*device*/) const override {
    static const std::string* const name =
        new std::string(processor_name());  // CPUID traps in a virtual machine
    return "cpu/" + *name + "/" + name_of(processor().highest);
  }

  Status plan(const Request& request, const Device& /*device*/, std::unique_ptr<const Executable>& executable,
              Outline& outline) const override {
    if (const auto tandem = plan_tandem(request.nest, request.choice))
      return plan_both(*tandem, executable, outline);
    auto made = std::make_unique<CpuExecutable>(request.footprint);
    const Program& p = made->program;
    const Placement usual{false, false, request.problem.read_next, request.problem.fine_parts};
    RIFFLE_TRY(make_program(request.nest, request.choice, usual, made->program));
    // A tile never runs in place, so at most one of these holds.
    made->other_for = {
        request.footprint.may_run_in_place && (p.staged() ? p.choice.store == kStreamed : p.ragged),
        p.slice != 0 && p.choice.store == kStreamed, usual.read_next, usual.fine_parts};
    if (made->other_for.in_place || made->other_for.misaligned) {
      made->other = std::make_unique<Program>();
      RIFFLE_TRY(make_program(request.nest, request.choice, made->other_for, *made->other));
    }
    outline = {p.choice, {p.choice.variant}, p.choice.variant->name, blocking_of(p), p.workspace_size()};
    if (p.reduction.finish != nullptr) outline.kernels.push_back(p.reduction.finish);
    if (outline.workspace_size != 0) outline.kernels.push_back(p.reduction.partial);
    executable = std::move(made);
    return {};
  }

  // On the stack.
  Status run_once(const Request& request, const Arguments& arguments, const Device& device) const override {
    const std::optional<Tandem> tandem = plan_tandem(request.nest, request.choice);
    if (!tandem) return plan_and_run(request, arguments, device.cpu());
    RIFFLE_TRY(check_memory(request.footprint, arguments, 0, Backend::cpu));
    return run_tandem(*tandem, nullptr, arguments, device.cpu());
  }

  std::vector<const Variant*> candidates(const Nest& nest, const Device& /*device*/) const override {
    std::vector<const Variant*> variants;
    add_candidates(nest, variants);
    if (takes_tandem(nest)) add_candidates(nest_of(Tandem(nest), kMover), variants);
    return variants;
  }
};

}  // namespace

const BackendImpl& backend() {
  static constexpr CpuBackend kBackend;
  return kBackend;
}

}  // namespace riffle::detail::cpu
