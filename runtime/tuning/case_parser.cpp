#include <algorithm>
#include <iterator>

#include "tuning/case_file.h"
#include "tuning/text.h"

namespace riffle::detail {
namespace {

enum class Gradients { both, dx, dslope };
constexpr const char* kGradientWords[] = {"both", "dx", "dslope"};

// Keys of the whole case, which any step may carry.
struct Ending {
  Dims out_strides;
  Storage out_storage = Storage::linear;
  Gradients gradients = Gradients::both;
};

std::optional<Operator> find_operator(std::string_view word) {
  const std::string name = normalize(word);
  for (size_t i = 0; i < std::size(kOperatorNames); ++i) {
    if (name == kOperatorNames[i]) return static_cast<Operator>(i);
  }
  return std::nullopt;
}

std::string unknown_operator(std::string_view word) {
  std::string message = quote(word) + " is no operator; expected one of";
  for (const char* name : kOperatorNames) message.append(" ").append(name);
  return message;
}

TensorDesc read_input(Fields& fields) {
  std::vector<const char*> types;
  for (int type = 0; size_of(static_cast<DType>(type)) != 0; ++type) {
    types.push_back(name_of(static_cast<DType>(type)));
  }
  fields.require("dtype");
  fields.require("shape");
  TensorDesc input;
  input.dtype = static_cast<DType>(fields.one_of("dtype", types.data(), types.size()).value_or(f32));
  input.shape = fields.list("shape").value_or(Dims{});
  input.strides = fields.list("strides").value_or(Dims{});
  input.storage = fields.one_of("storage", kStorageWords, Storage::linear);
  return input;
}

Dims usual_slope_shape(const Step& step, const Dims& shape) {
  if (step.mode == Mode::channel && shape.size() >= 2) {
    return {shape[step.layout == Layout::nchw ? 1 : shape.size() - 1]};
  }
  if (step.mode == Mode::element && !shape.empty()) return {shape.data() + 1, shape.size() - 1};
  return {1};
}

void read_prelu(Fields& fields, const TensorDesc& x, Step& step) {
  step.layout = fields.one_of("layout", kLayoutWords, Layout::nchw);
  const bool all = normalize(fields.text("mode").value_or("")) == "all";
  step.mode = all ? Mode::scalar : fields.one_of("mode", kModeWords, Mode::channel);
  step.slope.dtype = x.dtype;
  step.slope.shape = fields.list("slope").value_or(usual_slope_shape(step, x.shape));
  step.slope.strides = fields.list("slope_strides").value_or(Dims{});
  step.slope.storage = fields.one_of("slope_storage", kStorageWords, Storage::linear);
}

Step read_slice(Fields& fields) {
  fields.require("axis");
  const int64_t axis = fields.integer("axis").value_or(0);
  const std::optional<int64_t> start = fields.integer("start");
  const std::optional<int64_t> stop = fields.integer("stop");
  return make_slice(axis, start, stop, fields.integer("step").value_or(1));
}

// `x` is what the step takes.
Step read_step(Operator op, Fields& fields, const TensorDesc& x) {
  Step step(op);
  switch (op) {
    case Operator::reshape:
      fields.require("to");
      step.list = fields.list("to").value_or(Dims{});
      break;
    case Operator::transpose:
      step.list = fields.list("perm").value_or(Dims{});
      break;
    case Operator::channel_shuffle:
    case Operator::channel_unshuffle:
      fields.require("groups");
      step.count = fields.integer("groups").value_or(0);
      step.layout = fields.one_of("layout", kLayoutWords, Layout::nchw);
      break;
    case Operator::pixel_shuffle:
    case Operator::pixel_unshuffle:
      fields.require("factor");
      step.count = fields.integer("factor").value_or(0);
      step.layout = fields.one_of("layout", kLayoutWords, Layout::nchw);
      step.order = fields.one_of("order", kOrderWords, Order::crd);
      break;
    case Operator::prelu:
    case Operator::prelu_backward:
      read_prelu(fields, x, step);
      break;
    case Operator::flip:
      fields.require("axis");
      return make_flip(fields.integer("axis").value_or(0));
    case Operator::slice:
      return read_slice(fields);
  }
  return step;
}

void read_backward(Fields& fields, Case& item, Ending& ending) {
  ending.gradients = fields.one_of("gradients", kGradientWords, Gradients::both);
  item.dy.emplace(item.input.dtype, item.input.shape, fields.list("dy_strides").value_or(Dims{}));
  if (ending.gradients == Gradients::dx) return;
  item.dslope.emplace(item.input.dtype, item.steps[0].slope.shape,
                      fields.list("dslope_strides").value_or(Dims{}));
}

// Gives the cause of a mistake, or nothing. `current` goes from what the step takes to what it gives.
std::string add_step(std::string_view text, Case& item, Ending& ending, TensorDesc& current) {
  const std::string_view word = take_word(text);
  if (word.empty()) return "a '|' needs a step on each side";
  const std::optional<Operator> op = find_operator(word);
  if (!op) return unknown_operator(word);
  if (item.steps.size() == kMaxCaseSteps) return "more than " + std::to_string(kMaxCaseSteps) + " steps";
  if (!item.steps.empty() && (*op == Operator::prelu_backward || item.problem().backward())) {
    return "prelu_backward cannot be part of a chain";
  }

  Fields fields(text);
  if (item.steps.empty()) current = item.input = read_input(fields);
  item.steps.push_back(read_step(*op, fields, current));
  if (*op == Operator::prelu_backward) read_backward(fields, item, ending);
  item.name = fields.text("name").value_or(item.name);
  ending.out_strides = fields.list("out_strides").value_or(ending.out_strides);
  ending.out_storage = fields.one_of("out_storage", kStorageWords, ending.out_storage);
  if (const std::string cause = fields.finish(); !cause.empty()) return name_of(*op) + (": " + cause);

  const Result<TensorDesc> output = output_of(item.problem());
  current = *output;
  return output.status().message();
}

std::string parse_case(std::string_view line, Case& item) {
  Ending ending;
  TensorDesc current;
  for (size_t first = 0; first <= line.size();) {
    const size_t bar = std::min(line.find('|', first), line.size());
    std::string cause = add_step(line.substr(first, bar - first), item, ending, current);
    if (!cause.empty()) return cause;
    first = bar + 1;
  }
  if (ending.gradients != Gradients::dslope) {
    item.output.emplace(current.dtype, current.shape, ending.out_strides, ending.out_storage);
  }
  return {};
}

}  // namespace

Result<std::vector<Case>> parse_cases(std::string_view text, std::string_view source) {
  std::vector<Case> cases;
  Lines lines(text, source);
  while (lines.next()) {
    Case item;
    item.place = lines.place();
    const std::string cause = cases.size() < kMaxCases
                                  ? parse_case(lines.text(), item)
                                  : "more than the limit of " + std::to_string(kMaxCases) + " cases";
    if (!cause.empty()) lines.fail(cause);
    if (item.name.empty()) item.name = item.place.substr(item.place.rfind('/') + 1);
    cases.push_back(std::move(item));
  }
  if (!lines.status().ok()) return lines.status();
  return cases;
}

Result<std::vector<Case>> read_cases(const char* path) {
  const Result<std::string> text = read_text(path);
  if (!text.ok()) return text.status();
  return parse_cases(*text, path);
}

}  // namespace riffle::detail
