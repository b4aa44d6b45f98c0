#include "steps.h"

#include <algorithm>
#include <iterator>

#include "arguments.h"
#include "arrays/library.h"
#include "format.h"
#include "operators/tensors.h"

namespace riffle::python {
namespace {

using detail::Operator;

constexpr Word<Layout> kLayouts[] = {{"nchw", Layout::nchw}, {"nhwc", Layout::nhwc}};
constexpr Word<Order> kOrders[] = {{"crd", Order::crd}, {"dcr", Order::dcr}};
constexpr Word<Mode> kModes[] = {{"channel", Mode::channel},
                                 {"scalar", Mode::scalar},
                                 {"all", Mode::scalar},
                                 {"element", Mode::element},
                                 {"broadcast", Mode::broadcast}};
constexpr Word<Rounding> kRoundings[] = {
    {"even", Rounding::even}, {"half_up", Rounding::half_up}, {"truncate", Rounding::truncate}};

// The step's name for i = 0, and then its arguments.
nb::handle item_of(nb::handle step, Py_ssize_t i) {
  PyObject* item = PyTuple_GetItem(step.ptr(), i);
  if (item == nullptr) throw nb::python_error();
  return item;
}

// The planner reads an empty perm as no perm, which reverses the axes. In Python only None does that.
void refuse_empty_perm(const Array& x, const Steps& steps) {
  const size_t rank = output_shape(x, steps).size();
  if (rank != 0)
    refuse("transpose", "perm [] has 0 axes; expected the input's rank, " + std::to_string(rank));
}

detail::Step read_slice(nb::handle given) {
  const auto read = [&](const char* argument, Py_ssize_t i) {
    const nb::handle value = item_of(given, i);
    return value.is_none() ? std::nullopt : std::optional(read_integer("slice", argument, value));
  };
  const int64_t axis = read_integer("slice", "axis", item_of(given, 1));
  const std::optional<int64_t> start = read("start", 2);
  const std::optional<int64_t> stop = read("stop", 3);
  return detail::make_slice(axis, start, stop, read("step", 4).value_or(1));
}

bool is_array(nb::handle parameter) {
  return !parameter.is_none() && !is_plain_number(parameter) && !PyTuple_CheckExact(parameter.ptr());
}

class StepReader {
 public:
  StepReader(const Array& x, const Open& open, Reading reading, Steps& steps)
      : x_(x), open_(open), outlines_(reading == Reading::outlines), steps_(steps) {}

  void add(nb::handle given);

 private:
  const Array& current() const { return steps_.like(x_); }

  // If the type is none that PReLU takes, the planner will say so before it looks at the slope.
  Array scalar_slope(nb::handle number) const {
    const Array& like = current();
    const DType type = like.element.dtype;
    if (!outlines_ && (type == f16 || type == bf16 || type == f32 || type == f64))
      return like.library->scalar(like, number);
    Array outline = like;
    outline.shape = outline.strides = {};
    return outline;
  }

  detail::Step read_pad(nb::handle given) const {
    const auto integer = [&](const char* argument, Py_ssize_t i) {
      return read_integer("pad", argument, item_of(given, i));
    };
    const int64_t axis = integer("axis", 1);
    const int64_t before = integer("before", 2);
    const int64_t after = integer("after", 3);
    const nb::handle number = item_of(given, 4);
    const double value = read_number("pad", "value", number);
    const Element& element = current().element;
    if (value != 0 && !element.holds_numbers())
      refuse("pad", "value is " + repr_of(number) + "; the type " + *element.name + " is only padded with 0");
    if (PyIndex_Check(number.ptr()) != 0 &&
        !nb::float_(value).equal(result_of([&] { return PyNumber_Index(number.ptr()); })))
      refuse("pad", "value is " + repr_of(number) + "; expected one that a float64 holds exactly");
    return detail::make_pad(axis, before, after, value);
  }

  Values read_values(const char* function, const char* argument, nb::handle given) {
    if (given.is_none()) return {};
    if (is_plain_number(given)) return static_cast<float>(read_number(function, argument, given));
    if (PyTuple_CheckExact(given.ptr())) {
      std::vector<float> numbers;
      for (const nb::handle item : given)
        numbers.push_back(static_cast<float>(read_number(function, argument, item)));
      if (numbers.size() <= Values::kMostNumbers) return {numbers.data(), numbers.size()};
      if (!outlines_) steps_.arrays.push_back(x_.library->floats(x_, given));
      return Values::array(numbers.size());
    }
    Array array = open_(argument, given, nullptr);
    const int64_t size = detail::element_count(array.shape);
    if (size > 1 && std::find(array.shape.begin(), array.shape.end(), size) == array.shape.end())
      refuse(function, argument + (" has shape " + repr_of(tuple_of(array.shape))) +
                           "; expected values along one axis");
    if (array.library == nullptr) return Values::array(size);
    if (array.element.name->find("int") == std::string::npos &&
        array.element.name->find("float") == std::string::npos)
      refuse_type(function, argument + (" has type " + *array.element.name) + "; expected real numbers");
    if (outlines_) return Values::array(size);
    const bool is_ready = array.element.dtype == f32 && is_contiguous(Format::row_major, array);
    steps_.arrays.push_back(is_ready ? std::move(array) : array.library->floats(array, given));
    return Values::array(size);
  }

  void read_cast_options(nb::handle given, Cast& options) const {
    if (const nb::handle clamp = item_of(given, 5); !clamp.is_none()) {
      if (!PyTuple_CheckExact(clamp.ptr()) || nb::len(clamp) != 2)
        refuse_type("cast", "clamp is " + repr_of(clamp) + "; expected a pair of numbers");
      options.low = static_cast<float>(read_number("cast", "clamp", item_of(clamp, 0)));
      options.high = static_cast<float>(read_number("cast", "clamp", item_of(clamp, 1)));
    }
    options.rounding = read_word("cast", "rounding", item_of(given, 6), kRoundings);
    options.saturate = is_true(item_of(given, 7));
  }

  detail::Step read_conversion(Operator op, nb::handle given) {
    const char* name = detail::name_of(op);
    if (!current().element.holds_numbers())
      refuse_type(name, "the input has type " + *current().element.name + ", which Riffle only moves");
    const std::optional<Element> element = Element::of_numbers(view_of(item_of(given, 1)));
    if (!element)
      refuse(name, "dtype is " + repr_of(item_of(given, 1)) +
                       "; expected u8, i8, u16, i16, f8e4m3, f8e5m2, f16, bf16 or f32");
    Cast options;
    options.scale = read_values(name, detail::parameter_name(op, 0), item_of(given, 2));
    options.shift = read_values(name, detail::parameter_name(op, 1), item_of(given, 3));
    options.axis = read_integer(name, "axis", item_of(given, 4));
    if (op == Operator::cast) read_cast_options(given, options);
    steps_.converted = std::make_unique<Array>(outlines_ ? x_ : x_.library->sample(x_, *element));
    steps_.converted->element = *element;
    return detail::make_conversion(op, element->dtype, options);
  }

  const Array& x_;
  const Open& open_;
  bool outlines_;
  Steps& steps_;
};

void StepReader::add(nb::handle given) {
  detail::Step& step = steps_.list.emplace_back(operator_of(given));
  const char* name = detail::name_of(step.op);
  const nb::handle first = item_of(given, 1);
  switch (step.op) {
    case Operator::reshape:
      step.list = PyIndex_Check(first.ptr()) != 0 && PySequence_Check(first.ptr()) == 0
                      ? Dims{read_integer(name, "shape", first)}
                      : read_integers(name, "shape", first);
      return;
    case Operator::transpose:
      if (first.is_none()) return;
      step.list = read_integers(name, "perm", first);
      if (step.list.empty()) refuse_empty_perm(x_, steps_);
      return;
    case Operator::channel_shuffle:
    case Operator::channel_unshuffle:
      step.count = read_integer(name, "groups", first);
      step.layout = read_word(name, "layout", item_of(given, 2), kLayouts);
      return;
    case Operator::pixel_shuffle:
    case Operator::pixel_unshuffle:
      step.count = read_integer(name, "factor", first);
      step.layout = read_word(name, "layout", item_of(given, 2), kLayouts);
      step.order = read_word(name, "order", item_of(given, 3), kOrders);
      return;
    case Operator::flip:
      step = detail::make_flip(read_integer(name, "axis", first));
      return;
    case Operator::slice:
      step = read_slice(given);
      return;
    case Operator::pad:
      step = read_pad(given);
      return;
    case Operator::concat:
      step.count = read_integer(name, "axis", first);
      for (const nb::handle other : item_of(given, 2)) {
        const std::string argument = "input " + std::to_string(step.others.size() + 2);
        const Array& array = steps_.arrays.emplace_back(open_(argument.c_str(), other, &x_));
        step.others.emplace_back(array.element.dtype, array.shape);
      }
      return;
    case Operator::pack_channels:
    case Operator::unpack_channels:
      step.count = read_integer(name, step.op == Operator::pack_channels ? "block" : "channels", first);
      return;
    case Operator::cast:
    case Operator::normalize:
    case Operator::quantize:
    case Operator::dequantize:
      step = read_conversion(step.op, given);
      return;
    case Operator::prelu:
    case Operator::prelu_backward: {
      step.mode = read_word(name, "mode", item_of(given, 2), kModes);
      step.layout = read_word(name, "layout", item_of(given, 3), kLayouts);
      if (is_plain_number(first)) step.mode = Mode::scalar;
      const Array& slope = steps_.arrays.emplace_back(
          is_plain_number(first) ? scalar_slope(first) : open_("slope", first, &current()));
      step.slope = {slope.element.dtype, slope.shape};
    }
  }
}

}  // namespace

Steps read_steps(const nb::tuple& steps, const Array& x, const Open& open, Reading reading) {
  Steps read;
  read.list.reserve(steps.size());
  StepReader reader(x, open, reading, read);
  for (const nb::handle step : steps) reader.add(step);
  return read;
}

Dims output_shape(const Array& x, const Steps& steps) {
  const TensorDesc input(x.element.dtype, x.shape);
  const Result<TensorDesc> output = detail::output_of({&input, steps.list.data(), steps.list.size()});
  require(output.status());
  return output->shape;
}

Operator operator_of(nb::handle step) {
  const std::string_view name = view_of(item_of(step, 0));
  const auto* found = std::find(std::begin(detail::kOperatorNames), std::end(detail::kOperatorNames), name);
  if (found == std::end(detail::kOperatorNames)) refuse("Chain", "the step " + repr_of(step) + " is unknown");
  return static_cast<Operator>(found - std::begin(detail::kOperatorNames));
}

nb::handle slope_of(nb::handle step) { return item_of(step, 1); }

std::vector<nb::handle> arrays_of(nb::handle step) {
  std::vector<nb::handle> arrays;
  if (operator_of(step) == Operator::concat) {
    for (const nb::handle other : item_of(step, 2)) arrays.push_back(other);
    return arrays;
  }
  for (const Py_ssize_t i : {2, 3}) {
    if (is_array(item_of(step, i))) arrays.push_back(item_of(step, i));
  }
  return arrays;
}

}  // namespace riffle::python
