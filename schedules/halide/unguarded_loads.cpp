#include "schedules/halide/unguarded_loads.h"

namespace riffle::schedules {
namespace {

using namespace Halide::Internal;

class UnguardLoads : public IRMutator {
 protected:
  using IRMutator::visit;

  // Halide names a stage's guard after it.
  Stmt visit(const LetStmt* let) override {
    if (let->value.type() != Halide::Bool() || !ends_with(let->name, ".loaded")) return IRMutator::visit(let);
    return mutate(substitute(let->name, const_true(), let->body));
  }
};

}  // namespace

generators::Pass unguard_loads() { return std::make_shared<UnguardLoads>(); }

}  // namespace riffle::schedules
