// Plans for processors other than this one.
#pragma once

#include <algorithm>

#include "cpu/backend.h"
#include "fixture.h"
#include "kernels/registry.h"
#include "planning/simplify.h"

namespace riffle::test {

using detail::Target;
using detail::cpu::Machine;
using detail::cpu::Maker;

inline constexpr Machine kZen5{Maker::amd, Target::baseline, Target::avx512, true,
                               48 << 10,   1 << 20,          32 << 20};
inline constexpr Machine kZen4{Maker::amd, Target::baseline, Target::avx512, true,
                               32 << 10,   1 << 20,          32 << 20};
inline constexpr Machine kZen3{Maker::amd, Target::baseline, Target::avx2, false,
                               32 << 10,   512 << 10,        32 << 20};
inline constexpr Machine kIceLake{Maker::intel, Target::baseline, Target::avx512, true,
                                  48 << 10,     1280 << 10,       48 << 20};
inline constexpr Machine kSapphire{Maker::intel, Target::baseline, Target::avx512, true,
                                   48 << 10,     2 << 20,          105 << 20,      true};
inline constexpr Machine kEmerald{Maker::intel, Target::baseline, Target::avx512, true,
                                  48 << 10,     2 << 20,          300 << 20,      true};
inline constexpr Machine kNeoverse{Maker::other, Target::neon, Target::neon_f16, false,
                                   64 << 10,     1 << 20,      32 << 20};

inline bool has_kernels(Target target) {
  const detail::VariantRange all = detail::all_variants();
  return std::any_of(all.begin(), all.end(), [&](const detail::Variant& v) { return v.target == target; });
}

// With this processor's levels, so that the build has the kernels and they run.
inline Machine at_this_level(Machine machine) {
  machine.lowest = detail::cpu::this_machine().lowest;
  machine.highest = detail::cpu::this_machine().highest;
  machine.permutes_bytes &= detail::cpu::this_machine().permutes_bytes;
  machine.has_fp16 &= detail::cpu::this_machine().has_fp16;
  return machine;
}

struct MachinePlan {
  std::unique_ptr<const detail::Executable> executable;
  detail::Outline outline;
};

inline MachinePlan plan_on(const Machine& machine, const detail::Case& item,
                           const detail::Choice& choice = {}) {
  const detail::Problem problem = item.problem();
  detail::Description description;
  require(describe(problem, description));
  simplify(description);
  MachinePlan plan;
  require(plan_for(machine, request_of(problem, description, choice), plan.executable, plan.outline));
  return plan;
}

inline detail::Outline outline_on(const Machine& machine, const detail::Case& item,
                                  const detail::Choice& choice = {}) {
  return plan_on(machine, item, choice).outline;
}

}  // namespace riffle::test
