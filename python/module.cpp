// riffle._core: the planner, on views of arrays. The package's Python does the rest.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <stdexcept>

#include "api/steps.h"
#include "cpu/processor.h"
#include "planning/planner.h"
#include "quick.h"
#include "view.h"

namespace riffle::python {
namespace {

namespace nb = nanobind;
using namespace detail;
using namespace nb::literals;
using Steps = std::vector<Step>;

void require(const Status& status) {
  if (status.ok()) return;
  if (status.code() == Code::invalid_argument || status.code() == Code::unsupported)
    throw nb::value_error(status.message());
  PyErr_SetString(status.code() == Code::out_of_memory ? PyExc_MemoryError : PyExc_RuntimeError,
                  status.message());
  throw nb::python_error();
}

Device device_of(const View& x, uintptr_t stream, int threads) {
  if (x.gpu < 0) return Cpu{threads};
  return Cuda{reinterpret_cast<CUstream_st*>(stream)};  // NOLINT(performance-no-int-to-ptr)
}

const TensorDesc* desc_of(const View* view) { return view == nullptr ? nullptr : &view->desc; }
void* data_of(const View* view) { return view == nullptr ? nullptr : view->data; }

std::vector<int64_t> output_shape(const View& x, const Steps& steps) {
  const Result<TensorDesc> output = output_of({&x.desc, steps.data(), steps.size()});
  require(output.status());
  return {output->shape.begin(), output->shape.end()};
}

std::string describe(const View& x, const Steps& steps, uintptr_t stream) {
  const auto plan = without_gil([&] {
    return make_plan({&x.desc, steps.data(), steps.size()}, device_of(x, stream, 0));
  });
  require(plan.status());
  return (*plan)->description;
}

void run(const View& x, const Steps& steps, const View* slope, const View& out, uintptr_t stream,
         int threads) {
  const Problem problem{&x.desc, steps.data(), steps.size(), &out.desc};
  require(without_gil([&] {
    return run_once(problem, {{x.data, out.data, data_of(slope)}, {}, true}, device_of(x, stream, threads));
  }));
}

void run_backward(const View& x, const Step& step, const View& slope, const View& dy, const View* dx,
                  const View* dslope, const nb::callable& allocate, uintptr_t stream, int threads) {
  const Device device = device_of(x, stream, threads);
  const auto plan = without_gil([&] {
    return make_plan({&x.desc, &step, 1, desc_of(dx), &dy.desc, desc_of(dslope)}, device);
  });
  require(plan.status());
  const size_t bytes = (*plan)->outline.workspace_size;
  const View workspace = bytes == 0 ? View{} : nb::cast<View>(allocate(bytes));
  require(without_gil([&] {
    return (*plan)->run(
        {{x.data, data_of(dx), slope.data, dy.data, data_of(dslope)}, {workspace.data, bytes}, true}, device);
  }));
}

void define_steps(nb::module_& m) {
  nb::class_<Step>(m, "Step");  // NOLINT(bugprone-unused-raii)
  m.def("reshape",
        [](const std::vector<int64_t>& shape) { return make_step(Operator::reshape, Dims(shape)); });
  m.def("transpose",
        [](const std::vector<int64_t>& perm) { return make_step(Operator::transpose, Dims(perm)); });
  m.def("channel_shuffle", [](bool inverse, int64_t groups, int layout) {
    return make_step(inverse ? Operator::channel_unshuffle : Operator::channel_shuffle,
                     ChannelShuffle{groups, Layout{layout}});
  });
  m.def("pixel_shuffle", [](bool inverse, int64_t factor, int layout, int order) {
    return make_step(inverse ? Operator::pixel_unshuffle : Operator::pixel_shuffle,
                     PixelShuffle{factor, Layout{layout}, Order{order}});
  });
  m.def(
      "prelu",
      [](bool backward, const View* slope, int mode, int layout) {
        return make_step(backward ? Operator::prelu_backward : Operator::prelu,
                         slope == nullptr ? TensorDesc{} : slope->desc, Prelu{Mode{mode}, Layout{layout}});
      },
      "backward"_a, "slope"_a.none(), "mode"_a, "layout"_a);
}

void define(nb::module_& m) {
  nb::class_<View>(m, "View")
      .def_ro("gpu", &View::gpu)
      .def_ro("writable", &View::writable)
      .def_prop_ro("shape", [](const View& view) {
        return std::vector<int64_t>(view.desc.shape.begin(), view.desc.shape.end());
      });
  m.def("from_dlpack", View::from_dlpack);
  m.def("from_numpy", View::from_numpy);
  define_steps(m);
  m.def("output_shape", output_shape);
  m.def("describe", describe);
  m.def("run", run, "x"_a, "steps"_a, "slope"_a.none(), "out"_a, "stream"_a, "threads"_a);
  m.def("run_quickly", run_quickly, "x"_a.none(), "step"_a, "slope"_a.none(), "out"_a.none(), "threads"_a,
        "below_autograd"_a = false);
  m.def("run_backward_quickly", run_backward_quickly, "x"_a, "step"_a, "slope"_a, "dy"_a, "dx"_a.none(),
        "dslope"_a.none(), "threads"_a);
  m.def("meet_numpy", meet_numpy);
  m.def("meet_torch", meet_torch);
  m.def("run_backward", run_backward, "x"_a, "step"_a, "slope"_a, "dy"_a, "dx"_a.none(), "dslope"_a.none(),
        "allocate"_a, "stream"_a, "threads"_a);
  m.def("dtype_name", [](int dtype) { return name_of(static_cast<DType>(dtype)); });
  m.def("has_backend", [](int backend) { return check_backend(Backend{backend}).ok(); });
  m.def("usable_cores", cpu::usable_cores);
  m.def("version", version);
}

}  // namespace
}  // namespace riffle::python

NB_MODULE(_core, m) { riffle::python::define(m); }  // NOLINT
