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

// An error reads "source:line: cause".
Result<std::vector<TuningEntry>> parse_tuning(std::string_view text, std::string_view source);
Result<std::vector<TuningEntry>> read_tuning(const char* path);
std::string print_tuning(const std::vector<TuningEntry>& entries);

}  // namespace riffle::detail
