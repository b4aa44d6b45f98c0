// Case files: the text form of problems, for the benchmarks, the trace and the tuner (docs/tuning.md).
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "operators/problem.h"

namespace riffle::detail {

inline constexpr size_t kMaxCases = 10000;
inline constexpr size_t kMaxCaseSteps = 64;

// The values of the keys that are enumerations, in the enumerations' order.
inline constexpr const char* kLayoutWords[] = {"nchw", "nhwc"};
inline constexpr const char* kOrderWords[] = {"crd", "dcr"};
inline constexpr const char* kModeWords[] = {"channel", "scalar", "element", "broadcast"};
inline constexpr const char* kRoundingWords[] = {"even", "half_up", "truncate"};
inline constexpr const char* kStorageWords[] = {"linear", "image"};

// A problem that owns what it points to. `output` is absent only where prelu_backward has no dx.
struct Case {
  std::string name;   // its name=, or else its place
  std::string place;  // "file:line"
  TensorDesc input;
  std::vector<Step> steps;
  std::optional<TensorDesc> output, dy, dslope;

  Problem problem() const {
    const auto pointer = [](const std::optional<TensorDesc>& desc) { return desc ? &*desc : nullptr; };
    return {&input, steps.data(), steps.size(), pointer(output), pointer(dy), pointer(dslope)};
  }
};

// An error reads "source:line: cause". The steps of each case are valid; planning checks the rest.
Result<std::vector<Case>> parse_cases(std::string_view text, std::string_view source);
Result<std::vector<Case>> read_cases(const char* path);

// The line, with no name and no line end, that parse_cases reads back as the same valid problem, but for a
// conversion's numbers and a pad's value that is not whole: those do not matter to a plan.
std::string print_case(const Problem& problem);

}  // namespace riffle::detail
