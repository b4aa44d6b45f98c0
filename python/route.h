// A call's plans, which are made once for each combination of steps, types, shapes, strides and device.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "arrays/library.h"
#include "format.h"
#include "planning/planner.h"
#include "steps.h"

namespace riffle::python {

// One pass over memory. Every pass but the last writes a dense array for the next.
struct Pass {
  std::shared_ptr<const detail::PlanImpl> plan;
  size_t first_step = 0;
  size_t first_array = 0, end_array = 0;  // among those of the steps
  int64_t bytes = 0;                      // that it writes
};

struct Route {
  // "kernel: ..." and the rest of a plan's description; with several passes, their number and each of them.
  std::string describe() const;
  // Whether some CPU kernel takes its elements one by one.
  bool gathers() const;

  std::vector<Pass> passes;
  Geometry result;  // the output or dx, if it is new
  Geometry dslope;  // of backward
};

// A call keeps its route, as another thread may empty the cache meanwhile.
using SharedRoute = std::shared_ptr<const Route>;

// The fewest passes that take x through the steps into `out`, or if that is null into a new array of
// `format`. No array is misaligned. Raises what is wrong with the call.
SharedRoute find_route(const Array& x, const Steps& steps, const Array* out, Format format);

struct Wanted {
  bool dx, dslope;
};

// The same for the one step prelu_backward, into new arrays.
SharedRoute find_backward_route(const Array& x, const Steps& steps, const Array& dy, Wanted wanted,
                                Format format);

// Counts the changes of the tuning entries. A route serves only until the next. The GIL guards it.
inline int tuning_generation = 0;

}  // namespace riffle::python
