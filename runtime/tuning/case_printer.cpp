// Apart from the parser, which a program that only traces does not link.
#include "tuning/case_file.h"

namespace riffle::detail {
namespace {

void add(std::string& line, const char* key, const std::string& value) {
  line.append(" ").append(key).append("=").append(value);
}

void add_list(std::string& line, const char* key, const Dims& values) {
  add(line, key, "");
  for (const int64_t& value : values) {
    line.append(&value == values.begin() ? "" : ",").append(std::to_string(value));
  }
}

// Spelt-out dense strides are the same problem as none.
bool is_dense(const TensorDesc& desc) {
  if (desc.strides.size() != desc.shape.size()) return desc.strides.empty();
  uint64_t dense = 1;
  for (size_t axis = desc.shape.size(); axis-- > 0;) {
    if (desc.shape[axis] != 1 && static_cast<uint64_t>(desc.strides[axis]) != dense) return false;
    dense *= static_cast<uint64_t>(desc.shape[axis]);
  }
  return true;
}

void add_layout(std::string& line, const std::string& prefix, const TensorDesc* desc) {
  if (desc == nullptr) return;
  if (!is_dense(*desc)) add_list(line, (prefix + "strides").c_str(), desc->strides);
  if (desc->storage == Storage::image) add(line, (prefix + "storage").c_str(), "image");
}

void add_options(std::string& line, const Step& step) {
  switch (step.op) {
    case Operator::reshape:
      return add_list(line, "to", step.list);
    case Operator::transpose:
      if (!step.list.empty()) add_list(line, "perm", step.list);
      return;
    case Operator::flip:
      return add(line, "axis", std::to_string(step.count));
    case Operator::slice:
      add(line, "axis", std::to_string(step.count));
      add(line, "start", std::to_string(step.list[0]));
      add(line, "stop", std::to_string(step.list[1]));
      return add(line, "step", std::to_string(step.list[2]));
    case Operator::channel_shuffle:
    case Operator::channel_unshuffle:
      add(line, "groups", std::to_string(step.count));
      break;
    case Operator::pixel_shuffle:
    case Operator::pixel_unshuffle:
      add(line, "factor", std::to_string(step.count));
      add(line, "order", kOrderWords[static_cast<int>(step.order)]);
      break;
    case Operator::prelu:
    case Operator::prelu_backward:
      add(line, "mode", kModeWords[static_cast<int>(step.mode)]);
      add_list(line, "slope", step.slope.shape);
      add_layout(line, "slope_", &step.slope);
      break;
  }
  add(line, "layout", kLayoutWords[static_cast<int>(step.layout)]);
}

}  // namespace

std::string print_case(const Problem& problem) {
  // A chain of no steps copies, as a reshape to the same shape does.
  Step copy(Operator::reshape);
  copy.list = problem.input->shape;
  const Step& first = problem.step_count == 0 ? copy : problem.steps[0];

  std::string line = name_of(first.op);
  add(line, "dtype", name_of(problem.input->dtype));
  add_list(line, "shape", problem.input->shape);
  add_layout(line, "", problem.input);
  add_options(line, first);
  for (size_t i = 1; i < problem.step_count; ++i) {
    line.append(" | ").append(name_of(problem.steps[i].op));
    add_options(line, problem.steps[i]);
  }
  add_layout(line, "out_", problem.output);
  if (problem.backward()) {
    add_layout(line, "dy_", problem.dy);
    add_layout(line, "dslope_", problem.dslope);
    if (problem.dslope == nullptr) {
      add(line, "gradients", "dx");
    } else if (problem.output == nullptr) {
      add(line, "gradients", "dslope");
    }
  }
  return line;
}

}  // namespace riffle::detail
