// The CPU back end. A call goes through four steps, each a function of plain values:
//
//   match    Which kernels can serve the nest, and which loops are then their x and y.
//   choose   Which of them is the fastest, and its blocking. Every rule is in heuristics.cpp.
//   cut      The nest into strips. The result is a Program.
//   run      The strips, on threads.
//
// Its words, from small to large:
//
//   cell     What a kernel moves at once, in registers: 16x16 elements, say.
//   burst    What one call of the kernel moves, where memory has to be kept busy: 2 to 8 KiB. Between two
//            bursts a task prefetches a part of the next strip, and empties the stage.
//   strip    A box of x, y and z that one table of offsets describes. Threads take ranges of strips.
//   stack    Strips that follow each other, and run in one call of the kernel.
//   run      Bytes that are contiguous in a tensor.
//   stage    A buffer that takes a burst's results, if they stream or if in place they would be read again.
//
// Most calls are one program. PReLU with an awkward movement may be a tandem of two (tandem.h), and so may
// backward across layouts (relayout.h). A composite chain is a list of parts (parts.h), each a program or a
// converter (converter.h).
#include "cpu/backend.h"

#include "cpu/choose.h"
#include "cpu/parts.h"
#include "cpu/relayout.h"
#include "cpu/run.h"
#include "cpu/tandem.h"
#include "cpu/threads.h"
#include "operators/error.h"

namespace riffle::detail::cpu {
namespace {

Placement placement_of(const Footprint& footprint, const Arguments& arguments) {
  return {runs_in_place(footprint, arguments), !starts_line(arguments.memory[kOut].handle())};
}

// Of a relayout's passes.
constexpr Placement kIntoDx{false, false, true};
Placement in_dx(Placement placement) {
  placement.in_place = true;
  return placement;
}

// One program, after the move of a relayout if there is one.
struct Passes {
  Status plan(const Nest& nest, const Choice& choice, const Machine& machine, Placement placement) {
    moved = operand_to_move(nest, choice, placement);
    if (!moved) return make_program(nest, choice, machine, placement, program);
    move = std::make_unique<Program>();
    RIFFLE_TRY(make_program(move_into_dx(nest, *moved), {}, machine, kIntoDx, *move));
    return make_program(backward_in_dx(nest, *moved), choice, machine, in_dx(placement), program);
  }

  Status run(const Arguments& arguments, const Cpu& cpu) const {
    if (!moved) return cpu::run(program, arguments, cpu);
    RIFFLE_TRY(cpu::run(*move, arguments_of_move(arguments, *moved), cpu));
    return cpu::run(program, arguments_in_dx(arguments, *moved), cpu);
  }

  Program program;
  std::optional<Operand> moved;
  std::unique_ptr<Program> move;
};

class CpuExecutable final : public Executable {
 public:
  explicit CpuExecutable(const Footprint& checked) : footprint(checked) {}

  Status run(const Arguments& arguments, const Device& device) const override {
    if (in_place && runs_in_place(footprint, arguments)) return in_place->run(arguments, device.cpu());
    const bool is_off_lines = misaligned && !starts_line(arguments.memory[kOut].handle());
    return (is_off_lines ? *misaligned : usual).run(arguments, device.cpu());
  }

  Footprint footprint;
  Passes usual;
  std::unique_ptr<Passes> in_place, misaligned;  // null where the usual passes serve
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
  static constexpr const char* kStores[] = {"",           "direct",          "staged", "streamed",
                                            "prefetched", "streamed direct", "copied"};
  static constexpr const char* kPrefetches[] = {"", "no", "input", "input and output"};
  const bool is_stacked = p.stacking.most > 1 && (p.backward() || p.choice.prefetch == kNoPrefetch);
  const std::string stacks = is_stacked ? ", in stacks of " + std::to_string(p.stacking.most) + "," : "";
  const bool by_cells = p.prefetching.by_cells && p.choice.prefetch != kNoPrefetch;
  return std::to_string(p.strips) + (p.strip_overlap != 0 ? " overlapping" : "") +
         (p.strips == 1 ? " strip of " : " strips of ") + std::to_string(p.extent[kX]) + "x" +
         std::to_string(p.extent[kY]) + "x" + std::to_string(p.extent[kZ]) + stacks + " in the " +
         (p.choice.order == kInputOrder ? "input" : "output") + "'s order, " + kStores[p.choice.store] +
         " stores, " + kPrefetches[p.choice.prefetch] + (by_cells ? " prefetch by cells" : " prefetch");
}

Status plan_both(const Tandem& tandem, std::unique_ptr<const Executable>& executable, Outline& outline) {
  auto made = std::make_unique<TandemExecutable>(tandem);
  for (const Role role : {kMover, kRectifier}) RIFFLE_TRY(make_program(tandem, role, made->programs[role]));
  const Program& mover = made->programs[kMover];
  const Variant* rectifier = tandem.choices[kRectifier].variant;
  outline = {mover.choice, {&mover.variant(), rectifier}, mover.variant().name};
  outline.blocking = std::to_string(tandem.pieces) + (tandem.pieces == 1 ? " piece" : " pieces") + " of " +
                     blocking_of(mover) + "; " + rectifier->name + " then rectifies each in the cache";
  outline.why = explain(nest_of(tandem, kMover), mover.variant(), tandem.machine, {});
  executable = std::move(made);
  return {};
}

Outline outline_of(const Passes& passes, const Nest& nest, const Machine& machine, Placement placement) {
  const Program& p = passes.program;
  Outline outline{p.choice, {&p.variant()}, p.variant().name, blocking_of(p), p.workspace_size()};
  outline.can_spare_workspace = p.can_spare_workspace();
  if (p.reduction.finish != nullptr) outline.kernels.push_back(p.reduction.finish);
  if (passes.moved) {
    outline.kernels.push_back(&passes.move->variant());
    outline.blocking += std::string("; ") + passes.move->variant().name + " first moves " +
                        (*passes.moved == kIn ? "x" : "dy") + " into dx";
    outline.why = explain(backward_in_dx(nest, *passes.moved), p.variant(), machine, in_dx(placement));
  } else {
    outline.why = explain(nest, p.variant(), machine, placement);
  }
  return outline;
}

Status check_memory_for(const Program& program, const Request& request, const Arguments& arguments) {
  const size_t workspace =
      workspace_to_check(program.workspace_size(), program.can_spare_workspace(), arguments);
  return check_memory(request.footprint, arguments, workspace, Backend::cpu);
}

// A one-shot call has room on its stack for one program at a time, so each way has a frame of its own.
[[gnu::noinline]] Status run_one_program(const Request& request, Placement placement,
                                         const Arguments& arguments, const Cpu& cpu) {
  Program program;
  RIFFLE_TRY(make_program(request.nest, request.choice, this_machine(), placement, program));
  RIFFLE_TRY(check_memory_for(program, request, arguments));
  return run(program, arguments, cpu);
}

[[gnu::noinline]] Status make_pass(Nest (*pass)(const Nest&, Operand), const Nest& nest, Operand moved,
                                   Placement placement, Program& program) {
  return make_program(pass(nest, moved), {}, this_machine(), placement, program);
}

[[gnu::noinline]] Status run_relayout(const Request& request, Operand moved, const Arguments& arguments,
                                      const Cpu& cpu) {
  Program program;
  // The second pass tells the workspace's size, which is checked before anything is written.
  RIFFLE_TRY(make_pass(backward_in_dx, request.nest, moved, in_dx({}), program));
  RIFFLE_TRY(check_memory_for(program, request, arguments));
  RIFFLE_TRY(make_pass(move_into_dx, request.nest, moved, kIntoDx, program));
  RIFFLE_TRY(run(program, arguments_of_move(arguments, moved), cpu));
  RIFFLE_TRY(make_pass(backward_in_dx, request.nest, moved, in_dx({}), program));
  return run(program, arguments_in_dx(arguments, moved), cpu);
}

// Nothing if the nest is better left to one kernel.
[[gnu::noinline]] std::optional<Status> try_tandem(const Request& request, const Arguments& arguments,
                                                   const Cpu& cpu) {
  const std::optional<Tandem> tandem = plan_tandem(request.nest, request.choice, this_machine());
  if (!tandem) return std::nullopt;
  const Status status = check_memory(request.footprint, arguments, 0, Backend::cpu);
  return status.ok() ? run_tandem(*tandem, nullptr, arguments, cpu) : status;
}

void add_candidates(const Nest& nest, std::vector<const Variant*>& variants, bool rows_only = false) {
  const Forms forms(nest);
  forms.for_each_variant([&](const Variant& v) {
    const bool is_new = std::find(variants.begin(), variants.end(), &v) == variants.end();
    if (is_new && this_machine().runs(v) && (!rows_only || v.family == Family::rows) && forms.match(v))
      variants.push_back(&v);
  });
}

class CpuBackend final : public BackendImpl {
 public:
  Status check() const override { return machine_status(); }
  Status check(const Device& /*device*/) const override { return machine_status(); }

  Result<std::string> device_key(const Device& /*device*/) const override {
    static const std::string* const name =
        new std::string(processor_name());  // CPUID traps in a virtual machine
    return "cpu/" + *name + "/" + name_of(this_machine().highest);
  }

  Status plan(const Request& request, const Device& /*device*/, std::unique_ptr<const Executable>& executable,
              Outline& outline) const override {
    return plan_for(this_machine(), request, executable, outline);
  }

  Status run_once(const Request& request, const Arguments& arguments, const Device& device) const override {
    if (takes_tandem(request.nest)) {
      if (const std::optional<Status> status = try_tandem(request, arguments, device.cpu())) return *status;
    }
    const Placement placement = placement_of(request.footprint, arguments);
    if (const std::optional<Operand> moved = operand_to_move(request.nest, {}, placement))
      return run_relayout(request, *moved, arguments, device.cpu());
    return run_one_program(request, placement, arguments, device.cpu());
  }

  std::vector<const Variant*> candidates(const Nest& nest, const Device& /*device*/) const override {
    if (nest.converts()) return converting_candidates(nest, this_machine());
    std::vector<const Variant*> variants;
    add_candidates(nest, variants);
    if (takes_tandem(nest)) add_candidates(nest_of(Tandem(nest, this_machine()), kMover), variants);
    if (const std::optional<Operand> moved = operand_to_move(nest, {}, {}))
      add_candidates(backward_in_dx(nest, *moved), variants, true);
    return variants;
  }
};

[[gnu::noinline]] Status plan_nest(const Machine& machine, const Request& request,
                                   std::unique_ptr<const Executable>& executable, Outline& outline) {
  if (const auto tandem = plan_tandem(request.nest, request.choice, machine))
    return plan_both(*tandem, executable, outline);
  auto made = std::make_unique<CpuExecutable>(request.footprint);
  const Placement placement{false, false, request.problem.read_next, request.problem.fine_segments};
  RIFFLE_TRY(made->usual.plan(request.nest, request.choice, machine, placement));
  outline = outline_of(made->usual, request.nest, machine, placement);

  const Program& p = made->usual.program;
  const bool is_moved = made->usual.moved.has_value();
  const auto add = [&](bool Placement::*difference, std::unique_ptr<Passes>& passes) -> Status {
    Placement other = placement;
    other.*difference = true;
    passes = std::make_unique<Passes>();
    RIFFLE_TRY(passes->plan(request.nest, is_moved ? Choice{} : request.choice, machine, other));
    outline.workspace_size = std::max(outline.workspace_size, passes->program.workspace_size());
    outline.add_kernel(&passes->program.variant());
    return {};
  };
  if (request.footprint.may_run_in_place && (is_moved || p.differs_in_place()))
    RIFFLE_TRY(add(&Placement::in_place, made->in_place));
  if (p.differs_off_lines) RIFFLE_TRY(add(&Placement::misaligned, made->misaligned));
  executable = std::move(made);
  return {};
}

}  // namespace

Status plan_for(const Machine& machine, const Request& request, std::unique_ptr<const Executable>& executable,
                Outline& outline) {
  return (request.parts != nullptr ? plan_parts : plan_nest)(machine, request, executable, outline);
}

const BackendImpl& backend() {
  static constexpr CpuBackend kBackend;
  return kBackend;
}

}  // namespace riffle::detail::cpu
