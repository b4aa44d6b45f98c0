// Where planning meets the trace and the tuning entries. These may throw std::bad_alloc.
#pragma once

#include <string>

#include "operators/problem.h"
#include "planning/choice.h"

namespace riffle::detail {

// Records a valid problem if RIFFLE_TRACE is set; otherwise it costs a load and a branch. A trace that
// cannot be written is an error, and planning then fails.
Status trace(const Problem& problem);

// Whether find_tuning could have anything to say. As cheap as an idle trace().
bool has_tuning();

struct TuningMatch {
  bool found = false;
  Choice choice;
  std::string note;  // for the plan's description: where the entry came from, or why one was skipped
  Status status;     // not ok if RIFFLE_TUNING names a file that cannot be read: planning then fails
};
TuningMatch find_tuning(const std::string& device_key, const std::string& tuning_key);

}  // namespace riffle::detail
