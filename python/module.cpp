// riffle._core. call.h has the way of a call, and riffle/_core.pyi has each function's signature.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays/numpy.h"
#include "arrays/torch.h"
#include "call.h"
#include "commands.h"
#include "stand_in.h"

namespace riffle::python {
namespace {

nb::object finish(Call& call, const Array& x, const nb::tuple& steps, nb::handle out, Format format) {
  if (out.is_none()) return call.run(steps, format);
  Steps read = call.read(steps);
  return call.run(read, call.open("out", out, &read.like(x)));
}

nb::object run(const char* function, nb::handle x, const nb::tuple& steps, nb::handle out, int format) {
  Array input = open(function, "x", x);
  Call call(function, input);
  return finish(call, input, steps, out, Format{format});
}

nb::object run_chain(nb::handle x, const nb::tuple& shape, const nb::tuple& steps, nb::handle out) {
  Array input = open("Chain", "x", x);
  Call call("Chain", input);
  if (input.shape != dims_of(shape)) {
    refuse("Chain",
           "x has shape " + repr_of(tuple_of(input.shape)) + "; expected the chain's, " + repr_of(shape));
  }
  return finish(call, input, steps, out, Format::row_major);
}

nb::object contiguous(nb::handle x, int format) {
  Array input = open("contiguous", "x", x);
  Call call("contiguous", input);
  if (is_contiguous(Format{format}, input)) return nb::borrow(x);
  return finish(call, input, nb::tuple(), nb::none(), Format{format});
}

nb::tuple prelu_backward(nb::handle x, const nb::tuple& step, nb::handle dy) {
  Array input = open("prelu_backward", "x", x);
  Call call("prelu_backward", input);
  Steps steps = call.read(nb::make_tuple(step));
  return call.run_backward(steps, call.open("dy", dy, &input), {true, true}, Format::row_major);
}

nb::tuple shape_after(nb::handle x, const nb::tuple& steps) {
  Array input = open("Chain", "x", x);
  Call call("Chain", input);
  return tuple_of(output_shape(input, call.read(steps, Reading::outlines)));
}

std::string describe(nb::handle x, const nb::tuple& steps) {
  Array input = open("Chain", "x", x);
  Call call("Chain", input);
  Steps read = call.read(steps);
  return call.describe(read);
}

void define_calls(nb::module_& m) {
  const auto any = nb::arg().none();  // so that None gets Riffle's error
  m.def("run", run, nb::arg(), any, nb::arg(), any, nb::arg() = 0);
  m.def("run_chain", run_chain, any, nb::arg(), nb::arg(), any);
  m.def("contiguous", contiguous, any, nb::arg());
  m.def("prelu_backward", prelu_backward, any, nb::arg(), any);
  m.def("shape_after", shape_after, any, nb::arg());
  m.def("describe", describe);

  const auto function = [](StandIn& self, nb::handle x, const nb::tuple& steps, int format) {
    return self.function(x, steps, Format{format});
  };
  nb::class_<StandIn>(m, "StandIn")
      .def(nb::init<TorchLibrary&, nb::object>())
      .def("function", function, any, nb::arg(), nb::arg())
      .def("module", &StandIn::module, any, nb::arg(), nb::arg())
      .def("interleave", &StandIn::interleave, any, any)
      .def("gradients", &StandIn::gradients, any, nb::arg(), any, nb::arg(), nb::arg())
      .def("check", &StandIn::check);
}

void define_tuning(nb::module_& m) {
  m.def("load_tuning", [](const std::filesystem::path& path) {
    require(load_tuning(path.c_str()));
    ++tuning_generation;
  });
  m.def("clear_tuning", [] {
    clear_tuning();
    ++tuning_generation;
  });
  m.def("run_harness", [](const std::vector<std::filesystem::path>& words) {
    return bench::run_command_line({words.begin(), words.end()});
  });
}

void define(nb::module_& m) {
  nb::set_leak_warnings(false);  // the libraries are kept for ever, as daemon threads may still use them
  nb::class_<Library>(m, "Library").def(nb::init<nb::object>());
  nb::class_<NumPyLibrary, Library>(m, "NumPyLibrary").def(nb::init<nb::object>());
  nb::class_<TorchLibrary, Library>(m, "TorchLibrary").def(nb::init<nb::object>());
  m.def("set_library_finder", set_library_finder);
  define_calls(m);
  define_tuning(m);
  m.attr("ROW_MAJOR") = static_cast<int>(Format::row_major);
  m.attr("CHANNELS_LAST") = static_cast<int>(Format::channels_last);
  m.attr("LIKE_INPUT") = static_cast<int>(Format::like_input);
  m.attr("KEPT") = static_cast<int>(Format::kept);
  m.def("set_num_threads", set_num_threads, nb::arg().none());
  m.def("get_num_threads", get_num_threads);
  m.def("has_backend", [](int backend) { return check_backend(Backend{backend}).ok(); });
  m.def("version", version);
}

}  // namespace
}  // namespace riffle::python

NB_MODULE(_core, m) { riffle::python::define(m); }  // NOLINT
