// Tuning files: for each device, the choices that beat the planner's rules (docs/tuning.md).
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "planning/choice.h"
#include "riffle/status.h"

namespace riffle::detail {

// A choice by its kernel's name, which need not be one of this build's.
struct NamedChoice {
  std::string kernel;  // empty: left to the rules
  Choice parameters;   // with no variant
};

struct TuningEntry {
  std::string device;  // as tuning_name gives it, and so is the key
  std::string key;
  NamedChoice choice;
  std::string comment;
  std::string place;  // "file:line"
};

// A device's name or a tuning key, as files hold and compare it.
std::string tuning_name(std::string_view text);

// "kernel=NAME in_run=256 ...". An error gives the cause alone.
Result<NamedChoice> parse_choice(std::string_view text);
std::string print_choice(const NamedChoice& choice);
NamedChoice named(const Choice& choice);
// Its variant is null if this build has no kernel of that name.
Choice resolved(const NamedChoice& choice);

// An error reads "source:line: cause".
Result<std::vector<TuningEntry>> parse_tuning(std::string_view text, std::string_view source);
Result<std::vector<TuningEntry>> read_tuning(const char* path);

// The file's text with this entry in place of those for its device and key, or if its choice has no kernel
// without them. All else stays as it was written, a replaced entry's comment too. An empty text is a new
// file.
Result<std::string> with_entry(std::string_view text, std::string_view source, const TuningEntry& entry);

}  // namespace riffle::detail
