// The kernels that the cases use on this device, as a list for the CMake option RIFFLE_KERNELS.
#include <cstdio>
#include <set>

#include "commands.h"
#include "harness/trial.h"

namespace riffle::bench {

int list_kernels(const Options& options, test::TestDevice& device) {
  std::set<std::string> names;
  for (const detail::Case& item : options.cases) {
    const test::PlanPointer plan =
        test::value_of(detail::make_plan(item.problem(), call_device(options, device)));
    for (const detail::Variant* kernel : plan->outline.kernels) names.insert(kernel->name);
  }
  for (const std::string& name : names) std::printf("%s\n", name.c_str());
  return 0;
}

}  // namespace riffle::bench
