#include <algorithm>
#include <array>
#include <iterator>

#include "operators/tensors.h"
#include "operators/type_names.h"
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

// Riffle's name for a type, or one such as "float32", "torch.float32" or "fp32".
DType read_type(Fields& fields, const char* key) {
  fields.require(key);
  const std::string given = normalize(fields.text(key).value_or(""));
  const std::string_view name = std::string_view(given).substr(given.rfind('.') + 1);
  for (const auto& [long_name, type] : kLongTypeNames) {
    if (name == long_name) return type;
  }
  std::vector<const char*> names;
  for (auto type = DType{}; size_of(type) != 0; type = static_cast<DType>(type + 1)) {
    names.push_back(name_of(type));
    if (name.substr(0, 2) == "fp" && "f" + std::string(name.substr(2)) == names.back()) return type;
  }
  return static_cast<DType>(fields.one_of(key, names.data(), names.size()).value_or(f32));
}

int64_t read_required(Fields& fields, const char* key) {
  fields.require(key);
  return fields.integer(key).value_or(0);
}

TensorDesc read_input(Fields& fields) {
  TensorDesc input;
  input.dtype = read_type(fields, "dtype");
  fields.require("shape");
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
  const int64_t axis = read_required(fields, "axis");
  const std::optional<int64_t> start = fields.integer("start");
  const std::optional<int64_t> stop = fields.integer("stop");
  return make_slice(axis, start, stop, fields.integer("step").value_or(1));
}

Step read_concat(Fields& fields, const TensorDesc& x) {
  Step step = make_counted(Operator::concat, read_required(fields, "axis"));
  const std::optional<Dims> extents = fields.list("extents");
  const int64_t count =
      fields.integer("count").value_or(extents ? static_cast<int64_t>(extents->size()) + 1 : 2);
  size_t axis = 0;
  if (count < 1 || count > static_cast<int64_t>(kMostInputs) ||
      (extents && extents->size() + 1 != static_cast<size_t>(count))) {
    fields.fail("expected a count of 1 to 8 inputs, and an extent for each but the first");
  } else if (x.shape.size() <= kMaxRank && find_axis(step.count, x.shape, axis).ok()) {
    for (int64_t i = 1; i < count; ++i) {
      const std::string number = std::to_string(i + 1);
      const Dims strides = fields.list("strides" + number).value_or(Dims{});
      const Storage storage = fields.one_of(("storage" + number).c_str(), kStorageWords, Storage::linear);
      TensorDesc& input = step.others.emplace_back(x.dtype, x.shape, strides, storage);
      if (extents) input.shape[axis] = (*extents)[i - 1];
    }
  }
  return step;
}

// Which of these words a list of them has.
template <size_t kCount>
std::array<bool, kCount> read_words(Fields& fields, const char* key,
                                    const std::array<const char*, kCount>& words) {
  std::array<bool, kCount> found{};
  const std::string list = normalize(fields.text(key).value_or(""));
  for (size_t first = 0, end = 0; first < list.size(); first = end + 1) {
    end = std::min(list.find(',', first), list.size());
    const std::string word = normalize(std::string_view(list).substr(first, end - first));
    const auto known = std::find(words.begin(), words.end(), word);
    if (known != words.end()) {
      found[known - words.begin()] = true;
      continue;
    }
    std::string cause = key + (" has " + quote(word)) + "; expected some of";
    for (const char* each : words) cause.append(" ").append(each);
    fields.fail(cause);
  }
  return found;
}

// A case has no numbers, so these stand for a factor's and an offset's.
Step read_conversion(Operator op, Fields& fields, const TensorDesc& x) {
  constexpr float kFactors[] = {1.7F, 0.3F, 58.4F, -0.6F};
  constexpr float kOffsets[] = {3, 17, -5, 104};
  const DType type = read_type(fields, "type");
  const std::optional<int64_t> given_axis = fields.integer("axis");
  size_t axis = 0;
  if (const Status status = given_axis ? find_axis(*given_axis, x.shape, axis) : Status(); !status.ok())
    fields.fail(status.message());
  const size_t size = given_axis && axis < std::min(x.shape.size(), kMaxRank) ? x.shape[axis] : 1;
  const auto arrays = read_words<2>(fields, "arrays", {parameter_name(op, 0), parameter_name(op, 1)});
  const auto values = [&](int i) {
    const bool is_factor = (i == 0) != (op == Operator::normalize);
    return arrays[i] || size > Values::kMostNumbers ? Values::array(size)
                                                    : Values(is_factor ? kFactors : kOffsets, size);
  };
  Cast arguments{values(0), values(1), given_axis.value_or(1)};
  if (op == Operator::quantize && (type == f8e4m3 || type == f8e5m2)) arguments.shift = {};
  if (op != Operator::cast) return make_conversion(op, type, arguments);

  const auto [scales, shifts, clamps] = read_words<3>(fields, "terms", {"scale", "shift", "clamp"});
  if (!scales) arguments.scale = {};
  if (!shifts) arguments.shift = {};
  if (clamps) {
    arguments.low = -1.5F;
    arguments.high = 100;
  }
  arguments.rounding = fields.one_of("rounding", kRoundingWords, Rounding::even);
  arguments.saturate = fields.integer("saturate").value_or(1) != 0;
  return make_conversion(op, type, arguments);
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
      step.count = read_required(fields, "groups");
      step.layout = fields.one_of("layout", kLayoutWords, Layout::nchw);
      break;
    case Operator::pixel_shuffle:
    case Operator::pixel_unshuffle:
      step.count = read_required(fields, "factor");
      step.layout = fields.one_of("layout", kLayoutWords, Layout::nchw);
      step.order = fields.one_of("order", kOrderWords, Order::crd);
      break;
    case Operator::prelu:
    case Operator::prelu_backward:
      read_prelu(fields, x, step);
      break;
    case Operator::flip:
      return make_flip(read_required(fields, "axis"));
    case Operator::slice:
      return read_slice(fields);
    case Operator::pad:
      step.count = read_required(fields, "axis");
      step.list = {fields.integer("before").value_or(0), fields.integer("after").value_or(0)};
      step.value = static_cast<double>(fields.integer("value").value_or(0));
      break;
    case Operator::concat:
      return read_concat(fields, x);
    case Operator::pack_channels:
      return make_counted(op, read_required(fields, "block"));
    case Operator::unpack_channels:
      return make_counted(op, read_required(fields, "channels"));
    case Operator::cast:
    case Operator::normalize:
    case Operator::quantize:
    case Operator::dequantize:
      return read_conversion(op, fields, x);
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
