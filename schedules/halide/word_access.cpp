#include "schedules/halide/word_access.h"

namespace riffle::schedules {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

class AccessAsWords : public IRMutator {
  template <class Access>
  static Expr word_index(const Access* access, Halide::Type type) {
    const Ramp* ramp = access->index.template as<Ramp>();
    const int lanes = type.lanes();
    const bool whole = access->param.defined() && ramp != nullptr && is_const_one(ramp->stride) &&
                       is_const_one(access->predicate) && type.bytes() * lanes == 16 && type.bits() != 32 &&
                       access->alignment.modulus % lanes == 0 && access->alignment.remainder % lanes == 0;
    return whole ? Ramp::make(simplify(ramp->base / lanes) * 4, 1, 4) : Expr();
  }

 protected:
  using IRMutator::visit;

  Expr visit(const Load* load) override {
    const Expr index = word_index(load, load->type);
    if (!index.defined()) return IRMutator::visit(load);
    return reinterpret(load->type, Load::make(Halide::UInt(32, 4), load->name, mutate(index), load->image,
                                              load->param, const_true(4), ModulusRemainder(4, 0)));
  }

  Stmt visit(const Store* store) override {
    const Expr index = word_index(store, store->value.type());
    if (!index.defined()) return IRMutator::visit(store);
    return Store::make(store->name, reinterpret(Halide::UInt(32, 4), mutate(store->value)), mutate(index),
                       store->param, const_true(4), ModulusRemainder(4, 0));
  }
};

}  // namespace

generators::Pass access_as_words() {
  return generators::must_match(std::make_shared<AccessAsWords>(), "access_as_words");
}

}  // namespace riffle::schedules
