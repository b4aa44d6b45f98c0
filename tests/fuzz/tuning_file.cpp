// Any text is refused or gives entries that survive being written and read again.
#include "tuning/tuning_file.h"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const char* data,
                                      size_t size) {  // NOLINT(readability-identifier-naming)
  using namespace riffle::detail;
  const auto entries = parse_tuning({data, size}, "fuzz");
  if (!entries.ok()) return 0;
  const std::string text = print_tuning(*entries);
  const auto again = parse_tuning(text, "printed");
  if (!again.ok() || print_tuning(*again) != text) std::abort();
  return 0;
}
