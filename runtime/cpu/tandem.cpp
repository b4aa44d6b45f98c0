#include "cpu/tandem.h"

#include <cstdlib>
#include <utility>

#include "cpu/choose.h"
#include "cpu/run.h"
#include "cpu/threads.h"
#include "operators/error.h"
#include "planning/default_arithmetic.h"
#include "planning/simplify.h"

namespace riffle::detail::cpu {
namespace {

// Sets each loop's extent within a piece. It halves the loop that reaches farthest in both tensors, which
// keeps the runs of both long. A search of Boxes would take longer than a one-shot call can spare.
void shape_pieces(const Loops& loops, int64_t most_points, int64_t* extents) {
  constexpr int64_t kUnit = 32;  // a long loop is cut between cells
  for (int i = 0; i < loops.size(); ++i) extents[i] = loops[i].extent;
  const auto reach = [&](int i) {
    const int64_t steps = extents[i] - 1;
    const int64_t out = std::abs(loops[i].stride[kOut]);
    return std::pair(steps * std::min(std::abs(loops[i].stride[kIn]), out), steps * out);
  };
  for (int64_t points = loops.points(); points > most_points;) {
    int longest = 0;
    for (int i = 1; i < loops.size(); ++i) longest = reach(i) > reach(longest) ? i : longest;
    int64_t& extent = extents[longest];
    const int64_t half = extent > 4 * kUnit ? divide_up(extent, 2 * kUnit) * kUnit : divide_up(extent, 2);
    points = points / extent * half;
    extent = half;
  }
}

Nest nest_of(const Tandem& t, Role role, const int64_t* extents) {
  Nest nest = t.nest;
  for (int i = 0; i < nest.loops.size(); ++i) {
    Loop& loop = nest.loops[i];
    loop.extent = extents[i];
    if (role == kMover) loop.stride[kSlope] = 0;
    if (role == kRectifier) loop.stride[kIn] = loop.stride[kOut];
  }
  if (role == kMover) nest.number = Number::bits;
  if (role == kRectifier) nest.base[kIn] = nest.base[kOut];
  simplify(nest);
  return nest;
}

Placement placement_of(Role role) { return {role == kRectifier, false}; }

// Apart, so that its nest leaves the stack before the program runs.
[[gnu::noinline]] bool plan_piece(const Tandem& t, Role role, const int64_t* extents, Program& program) {
  const Nest nest = nest_of(t, role, extents);
  // A short piece may not suit the kernel. Those that serve every call then do.
  return make_program(nest, t.choices[role], t.machine, placement_of(role), program).ok() ||
         make_program(nest, {}, t.machine, placement_of(role), program).ok();
}

struct Best {
  const Variant* variant;  // null if none can serve
  float cycles;
};
Best best_for(const Nest& nest, const Machine& machine, Placement placement) {
  const Forms forms(nest);
  const Ranked best = fastest({forms, machine, placement});
  return {best.match ? &best.match->variant : nullptr, best.estimate.cycles()};
}

// Apart, so that a piece whose program is ready does not pay for the frame.
[[gnu::noinline]] bool plan_and_run(const Tandem& t, Role role, const int64_t* extents,
                                    const Arguments& arguments) {
  Program program;
  return plan_piece(t, role, extents, program) && run(program, arguments, Cpu{1}).ok();
}

bool run_piece(const Tandem& t, const Program* programs, Arguments arguments, int64_t piece) {
  int64_t extents[Loops::kCapacity];
  int64_t offsets[kOperands] = {};
  for (int i = 0; i < t.nest.loops.size(); ++i) {
    const Loop& loop = t.nest.loops[i];
    const int64_t count = divide_up(loop.extent, t.extents[i]);
    const int64_t first = piece % count * t.extents[i];
    piece /= count;
    extents[i] = std::min(t.extents[i], loop.extent - first);
    if (extents[i] != t.extents[i]) programs = nullptr;
    for (const Operand operand : {kIn, kOut, kSlope}) offsets[operand] += first * loop.stride[operand];
  }
  for (const Operand operand : {kIn, kOut, kSlope}) {
    arguments.memory[operand] =
        static_cast<const char*>(arguments.memory[operand].handle()) + offsets[operand] * t.nest.width;
  }
  for (const Role role : {kMover, kRectifier}) {
    if (role == kRectifier) arguments.memory[kIn] = arguments.memory[kOut];
    if (!(programs != nullptr ? run(programs[role], arguments, Cpu{1}).ok()
                              : plan_and_run(t, role, extents, arguments)))
      return false;
  }
  return true;
}

}  // namespace

Tandem::Tandem(const Nest& whole, const Machine& host) : nest(whole), machine(host) {
  const Loops& loops = nest.loops;
  shape_pieces(loops, kTandemPieceBytes / nest.width, extents);
  for (int i = 0; i < loops.size(); ++i) pieces *= divide_up(loops[i].extent, extents[i]);
}

bool takes_tandem(const Nest& nest) {
  if (nest.number == Number::bits || nest.backward) return false;
  return !nest.loops.are_alike(kIn, kOut) &&
         variants_for(false, Algorithm::move, Number::bits, nest.width).first != nullptr;
}

std::optional<Tandem> plan_tandem(const Nest& nest, const Choice& choice, const Machine& machine) {
  const bool chosen = choice.variant != nullptr;
  if ((chosen && choice.variant->number != Number::bits) || !takes_tandem(nest)) return std::nullopt;
  if (!chosen && !repays_planning(nest.bytes())) return std::nullopt;
  const DefaultArithmetic arithmetic;
  const float fused = chosen ? 0 : best_for(nest, machine, {}).cycles;
  if (!chosen && !may_repay_tandem(nest.bytes(), fused)) return std::nullopt;
  Tandem t(nest, machine);
  float cycles = tandem_cycles(nest.bytes(), t.pieces, machine);
  for (const Role role : {kMover, kRectifier}) {
    const Best best = best_for(nest_of(t, role), machine, placement_of(role));
    if (best.variant == nullptr) return std::nullopt;
    t.choices[role] = role == kMover ? choice : Choice{};
    if (t.choices[role].variant == nullptr) t.choices[role].variant = best.variant;
    cycles += best.cycles;
  }
  if (!chosen && cycles >= fused) return std::nullopt;
  return t;
}

Nest nest_of(const Tandem& t, Role role) { return nest_of(t, role, t.extents); }

Status make_program(const Tandem& t, Role role, Program& program) {
  return make_program(nest_of(t, role), t.choices[role], t.machine, placement_of(role), program);
}

Status run_tandem(const Tandem& t, const Program* programs, const Arguments& arguments, const Cpu& cpu) {
  RIFFLE_TRY(check_threads(cpu));
  const int threads = thread_count(t.pieces, t.nest.bytes(), arguments.thread_bytes, cpu);
  const bool sound = share_out(t.pieces, threads, cpu, [&](int64_t first, int64_t last) {
    for (int64_t piece = first; piece < last; ++piece) {
      if (!run_piece(t, programs, arguments, piece)) return false;
    }
    return true;
  });
  return sound ? Status() : assertion_failed(*t.choices[kMover].variant);
}

}  // namespace riffle::detail::cpu
