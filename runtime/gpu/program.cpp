#include "gpu/program.h"

#include <cstdlib>
#include <cstring>
#include <utility>

#include "gpu/brick.h"
#include "gpu/decoding.h"
#include "gpu/skew.h"
#include "kernels/registry.h"
#include "operators/error.h"
#include "planning/join_parts.h"
#include "planning/simplify.h"

namespace riffle::detail::gpu {
namespace {

constexpr int kDefaultGroup = 256;
// A conversion takes many registers, as does backward, and each is up to 15% faster in smaller blocks.
constexpr int kSmallGroup = 128;
// What a device moves in the time of one more launch.
constexpr float kLaunchBytes = 4 << 20;

class MovePlanner {
 public:
  MovePlanner(const Limits& limits, Program& program)
      : limits_(limits),
        program_(program),
        chosen_(program.launches.empty() ? program.choice.variant : nullptr) {}

  // Only the first launch takes the chosen variant for certain.
  Status add(Nest nest) {
    if (program_.launches.size() >= kMaxLaunches) return too_many_launches();
    simplify(nest);
    if (!fits_one_launch(nest) || gains_from_parts(nest)) {
      const Loop* longest =
          std::max_element(nest.loops.begin(), nest.loops.end(),
                           [](const Loop& a, const Loop& b) { return reach_of(a) < reach_of(b); });
      const Nest rest =
          cut_off(nest, static_cast<int>(longest - nest.loops.begin()), round_half(longest->extent));
      RIFFLE_TRY(add(nest));
      return add(rest);
    }
    if (add_with(nest, chosen_) || (!program_.launches.empty() && add_with(nest, nullptr))) return {};
    return chosen_ == nullptr ? no_kernel(nest) : cannot_serve(*chosen_);
  }

 private:
  // A grid's limits can rule out the tiles for the whole, and not for its parts.
  bool gains_from_parts(const Nest& nest) const {
    const auto bytes = static_cast<float>(nest.bytes());
    if (nest.loops.back().extent <= kMaxGridSide || bytes < 4 * kLaunchBytes) return false;
    Mapping whole;
    Mapping part;
    Nest first = nest;
    first.loops.back().extent = round_half(kMaxGridSide);
    map_move(nest, limits_, chosen_, whole);
    map_move(first, limits_, chosen_, part);
    return whole.variant != nullptr && part.variant != nullptr && part.variant->family == Family::tile &&
           part.cost + kLaunchBytes / static_cast<float>(first.bytes()) < 0.8F * whole.cost;
  }

  // An odd outermost extent can rule out the wide kernels. They then get all but the last few steps.
  bool add_with(const Nest& nest, const Variant* only) {
    Mapping whole;
    map_move(nest, limits_, only, whole);
    const auto bytes = static_cast<float>(nest.bytes());
    const int64_t extent = nest.loops.back().extent;
    for (const int64_t multiple : {64, 16, 4}) {
      if (bytes < kLaunchBytes || extent < 4 * multiple || extent % multiple == 0) continue;
      Nest main = nest;
      Nest rest = cut_off(main, main.loops.size() - 1, extent - extent % multiple);
      simplify(rest);
      Mapping parts[2];
      map_move(main, limits_, only, parts[0]);
      map_move(rest, limits_, nullptr, parts[1]);
      if (parts[0].variant == nullptr || parts[1].variant == nullptr) continue;
      const float cost = parts[0].cost * static_cast<float>(main.bytes()) +
                         parts[1].cost * static_cast<float>(rest.bytes()) + kLaunchBytes;
      if (whole.variant != nullptr && cost >= whole.cost * bytes) continue;
      for (const Mapping& part : parts) program_.add(part, nest.operand_count());
      return true;
    }
    if (whole.variant != nullptr) program_.add(whole, nest.operand_count());
    return whole.variant != nullptr;
  }

  const Limits& limits_;
  Program& program_;
  const Variant* chosen_;
};

// A kernel that converts also fills: it then has the constant among its scalars. For elements that only move,
// it converts a type to itself.
Part with_kernel_that_fills(Part part) {
  Nest& nest = part.nest;
  if (!nest.converts()) {
    nest.converted_width = nest.width;
    part.pointwise.from = part.pointwise.to = nest.width == 1 ? u8 : nest.width == 2 ? u16 : f32;
  }
  // The input is not read, so it may as well suit every kernel.
  nest.base[kIn] = nest.base[kOut];
  for (Loop& loop : nest.loops) loop.stride[kIn] = loop.stride[kOut];
  return part;
}

// Points a launch at its part's source and parameters.
void bind(const Part& part, Launch& launch) {
  const Pointwise& pointwise = part.pointwise;
  Binding* const bindings = launch.bindings;
  if (part.source != Part::kInput)
    bindings[kIn].source = part.is_fill() ? Binding::kUnused : Binding::kFirstExtra + part.source;
  if (launch.variant->is_skewed()) bindings[kInputElements] = bindings[kIn];
  int32_t* scalars = launch.scalars.data() + first_formula_scalar(*launch.variant);
  if (part.nest.other_ways == OtherWays::padding) encode_padding_ways(part.nest, scalars);
  if (part.nest.other_ways == OtherWays::second_input) {
    const int source = part.second_source;
    bindings[kSecondInput] = {source == Part::kInput ? kIn : Binding::kFirstExtra + source,
                              bindings[kIn].offset};
  }
  if (!part.nest.converts()) {
    if (pointwise.rectifies)
      bindings[kSlope].source = Binding::kFirstExtra + pointwise.terms[kSlopeTerm].array;
    return;
  }
  const int64_t first_index = std::exchange(bindings[kSlope], {}).offset / part.nest.width;
  encode_formula(pointwise, first_index, scalars);
  scalars[kIsFill] = part.is_fill() ? 1 : 0;
  std::memcpy(&scalars[kFillBits], part.fill.data(), sizeof *scalars);
  for (int i = 0; i < kTerms; ++i) {
    const Term& term = pointwise.terms[i];
    if (term.array != Term::kNoArray)
      bindings[kFirstTerm + i] = {Binding::kFirstExtra + term.array,
                                  term.varies ? first_index * int64_t{sizeof(float)} : 0};
  }
}

Status add_part(const Part& part, const Limits& limits, Program& program) {
  const size_t first = program.launches.size();
  RIFFLE_TRY(MovePlanner(limits, program).add(part.nest));
  for (size_t i = first; i < program.launches.size(); ++i) bind(part, program.launches[i]);
  return {};
}

Status start_program(const Nest& largest, const Limits& limits, const Choice& choice, Program& program) {
  program = {};
  program.choice.variant = choice.variant;
  const int usual = largest.converts() || largest.backward ? kSmallGroup : kDefaultGroup;
  program.choice.group = std::min(choice.group == 0 ? usual : choice.group, limits.threads);
  return largest.loops.points() / kMaxSpan >= static_cast<int64_t>(kMaxLaunches) ? too_many_launches()
                                                                                 : Status();
}

Status make_parts(const std::vector<Part>& parts, const Limits& limits, const Choice& choice,
                  Program& program) {
  RIFFLE_TRY(start_program(parts[0].nest, limits, choice, program));
  for (const Part& part : parts)
    RIFFLE_TRY(add_part(part.is_fill() ? with_kernel_that_fills(part) : part, limits, program));
  program.choice.variant = program.launches[0].variant;
  return {};
}

}  // namespace

Status too_many_launches() {
  return error(Code::unsupported, "the sizes and strides would take more than %zu launches", kMaxLaunches);
}

int64_t reach_of(const Loop& loop) {
  int64_t stride = 1;
  for (const int64_t each : loop.stride) stride = std::max(stride, std::abs(each));
  return (loop.extent - 1) * stride;
}

bool fits_one_launch(const Nest& nest) {
  // An 8-byte element may move as two words.
  const int64_t most = nest.width == 8 ? kMaxSpan / 2 : kMaxSpan;
  for (int operand = 0; operand < kOperands; ++operand) {
    int64_t reach = 0;
    for (const Loop& loop : nest.loops) reach += (loop.extent - 1) * std::abs(loop.stride[operand]);
    if (reach >= most) return false;
  }
  return nest.loops.points() <= most;
}

int64_t round_half(int64_t extent) {
  int64_t unit = 1;
  while (unit < 256 && unit * 16 < extent) unit *= 2;
  return round_up(extent / 2, unit);
}

Launch& Program::add(const Mapping& m, int operands) {
  const Variant& v = *m.variant;
  Launch launch{&v, std::vector<int32_t>(scalar_count(v)), {}};
  launch.scalars[kGroupSize] = choice.group;
  for (int axis = 0; axis < kAxes; ++axis) {
    launch.scalars[kFirstExtent + axis] = static_cast<int32_t>(m.axis[axis].points());
    encode_levels(m.axis[axis], is_small_axis(v, axis), launch.scalars.data() + first_scalar_of(v, axis));
  }
  if (v.family == Family::brick) encode_brick(m, launch.scalars.data() + first_brick_scalar(v));
  if (v.is_skewed()) encode_skew(m, launch.scalars.data() + first_formula_scalar(v));
  for (int i = 0; i < operands; ++i) {
    const auto operand = static_cast<Operand>(i);
    const int64_t start = v.is_skewed() ? start_of_skewed_buffer(m, operand) : m.reach(operand).low;
    const bool sums = operand == kSums || (operand == kIn && v.algorithm == Algorithm::sum);
    const int width = sums ? width_of(accumulator_of(v.number)) : v.width_in(operand);
    launch.scalars[kFirstBase + operand] = static_cast<int32_t>(m.base[operand] - start);
    launch.bindings[operand] = {operand, start * width};
  }
  if (v.is_skewed()) {
    launch.bindings[kInputElements] = launch.bindings[kIn];
    launch.bindings[kOutputElements] = launch.bindings[kOut];
  }
  launches.push_back(std::move(launch));
  return launches.back();
}

Outline Programs::outline() const {
  const Choice& choice = aligned.choice;
  Outline outline{choice, {}, choice.variant->name, {}, aligned.workspace_size};
  for (const Launch& launch : aligned.launches) outline.add_kernel(launch.variant);
  const size_t count = aligned.launches.size();
  const int threads = choice.variant->threads == 0 ? choice.group : choice.variant->threads;
  outline.blocking = std::to_string(count) + (count == 1 ? " launch" : " launches") + " with blocks of " +
                     std::to_string(threads) + " threads";
  if (unaligned.choice.variant != choice.variant) {
    outline.blocking.append("; for memory that is not aligned to 16 bytes, the kernel is skipped for ")
        .append(unaligned.choice.variant->name);
  }
  return outline;
}

Status make_program(const Request& request, const Limits& limits, const Choice& choice, Program& program) {
  if (request.parts == nullptr) return make_program(request.nest, limits, choice, program);
  const auto plan = [&](const std::vector<Part>& parts) {
    return make_parts(parts, limits, choice, program);
  };
  return plan_joined_or_apart(*request.parts, join_ways, [&](const std::vector<Part>& parts) {
    return plan_joined_or_apart(parts, join_rows, plan);
  });
}

Status make_program(const Nest& nest, const Limits& limits, const Choice& choice, Program& program) {
  RIFFLE_TRY(start_program(nest, limits, choice, program));
  RIFFLE_TRY(nest.backward ? add_backward(nest, limits, program) : MovePlanner(limits, program).add(nest));
  program.choice.variant = program.launches[0].variant;
  return {};
}

std::vector<const Variant*> candidates(const Nest& nest, const Limits& limits) {
  std::vector<const Variant*> variants;
  Program program;
  for (const Variant& v : all_variants()) {
    if (v.target != limits.target || v.number != nest.number || v.algorithm == Algorithm::sum) continue;
    if (make_program(nest, limits, {&v}, program).ok() && program.choice.variant == &v)
      variants.push_back(&v);
  }
  return variants;
}

Status Programs::make(const Request& request, Limits limits) {
  RIFFLE_TRY(make_program(request, limits, request.choice, aligned));
  limits.alignment = request.footprint.least_alignment();
  if (make_program(request, limits, aligned.choice, unaligned).ok()) return {};
  return make_program(request, limits, {}, unaligned);
}

bool is_aligned(const Footprint& footprint, const Arguments& arguments) {
  uintptr_t bits = 0;
  const auto add = [&](ConstMemory memory, Span span) {
    if (span.empty()) return;
    bits |= memory.kind() == ConstMemory::Kind::pointer ? reinterpret_cast<uintptr_t>(memory.handle())
                                                        : memory.offset();
  };
  for (const Operand operand : {kIn, kOut, kGrad}) add(arguments.memory[operand], footprint.span[operand]);
  for (size_t i = 0; i < footprint.extras.size(); ++i) {
    if (footprint.extras[i].is_input) add(arguments.extras[i], footprint.extras[i].span);
  }
  return bits % kVectorBytes == 0;
}

}  // namespace riffle::detail::gpu
