#include "quick.h"

#include <optional>

#include "planning/planner.h"
#include "view.h"

namespace riffle::python {
namespace {

namespace nb = nanobind;

// Never released: they are needed until the interpreter ends.
nb::handle numpy_array, numpy_empty, torch_tensor, torch_to_dlpack, torch_increment_version;

nb::handle interned(const char* text) { return PyUnicode_InternFromString(text); }

std::optional<View> view_of(nb::handle array) {
  static const nb::handle array_struct = interned("__array_struct__");
  static const nb::handle requires_grad = interned("requires_grad");
  static const nb::handle is_cpu = interned("is_cpu");
  static const nb::handle is_conj = interned("is_conj");
  static const nb::handle is_neg = interned("is_neg");
  if (array.type().is(numpy_array)) {
    const auto capsule = nb::borrow<nb::capsule>(array.attr(array_struct));
    const std::optional<DType> dtype = View::numpy_number(capsule);
    return dtype ? std::optional(View::from_numpy(capsule, *dtype)) : std::nullopt;
  }
  const auto holds = [](nb::handle value) { return value.is(Py_True); };
  if (!holds(array.attr(is_cpu)) || holds(array.attr(requires_grad)) || holds(array.attr(is_conj)()) ||
      holds(array.attr(is_neg)()))
    return {};
  View view = View::from_dlpack(nb::borrow<nb::capsule>(torch_to_dlpack(array)));
  return view.desc.dtype == f8 ? std::nullopt : std::optional(std::move(view));  // its kinds look alike here
}

nb::object make_output(nb::handle x, const TensorDesc& desc) {
  nb::list shape;
  for (const int64_t extent : desc.shape) shape.append(extent);
  return x.type().is(numpy_array) ? numpy_empty(shape, x.attr("dtype")) : x.attr("new_empty")(shape);
}

}  // namespace

nb::object run_quickly(nb::handle x, const detail::Step& step, nb::handle slope, nb::handle out,
                       int threads) try {
  const nb::handle type = x.type();
  const auto is_alike = [&](nb::handle other) { return other.is_none() || other.type().is(type); };
  if (!(type.is(numpy_array) || type.is(torch_tensor)) || !is_alike(slope) || !is_alike(out))
    return nb::none();
  const std::optional<View> source = view_of(x);
  const std::optional<View> slopes = slope.is_none() ? std::nullopt : view_of(slope);
  if (!source || slopes.has_value() != (step.op == detail::Operator::prelu)) return nb::none();

  detail::Step whole = step;
  if (slopes) whole.slope = slopes->desc;
  detail::Problem problem{&source->desc, &whole, 1};
  nb::object result = nb::borrow(out);
  if (out.is_none()) {
    const Result<TensorDesc> desc = detail::output_of(problem);
    if (!desc.ok()) return nb::none();
    result = make_output(x, *desc);
  }
  const std::optional<View> target = view_of(result);
  if (!target || !target->writable) return nb::none();
  problem.output = &target->desc;
  bool done = false;
  {
    const nb::gil_scoped_release released;
    done = detail::run_once(problem, {{source->data, target->data, slopes ? slopes->data : nullptr}},
                            Cpu{threads})
               .ok();
  }
  if (done && !out.is_none() && type.is(torch_tensor)) torch_increment_version(out);
  return done ? result : nb::none();
} catch (const nb::builtin_exception&) {
  return nb::none();
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  return nb::none();
}

void meet_numpy(nb::handle numpy) {
  numpy_empty = nb::object(numpy.attr("empty")).release();
  numpy_array = nb::object(numpy.attr("ndarray")).release();
}

void meet_torch(nb::handle torch) {
  torch_to_dlpack = nb::object(torch.attr("utils").attr("dlpack").attr("to_dlpack")).release();
  torch_increment_version =
      nb::object(torch.attr("autograd").attr("graph").attr("increment_version")).release();
  torch_tensor = nb::object(torch.attr("Tensor")).release();
}

}  // namespace riffle::python
