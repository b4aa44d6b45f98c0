// Any text is refused or gives cases that print as lines of the same meaning.
#include "tuning/case_file.h"

#include <cstdlib>

#include "planning/planner.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace riffle::detail;
  for (const Case& item : *parse_cases({data, size}, "fuzz")) {
    const std::string key = tuning_key(item.problem());
    if (key.empty()) continue;
    const auto again = parse_cases(print_case(item.problem()), "printed");
    if (!again.ok() || again->size() != 1 || tuning_key(again->front().problem()) != key) std::abort();
  }
  return 0;
}
