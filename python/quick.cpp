#include "quick.h"

#include <optional>

#include "planning/planner.h"
#include "view.h"

namespace riffle::python {
namespace {

namespace nb = nanobind;
using detail::Problem;
using detail::Step;

// Never released: they are needed until the interpreter ends.
nb::handle numpy_array, numpy_empty;
nb::handle torch_tensor, torch_parameter, torch_uint8, torch_to_dlpack, torch_increment_version, torch_stream;

nb::handle interned(const char* text) { return PyUnicode_InternFromString(text); }
nb::handle kept(const nb::object& object) { return object.inc_ref(); }

// Views arrays of one library, on one device.
class Viewer {
 public:
  Viewer(nb::handle x, bool below_autograd)
      : numpy_(x.type().is(numpy_array)), below_autograd_(below_autograd) {}

  bool is_numpy() const { return numpy_; }

  // False if the array is not for this path. None leaves the view empty.
  bool open(nb::handle array, std::optional<View>& view) {
    if (array.is_none()) return true;
    view = numpy_ ? of_numpy(array) : of_torch(array);
    if (!view || gpu_.value_or(view->gpu) != view->gpu) return false;
    gpu_ = view->gpu;
    return view->gpu < 0 || torch_stream.is_valid();
  }

  Device device(int threads) const {
    if (gpu_.value_or(-1) < 0) return Cpu{threads};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return Cuda{reinterpret_cast<CUstream_st*>(nb::cast<uintptr_t>(torch_stream(gpu_.value_or(0))))};
  }

 private:
  static std::optional<View> of_numpy(nb::handle array) {
    static const nb::handle array_struct = interned("__array_struct__");
    if (!array.type().is(numpy_array)) return {};
    const auto capsule = nb::borrow<nb::capsule>(array.attr(array_struct));
    const std::optional<DType> dtype = View::numpy_number(capsule);
    return dtype ? std::optional(View::from_numpy(capsule, *dtype)) : std::nullopt;
  }

  std::optional<View> of_torch(nb::handle array) const {
    static const nb::handle requires_grad = interned("requires_grad");
    static const nb::handle is_conj = interned("is_conj");
    static const nb::handle is_neg = interned("is_neg");
    const auto holds = [](nb::handle value) { return value.is(Py_True); };
    if (!array.type().is(torch_tensor) && !array.type().is(torch_parameter)) return {};
    if ((!below_autograd_ && holds(array.attr(requires_grad))) || holds(array.attr(is_neg)())) return {};
    View view = View::from_dlpack(nb::borrow<nb::capsule>(torch_to_dlpack(array)));
    const DType dtype = view.desc.dtype;
    if (dtype == f8) return {};  // its kinds look alike here
    if ((dtype == c32 || dtype == c64 || dtype == c128) && holds(array.attr(is_conj)())) return {};
    return view;
  }

  bool numpy_, below_autograd_;
  std::optional<int> gpu_;
};

nb::object make_output(const Viewer& viewer, nb::handle x, const TensorDesc& desc) {
  nb::list shape;
  for (const int64_t extent : desc.shape) shape.append(extent);
  return viewer.is_numpy() ? numpy_empty(shape, x.attr("dtype")) : x.attr("new_empty")(shape);
}

const TensorDesc* desc_of(const std::optional<View>& view) { return view ? &view->desc : nullptr; }
void* data_of(const std::optional<View>& view) { return view ? view->data : nullptr; }

// Gives false for any error of Python's that is no interrupt.
template <class Call>
bool attempt(Call call) try {
  return call();
} catch (const nb::builtin_exception&) {
  return false;
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw;
  return false;
}

}  // namespace

nb::object run_quickly(nb::handle x, const Step& step, nb::handle slope, nb::handle out, int threads,
                       bool below_autograd) {
  nb::object result = nb::borrow(out);
  Viewer viewer(x, below_autograd);
  const bool done = attempt([&] {
    std::optional<View> source, slopes, target;  // NOLINT(readability-isolate-declaration)
    if (!viewer.open(x, source) || !viewer.open(slope, slopes)) return false;
    if (!source || slopes.has_value() != (step.op == detail::Operator::prelu)) return false;
    Step whole = step;
    if (slopes) whole.slope = slopes->desc;
    Problem problem{&source->desc, &whole, 1};
    if (out.is_none()) {
      const Result<TensorDesc> desc = detail::output_of(problem);
      if (!desc.ok()) return false;
      result = make_output(viewer, x, *desc);
    }
    if (!viewer.open(result, target) || !target || !target->writable) return false;
    problem.output = &target->desc;
    const Device device = viewer.device(threads);
    const detail::Arguments arguments{{source->data, target->data, data_of(slopes)}, {}, true};
    return without_gil([&] { return detail::run_once(problem, arguments, device).ok(); });
  });
  if (done && !out.is_none() && !viewer.is_numpy() && !below_autograd) torch_increment_version(out);
  return done ? result : nb::none();
}

bool run_backward_quickly(nb::handle x, const Step& step, nb::handle slope, nb::handle dy, nb::handle dx,
                          nb::handle dslope, int threads) {
  using namespace detail;
  return attempt([&] {
    Viewer viewer(x, true);
    const nb::handle arrays[kOperands] = {x, dx, slope, dy, dslope};
    std::optional<View> views[kOperands];
    Arguments arguments{{}, {}, true};
    for (int operand = 0; operand < kOperands; ++operand) {
      if (!viewer.open(arrays[operand], views[operand])) return false;
      arguments.memory[operand] = data_of(views[operand]);
    }
    const TensorDesc* slopes = desc_of(views[kSlope]);
    if (viewer.is_numpy() || !views[kIn] || slopes == nullptr || !views[kGrad]) return false;
    Step whole = step;
    whole.slope = *slopes;
    const Device device = viewer.device(threads);
    const auto plan = without_gil([&] {
      return make_plan({desc_of(views[kIn]), &whole, 1, desc_of(views[kOut]), desc_of(views[kGrad]),
                        desc_of(views[kSums])},
                       device);
    });
    if (!plan.ok()) return false;
    std::optional<View> workspace;
    const size_t bytes = (*plan)->outline.workspace_size;
    if (bytes != 0 && !viewer.open(x.attr("new_empty")(bytes, nb::arg("dtype") = torch_uint8), workspace))
      return false;
    arguments.workspace = {data_of(workspace), bytes};
    return without_gil([&] { return (*plan)->run(arguments, device).ok(); });
  });
}

void meet_numpy(nb::handle numpy) {
  numpy_empty = kept(numpy.attr("empty"));
  numpy_array = kept(numpy.attr("ndarray"));
}

void meet_torch(nb::handle torch) {
  torch_to_dlpack = kept(torch.attr("utils").attr("dlpack").attr("to_dlpack"));
  torch_increment_version = kept(torch.attr("autograd").attr("graph").attr("increment_version"));
  torch_uint8 = kept(torch.attr("uint8"));
  // It is private, and absent from builds without CUDA. The package's Python then asks the public way.
  const nb::object stream = nb::getattr(torch.attr("_C"), "_cuda_getCurrentRawStream", nb::none());
  if (!stream.is_none()) torch_stream = kept(stream);
  torch_parameter = kept(torch.attr("nn").attr("Parameter"));
  torch_tensor = kept(torch.attr("Tensor"));
}

}  // namespace riffle::python
