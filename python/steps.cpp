#include "steps.h"

#include <algorithm>
#include <iterator>

#include "arrays/library.h"

namespace riffle::python {
namespace {

using detail::Operator;

template <class Value>
struct Word {
  std::string_view text;
  Value value;
};
constexpr Word<Layout> kLayouts[] = {{"nchw", Layout::nchw}, {"nhwc", Layout::nhwc}};
constexpr Word<Order> kOrders[] = {{"crd", Order::crd}, {"dcr", Order::dcr}};
constexpr Word<Mode> kModes[] = {{"channel", Mode::channel},
                                 {"scalar", Mode::scalar},
                                 {"all", Mode::scalar},
                                 {"element", Mode::element},
                                 {"broadcast", Mode::broadcast}};

std::string_view view_of(nb::handle text) {
  Py_ssize_t size = 0;
  const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
  if (bytes == nullptr) throw nb::python_error();
  return {bytes, static_cast<size_t>(size)};
}

template <class Value, size_t kCount>
Value read_word(const char* function, const char* argument, nb::handle value,
                const Word<Value> (&words)[kCount]) {
  if (!PyUnicode_Check(value.ptr()))
    refuse_type(function, argument + (" is " + repr_of(value)) + "; expected a string");
  const std::string_view text = view_of(value);
  for (const Word<Value>& word : words) {
    if (text == word.text) return word.value;
  }
  static const Name lower("lower");
  const nb::object lowered = call_method(value, lower);
  for (const Word<Value>& word : words) {
    if (view_of(lowered) == word.text) return word.value;
  }
  std::string known;
  for (const Word<Value>& word : words) known.append(known.empty() ? "" : ", ").append(word.text);
  refuse(function, argument + (" is " + repr_of(value)) + "; expected one of " + known);
}

Dims read_integers(const char* function, const char* argument, nb::handle values) {
  const auto items = nb::steal<nb::tuple>(PySequence_Tuple(values.ptr()));
  if (!items.is_valid()) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
    refuse_type(function, argument + (" is " + repr_of(values)) + "; expected a sequence of integers");
  }
  Dims list;
  for (const nb::handle item : items) list.push_back(read_integer(function, argument, item));
  return list;
}

// The step's name for i = 0, and then its arguments.
nb::handle item_of(nb::handle step, Py_ssize_t i) {
  PyObject* item = PyTuple_GetItem(step.ptr(), i);
  if (item == nullptr) throw nb::python_error();
  return item;
}

// The planner reads an empty perm as no perm, which reverses the axes. In Python only None does that.
void refuse_empty_perm(const Array& x, const std::vector<detail::Step>& steps) {
  const TensorDesc input(x.element.dtype, x.shape);
  const Result<TensorDesc> output = detail::output_of({&input, steps.data(), steps.size()});
  require(output.status());
  if (output->shape.empty()) return;
  refuse("transpose",
         "perm [] has 0 axes; expected the input's rank, " + std::to_string(output->shape.size()));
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

// If x is of no type that PReLU takes, the planner will say so before it looks at the slope.
Array scalar_like(const Array& x, nb::handle number) {
  const DType type = x.element.dtype;
  return type == f16 || type == bf16 || type == f32 || type == f64 ? x.library->scalar(x, number) : x;
}

void add_step(nb::handle given, const Array& x, const OpenSlope& open_slope, Steps& steps) {
  detail::Step& step = steps.list.emplace_back(operator_of(given));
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
      if (step.list.empty()) refuse_empty_perm(x, steps.list);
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
    case Operator::prelu:
    case Operator::prelu_backward: {
      step.mode = read_word(name, "mode", item_of(given, 2), kModes);
      step.layout = read_word(name, "layout", item_of(given, 3), kLayouts);
      if (is_plain_number(first)) step.mode = Mode::scalar;
      const Array& slope =
          steps.slopes.emplace_back(is_plain_number(first) ? scalar_like(x, first) : open_slope(first));
      step.slope = {slope.element.dtype, slope.shape};
    }
  }
}

}  // namespace

Steps read_steps(const nb::tuple& steps, const Array& x, const OpenSlope& open_slope) {
  Steps read;
  read.list.reserve(steps.size());
  for (const nb::handle step : steps) add_step(step, x, open_slope, read);
  return read;
}

Operator operator_of(nb::handle step) {
  const std::string_view name = view_of(item_of(step, 0));
  const auto* found = std::find(std::begin(detail::kOperatorNames), std::end(detail::kOperatorNames), name);
  if (found == std::end(detail::kOperatorNames)) refuse("Chain", "the step " + repr_of(step) + " is unknown");
  return static_cast<Operator>(found - std::begin(detail::kOperatorNames));
}

nb::handle slope_of(nb::handle step) {
  const Operator op = operator_of(step);
  return op == Operator::prelu || op == Operator::prelu_backward ? item_of(step, 1) : nb::handle();
}

bool is_plain_number(nb::handle value) {
  return PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr());
}

int64_t read_integer(const char* function, const char* argument, nb::handle value) {
  const nb::object index = nb::steal(PyNumber_Index(value.ptr()));
  if (!index.is_valid()) {
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw nb::python_error();
    PyErr_Clear();
    refuse_type(function, argument + (" has the value " + repr_of(value)) + "; expected an integer");
  }
  int overflows = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(index.ptr(), &overflows);
  if (overflows != 0)
    refuse(function, argument + (" has the value " + repr_of(index)) + ", which overflows 64 bits");
  return number;
}

}  // namespace riffle::python
