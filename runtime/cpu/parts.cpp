#include "cpu/parts.h"

#include "cpu/backend.h"
#include "cpu/converter.h"
#include "cpu/heuristics.h"
#include "cpu/loan.h"
#include "operators/error.h"
#include "planning/join_parts.h"

namespace riffle::detail::cpu {
namespace {

class ConverterExecutable final : public Executable {
 public:
  Status run(const Arguments& arguments, const Device& device) const override {
    return run_converter(on_stack, on_loan.get(), arguments, device.cpu());
  }

  Converter on_stack;
  std::unique_ptr<Converter> on_loan;  // with larger pieces, where those are faster
};

class PartsExecutable final : public Executable {
 public:
  struct Planned {
    Part part;
    std::unique_ptr<const Executable> executable;
  };

  Status run(const Arguments& arguments, const Device& device) const override {
    for (const auto& [part, executable] : parts) {
      Arguments own = arguments;
      const auto memory_of = [&, fill = part.fill.data()](int source) {
        return source == Part::kFill    ? ConstMemory(fill)
               : source == Part::kInput ? arguments.memory[kIn]
                                        : arguments.extras[source];
      };
      own.memory[kIn] = memory_of(part.source);
      own.memory[kSecondInput] = memory_of(part.second_source);
      if (part.pointwise.rectifies)
        own.memory[kSlope] = arguments.extras[part.pointwise.terms[kSlopeTerm].array];
      RIFFLE_TRY(executable->run(own, device));
    }
    return {};
  }

  std::vector<Planned> parts;
};

void add_kernels(const Converter& c, Outline& outline) {
  outline.add_kernel(c.kernel);
  for (const std::unique_ptr<Program>& mover : c.movers) {
    if (mover) outline.add_kernel(&mover->variant());
  }
}

// Its frame is not there while the converters are planned, as the stack may be small.
[[gnu::noinline]] void describe(const Converter& c, const Choice& choice, Outline& outline) {
  outline = {choice, {}, c.kernel->name};
  add_kernels(c, outline);
  if (choice.variant == nullptr) outline.choice.variant = c.kernel;
  outline.blocking = std::to_string(c.pieces) + (c.pieces == 1 ? " piece of " : " pieces of ") +
                     std::to_string(c.piece_points) + " elements, in rows of " + std::to_string(c.row);
  if (c.looks_up || c.pieces >= c.least_pieces_to_try) {
    outline.blocking +=
        c.lanes_with_slopes > 0 ? ", by single products where those are exact" : ", looked up in tables";
  }
  if (c.streams_cells || c.streams_rows) outline.blocking += ", streamed";
  for (const Operand side : {kIn, kOut}) {
    if (!c.movers[side]) continue;
    outline.blocking += std::string("; ") + c.movers[side]->variant().name +
                        (side == kIn ? " moves each into the cache" : " moves each out of the cache");
  }
}

// Only a mover needs a buffer, and one of whole pixels stays small.
bool gains_from_loan(const Converter& c, const Machine& machine) {
  const Program* const mover = c.movers[c.movers[kOut] ? kOut : kIn].get();
  return mover != nullptr && c.kernel->step == 1 && repays_loan(c.nest, mover->variant().family, machine);
}

Status plan_converting(const Part& part, const Choice& choice, const Machine& machine, bool read_next,
                       std::unique_ptr<const Executable>& executable, Outline& outline) {
  auto made = std::make_unique<ConverterExecutable>();
  RIFFLE_TRY(plan_converter(part, choice, machine, read_next, kBufferBytes, made->on_stack));
  if (gains_from_loan(made->on_stack, machine)) {
    made->on_loan = std::make_unique<Converter>();
    if (!plan_converter(part, choice, machine, read_next, kLentBytes, *made->on_loan).ok())
      made->on_loan = nullptr;
  }
  describe(made->on_loan ? *made->on_loan : made->on_stack, choice, outline);
  add_kernels(made->on_stack, outline);
  executable = std::move(made);
  return {};
}

Status plan_each(const std::vector<Part>& parts, const Machine& machine, const Request& request,
                 std::unique_ptr<const Executable>& executable, Outline& outline) {
  auto made = std::make_unique<PartsExecutable>();
  for (const Part& part : parts) {
    const bool is_first = made->parts.empty();
    const Choice choice = is_first ? request.choice : Choice{};
    std::unique_ptr<const Executable> planned;
    Outline own;
    RIFFLE_TRY(
        part.nest.converts()
            ? plan_converting(part, choice, machine, request.problem.read_next, planned, own)
            : plan_for(machine, {request.problem, request.footprint, part.nest, choice}, planned, own));
    made->parts.push_back({part, std::move(planned)});
    if (is_first) outline = own;
    for (const Variant* kernel : own.kernels) outline.add_kernel(kernel);
  }
  executable = std::move(made);
  return {};
}

}  // namespace

Status plan_parts(const Machine& machine, const Request& request,
                  std::unique_ptr<const Executable>& executable, Outline& outline) {
  return plan_joined_or_apart(*request.parts, join_ways, [&](const std::vector<Part>& parts) {
    return plan_each(parts, machine, request, executable, outline);
  });
}

std::vector<const Variant*> converting_candidates(const Nest& nest, const Machine& machine) {
  std::vector<const Variant*> variants;
  for (const Variant& v : all_variants()) {
    if (!machine.runs(v) || v.number != Number::bits) continue;
    if (Converter converter; plan_converter({nest}, {&v}, machine, false, kBufferBytes, converter).ok())
      variants.push_back(&v);
  }
  return variants;
}

}  // namespace riffle::detail::cpu
