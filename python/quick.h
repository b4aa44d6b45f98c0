// The usual call with no Python in between. A layer that takes ten microseconds would otherwise spend as long
// again on the way here.
//
// These take plain NumPy arrays and plain PyTorch tensors. For anything else, a mistake included, they give
// None or false and have written nothing: the package's Python then takes the call.
#pragma once

#include <nanobind/nanobind.h>

#include "operators/problem.h"

namespace riffle::python {

template <class Call>
auto without_gil(Call call) {
  const nanobind::gil_scoped_release released;
  return call();
}

// Runs one step, and gives the result. `below_autograd` is for the kernel of a PyTorch operator, whose
// tensors may require gradients, and whose `out` is new.
nanobind::object run_quickly(nanobind::handle x, const detail::Step& step, nanobind::handle slope,
                             nanobind::handle out, int threads, bool below_autograd);

// The kernel of PyTorch's operator for PReLU's gradients. Either of them may be None.
bool run_backward_quickly(nanobind::handle x, const detail::Step& step, nanobind::handle slope,
                          nanobind::handle dy, nanobind::handle dx, nanobind::handle dslope, int threads);

// Each enables those for its library, once the program has imported it.
void meet_numpy(nanobind::handle numpy);
void meet_torch(nanobind::handle torch);

}  // namespace riffle::python
