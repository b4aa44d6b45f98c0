#include "operators/problem.h"

#include <algorithm>
#include <cstdio>

#include "operators/error.h"

namespace riffle::detail {
namespace {

struct StepName {
  StepName(const Problem& problem, size_t i) {
    (void)std::snprintf(text, sizeof text, "step %zu (%s)", i + 1, name_of(problem.steps[i].op));
  }
  char text[64];
};

}  // namespace

const char* parameter_name(Operator conversion, int i) {
  static constexpr const char* kNames[][2] = {
      {"scale", "shift"}, {"mean", "std"}, {"scale", "zero_point"}, {"scale", "zero_point"}};
  return kNames[static_cast<int>(conversion) - static_cast<int>(Operator::cast)][i];
}

std::vector<StepTensor> tensors_of(const Step& step) {
  static constexpr const char* kInputs[kMostInputs] = {"input 2", "input 3", "input 4", "input 5",
                                                       "input 6", "input 7", "input 8", "a further input"};
  std::vector<StepTensor> tensors;
  if (step.op == Operator::prelu || step.op == Operator::prelu_backward)
    tensors.push_back({"slope", step.slope});
  for (size_t i = 0; i < step.others.size(); ++i)
    tensors.push_back({kInputs[std::min(i, kMostInputs - 1)], step.others[i]});
  for (int i = 0; i < 2 && step.conversion; ++i) {
    const Values& values = step.conversion->parameter(i);
    if (values.is_array())
      tensors.push_back({parameter_name(step.op, i), {f32, {static_cast<int64_t>(values.size())}}});
  }
  return tensors;
}

Status within_step(const Problem& problem, size_t i, const Status& status) {
  return problem.step_count == 1 ? status : within(StepName(problem, i).text, status);
}

Status no_single_pass() {
  return {Code::unsupported,
          "this is no single strided pass, as the step splits an axis across the ones before it; cut the "
          "chain before this step"};
}

Status no_single_pass_into_output(const Problem& problem) {
  return error(Code::unsupported,
               "%s: this is no single strided pass, as the output's strides or image split an axis across "
               "the ones before it; cut the chain after this step, with a dense output",
               StepName(problem, problem.step_count - 1).text);
}

}  // namespace riffle::detail
