// Which of the declared variants a build has.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "schedules/catalog.h"

namespace riffle::schedules {

struct Selection {
  std::set<std::string> targets;
  std::set<std::string> types;                   // "8" to "64", "f16" to "f64"; empty: all
  std::optional<std::set<std::string>> kernels;  // only these, and the fallbacks
  std::optional<std::string> search;             // also the candidates whose name contains this
};

struct Selected {
  Declaration declaration;
  bool shipped;
};

// In the order of the dispatcher's table. Throws on a name that is declared twice, or is unknown.
std::vector<Selected> select(const Catalog& catalog, const Selection& selection);

// The source of the dispatcher's table.
std::string table_source(const std::vector<Selected>& kernels);

}  // namespace riffle::schedules
