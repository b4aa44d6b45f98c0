// Where riffle.torch decides between Riffle's kernels and PyTorch's own operators. It is in C++ because the
// decision is made on every call, and must cost a small layer next to nothing.
#pragma once

#include "arrays/torch.h"
#include "call.h"
#include "recent_routes.h"

namespace riffle::python {

// PyTorch does the work if a tensor is not plain memory, if a mode, transform or tracer wants to see the
// operators, or if Riffle would be slower. All but `function` then give None, and have done nothing.
class StandIn {
 public:
  // `helpers` is the module riffle.torch._eager.
  StandIn(TorchLibrary& torch, const nb::object& helpers);

  // For the functions. A wrong argument raises Riffle's error.
  nb::object function(nb::handle x, const nb::tuple& steps, Format format);
  // For the modules, whose steps are a shuffle, a PReLU or both. The result has the strides that torch.nn's
  // would, and PyTorch gets whatever it would refuse. With `in_place`, a lone PReLU may overwrite x.
  nb::object module(nb::handle x, const nb::tuple& steps, bool in_place);
  // The channels of a and b in turn, row-major.
  nb::object interleave(nb::handle a, nb::handle b);
  // PReLU's gradients as (dx, dslope), unless they need gradients themselves.
  nb::object gradients(nb::handle x, const nb::tuple& step, nb::handle dy, bool wants_dx, bool wants_dslope);

  // Raises Riffle's error if the steps do not fit the shapes and types, of tensors of any kind.
  void check(nb::handle x, const nb::tuple& steps);

 private:
  // What must happen in Python around the kernel.
  struct Needs {
    bool autocast, autograd;
  };
  enum class Role { function, module, module_in_place };

  nb::object offer(nb::handle x, const nb::tuple& steps, Role role, Format asked,
                   bool after_autocast = false);
  std::optional<Needs> needs_of(std::initializer_list<nb::handle> tensors, const nb::tuple& steps,
                                bool after_autocast);
  bool has_function_mode() const;
  bool is_watched() const;
  bool view(nb::handle tensor, Array& array);
  bool view_like(nb::handle tensor, const Array& x, Array& array);
  std::optional<Steps> view_steps(const nb::tuple& steps, const Array& x);
  std::optional<Format> format_of_module(const Array& x, const Steps& steps);
  bool keeps_channels_last(const Array& x, detail::Operator op);

  TorchLibrary& torch_;
  nb::object helpers_;
  nb::object has_function_mode_, is_autocast_enabled_;
  nb::tuple watchers_;
  bool has_names_;
  RecentRoutes of_functions_, of_modules_;                                         // that Riffle took
  std::optional<bool> keeps_channels_last_[2][std::size(detail::kOperatorNames)];  // on the CPU, and on CUDA
};

}  // namespace riffle::python
