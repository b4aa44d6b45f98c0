// The usual call with no Python in between. A layer that takes ten microseconds would otherwise spend as long
// again on the way here.
#pragma once

#include <nanobind/nanobind.h>

#include "operators/problem.h"

namespace riffle::python {

// Runs one step on plain NumPy arrays, or plain PyTorch tensors on the CPU, and gives the result. For
// anything else, a mistake included, it gives None and has written nothing: the package's Python then takes
// the call.
nanobind::object run_quickly(nanobind::handle x, const detail::Step& step, nanobind::handle slope,
                             nanobind::handle out, int threads);

// Each enables that for its library, once the program has imported it.
void meet_numpy(nanobind::handle numpy);
void meet_torch(nanobind::handle torch);

}  // namespace riffle::python
