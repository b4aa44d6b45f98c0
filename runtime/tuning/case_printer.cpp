// Apart from the parser, which a program that only traces does not link.
#include <cmath>

#include "operators/tensors.h"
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

void add_concat(std::string& line, const Step& step) {
  add(line, "axis", std::to_string(step.count));
  add(line, "count", std::to_string(step.others.size() + 1));
  Dims extents;
  for (const TensorDesc& input : step.others) {
    if (size_t axis = 0; find_axis(step.count, input.shape, axis).ok()) extents.push_back(input.shape[axis]);
    const std::string number = std::to_string(extents.size() + 1);
    if (!is_dense(input)) add_list(line, ("strides" + number).c_str(), input.strides);
    if (input.storage == Storage::image) add(line, ("storage" + number).c_str(), "image");
  }
  if (!extents.empty()) add_list(line, "extents", extents);
}

void add_conversion(std::string& line, const Step& step) {
  const Conversion& c = *step.conversion;
  add(line, "type", name_of(c.dtype));
  if (c.scale.size() > 1 || c.shift.size() > 1) add(line, "axis", std::to_string(c.axis));
  std::string arrays;
  std::string terms;
  for (const int i : {0, 1}) {
    if (c.parameter(i).is_array()) arrays.append(",").append(parameter_name(step.op, i));
    if (!c.parameter(i).is_absent()) terms.append(",").append(parameter_name(step.op, i));
  }
  if (!arrays.empty()) add(line, "arrays", arrays.substr(1));
  if (step.op != Operator::cast) return;
  if (c.clamps()) terms += ",clamp";
  if (!terms.empty()) add(line, "terms", terms.substr(1));
  if (c.rounding != Rounding::even) add(line, "rounding", kRoundingWords[static_cast<int>(c.rounding)]);
  if (!c.saturate) add(line, "saturate", "0");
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
    case Operator::pad:
      add(line, "axis", std::to_string(step.count));
      add(line, "before", std::to_string(step.list[0]));
      add(line, "after", std::to_string(step.list[1]));
      if (std::abs(step.value) < 0x1p63) add(line, "value", std::to_string(static_cast<int64_t>(step.value)));
      return;
    case Operator::concat:
      return add_concat(line, step);
    case Operator::pack_channels:
      return add(line, "block", std::to_string(step.count));
    case Operator::unpack_channels:
      return add(line, "channels", std::to_string(step.count));
    case Operator::cast:
    case Operator::normalize:
    case Operator::quantize:
    case Operator::dequantize:
      return add_conversion(line, step);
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
