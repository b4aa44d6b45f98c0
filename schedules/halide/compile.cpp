#include "schedules/halide/compile.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <regex>

#include "kernels/arguments.h"
#include "schedules/halide/device_text.h"

namespace riffle::schedules {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

// Takes a kernel off Halide's runtime. Of the five calls that a GPU kernel makes, two remain, under Riffle's
// names: runtime/gpu/launcher.cpp has them. A failed assertion just returns -1.
class DetachRuntime : public IRMutator {
 public:
  explicit DetachRuntime(std::string source) : source_(std::move(source)) {}

 protected:
  using IRMutator::visit;

  Stmt visit(const LetStmt* let) override {
    const ScopedBinding<Expr> binding(lets_, let->name, let->value);
    return IRMutator::visit(let);
  }

  Expr visit(const Call* call) override {
    const std::string& name = call->name;
    if (call->is_intrinsic(Call::register_destructor)) return make_zero(call->type);
    if (name == Call::buffer_get_host && reads_source(call->args[0])) return make_zero(call->type);
    if (!starts_with(name, "halide_")) return IRMutator::visit(call);
    if (starts_with(name, "halide_error")) return -1;
    if (name == "halide_copy_to_device" || ends_with(name, "_device_interface")) return make_zero(call->type);
    const Expr launcher = Variable::make(Halide::type_of<void*>(), "__user_context");
    std::vector<Expr> arguments = call->args;
    arguments[0] = launcher;  // in place of the runtime's state
    // As a literal, because every module gives the buffer that holds its source the same name.
    if (ends_with(name, "_initialize_kernels"))
      return Call::make(call->type, "riffle_gpu_source", {launcher, source_}, Call::Extern);
    if (ends_with(name, "_run"))
      return Call::make(call->type, "riffle_gpu_launch", with_one_list(arguments), Call::Extern);
    throw std::runtime_error("the schedule needs " + name +
                             " from Halide's runtime, which Riffle does not link");
  }

 private:
  // A launch ends in three lists: each argument's size, its address, and whether it is a buffer. Filling
  // them in takes more code than the kernel has text. They become two literals, and a struct of only those
  // values that are not simply among the scalars.
  std::vector<Expr> with_one_list(std::vector<Expr> launch) const {
    const auto take_list = [&] {
      const Call* list = Call::as_intrinsic(launch.back(), {Call::make_struct});
      if (list == nullptr) throw std::runtime_error("a launch's arguments have another form");
      std::vector<Expr> items(list->args.begin(), list->args.end() - 1);  // it ends in a null
      launch.pop_back();
      return items;
    };
    const std::vector<Expr> are_buffers = take_list();
    std::vector<Expr> values = take_list();
    take_list();
    std::string kinds;
    std::string origins;
    std::vector<Expr> computed;
    for (size_t i = 0; i < values.size(); ++i) {
      const bool is_buffer = is_const_one(are_buffers[i]);
      const Call* scalar = Call::as_intrinsic(values[i], {Call::make_struct});
      if (!is_buffer && scalar == nullptr) throw std::runtime_error("a launch's scalar has another form");
      if (!is_buffer) values[i] = Expr(scalar->args[0]);
      if (values[i].type().is_bool()) values[i] = Halide::cast<uint8_t>(values[i]);
      kinds += is_buffer ? detail::kBufferKind : static_cast<char>(values[i].type().bytes());
      const detail::Origin origin = origin_of(values[i]);
      origins.append(reinterpret_cast<const char*>(&origin), sizeof origin);
      if (origin == detail::kComputed) computed.push_back(values[i]);
    }
    launch.emplace_back(kinds);
    launch.emplace_back(origins);
    launch.push_back(Call::make(Halide::Handle(), Call::make_struct, computed, Call::Intrinsic));
    return launch;
  }

  // Through the names and the changes of type that leave a scalar's bits alone.
  detail::Origin origin_of(const Expr& value) const {
    static const std::regex scalar(R"(scalars_(\d+))");
    if (value.type().bits() != 32) return detail::kComputed;
    if (const auto* other = value.as<Reinterpret>()) return origin_of(other->value);
    if (const auto* other = value.as<Cast>(); other != nullptr && other->is_reinterpret())
      return origin_of(other->value);
    const Variable* variable = value.as<Variable>();
    if (variable == nullptr) return detail::kComputed;
    if (const Expr* named = lets_.find(variable->name)) return origin_of(*named);
    std::smatch match;
    if (!std::regex_match(variable->name, match, scalar)) return detail::kComputed;
    return static_cast<detail::Origin>(std::stoi(match[1]));
  }

  static bool reads_source(const Expr& buffer) {
    const Variable* variable = buffer.as<Variable>();
    return variable != nullptr && ends_with(variable->name, "_buf.buffer");
  }

  std::string source_;
  Scope<Expr> lets_;
};

// Halide gives each lane of a checked vector a branch of its own, which takes ten times as long to compile.
class CheckWholeVectors : public IRMutator {
  using IRMutator::visit;

  Expr visit(const Call* call) override {
    if (!call->is_intrinsic(Call::require) || call->args[0].type().is_scalar()) return IRMutator::visit(call);
    const Expr all = VectorReduce::make(VectorReduce::And, mutate(call->args[0]), 1);
    const auto checked = [&](const Expr& value) {
      return Call::make(value.type(), Call::require, {all, mutate(value), -1}, call->call_type);
    };
    const Ramp* ramp = call->args[1].as<Ramp>();  // which stays one access
    if (ramp == nullptr) return checked(call->args[1]);
    return Ramp::make(checked(ramp->base), mutate(ramp->stride), ramp->lanes);
  }
};

// The generators have up to hundreds of scalars, and passing each on its own takes as much code as a GPU
// kernel has text. The function gets their address instead.
void take_scalars_as_array(LoweredFunc& function) {
  const std::string array = "scalars";
  const auto is_element = [&](const LoweredArgument& a) { return a.name.starts_with(array + "_"); };
  std::vector<LoweredArgument>& arguments = function.args;
  const auto first = std::ranges::find_if(arguments, is_element);
  const auto end = std::find_if_not(first, arguments.end(), is_element);
  if (first == end) throw std::runtime_error("found no scalars among a kernel's arguments");
  for (int i = static_cast<int>(end - first); i-- > 0;) {
    const Expr value = Load::make(Halide::Int(32), array, i, {}, {}, const_true(), {});
    function.body = LetStmt::make(first[i].name, value, function.body);
  }
  first->name = array;
  first->type = Halide::Handle();
  arguments.erase(first + 1, end);
}

}  // namespace

Halide::Target halide_target(const std::string& platform, Target target, bool checked) {
  // In Target's order. AVX-512 is Skylake's set: F, CD, VL, BW and DQ. Halide has no feature for FP16, but
  // LLVM uses it for Sapphire Rapids.
  static constexpr const char* kFeatures[] = {
      "",
      "-sse41-avx-avx2-f16c-fma",
      "-sse41-avx-avx2-f16c-fma-avx512-avx512_skylake",
      "-sse41-avx-avx2-f16c-fma-avx512-avx512_sapphirerapids",
      "",
      "-arm_fp16",
      "-cuda-cuda_capability_70-user_context",
      "-opencl-user_context",
  };
  // Every AArch64 core converts f16, but Halide 21 does so only with the feature for f16 arithmetic.
  const bool converts_f16 = target == neon && platform.starts_with("arm-64");
  return Halide::Target(platform + kFeatures[static_cast<int>(converts_f16 ? neon_f16 : target)] +
                        "-no_runtime-no_bounds_query-strict_float" +
                        (checked ? "-check_unsafe_promises" : "-no_asserts"));
}

// Halide passes this variable on when it first starts LLVM. The user's own options come last, and so win.
void configure_llvm_for(const std::string& platform) {
  std::string options;
  // Android has its shadow call stack there, but Halide 21 gives LLVM a triple for Linux.
  if (platform.starts_with("arm-64-android")) options = "-reserve-regs-for-regalloc=X18";
  // A short loop that lies across two lines of code takes Zen 5 up to 1.5 times as long.
  if (platform.starts_with("x86")) options = "-x86-experimental-pref-innermost-loop-alignment=6";
  if (options.empty()) return;
  const std::string own = Halide::Internal::get_env_variable("HL_LLVM_ARGS");
  setenv("HL_LLVM_ARGS", (own.empty() ? options : options + " " + own).c_str(), 1);
}

std::string symbol_of(const Declaration& declaration) {
  std::string symbol = "riffle_" + declaration.name;
  std::ranges::replace_if(
      symbol, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return symbol;
}

Halide::Module compile(const Declaration& declaration, const Halide::Target& target) {
  // In Algorithm's order.
  static constexpr std::array kMakers = {generators::make_move, generators::make_backward,
                                         generators::make_sum, generators::make_convert};
  const auto make = declaration.variant.is_skewed()
                        ? generators::make_skewed_tile
                        : kMakers[static_cast<int>(declaration.variant.algorithm)];
  // Only the kernels that need cl_khr_fp64 ask for it.
  const bool doubles = declaration.variant.target == opencl && declaration.variant.number == f64;
  const Halide::Target own = doubles ? target.with_feature(Halide::Target::CLDoubles) : target;
  generators::Specification specification = declaration;
  if (target.arch == Halide::Target::ARM && declaration.variant.target == neon)  // 32-bit ARM may not
    specification.arithmetic.converts_f16 = target.has_feature(Halide::Target::ARMFp16);
  Halide::Module module = make(specification, own)->build_module(symbol_of(declaration));
  for (LoweredFunc& function : module.functions()) {
    function.body = DetachRuntime(pack(device_source(module, declaration.variant))).mutate(function.body);
    if (declaration.checked) function.body = CheckWholeVectors().mutate(function.body);
    take_scalars_as_array(function);
    function.linkage = Halide::LinkageType::ExternalPlusArgv;  // the metadata is larger than most kernels
  }
  return module;
}

}  // namespace riffle::schedules
