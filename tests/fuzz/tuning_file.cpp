// Any text is refused, or is a file in which the tuner can set or remove one entry and change no other.
#include "tuning/tuning_file.h"

#include <cstdlib>
#include <map>

namespace riffle::detail {
namespace {

using Choices = std::map<std::pair<std::string, std::string>, std::string>;

Choices choices_in(std::string_view text) {
  const auto entries = parse_tuning(text, "edited");
  if (!entries.ok()) std::abort();
  Choices choices;
  for (const TuningEntry& entry : *entries) choices[{entry.device, entry.key}] = print_choice(entry.choice);
  return choices;
}

void check_edit(std::string_view text, const TuningEntry& entry) {
  Choices expected = choices_in(text);
  expected[{entry.device, entry.key}] = print_choice(entry.choice);
  if (entry.choice.kernel.empty()) expected.erase({entry.device, entry.key});
  if (choices_in(*with_entry(text, "fuzz", entry)) != expected) std::abort();
}

}  // namespace
}  // namespace riffle::detail

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace riffle::detail;
  const std::string_view text(data, size);
  const auto entries = parse_tuning(text, "fuzz");
  if (!entries.ok()) return 0;
  check_edit(text, {"a new device", "key", {"kernel"}, std::string(text)});
  if (entries->empty()) return 0;
  const TuningEntry& old = (*entries)[size % entries->size()];
  check_edit(text, old);
  check_edit(text, {old.device, old.key, {}, size % 2 == 0 ? old.comment : ""});
  check_edit(text, {old.device, "a new key", old.choice, old.comment});
  return 0;
}
