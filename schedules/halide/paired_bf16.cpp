#include "schedules/halide/paired_bf16.h"

namespace riffle::generators {
namespace {

using namespace Halide::Internal;
using Halide::Expr;
using Halide::reinterpret;
using Halide::Type;

constexpr const char* kProduct = "riffle_paired_product";

// Of the f32 with these bits. The result's upper half is the rounded bf16.
Expr upper_product(const Expr& a, const Expr& b) {
  const Type words = a.type();
  const Type floats = Halide::Float(32, words.lanes());
  const Expr bits = reinterpret(words, strict_float(reinterpret(floats, a) * reinterpret(floats, b)));
  return bits + make_const(words, 0x7fff) + ((bits >> 16) & make_one(words));
}

class ExpandProducts : public IRMutator {
 protected:
  using IRMutator::visit;

  Expr visit(const Call* call) override {
    if (call->name != kProduct) return IRMutator::visit(call);
    const Expr a = mutate(call->args[0]);
    const Expr b = mutate(call->args[1]);
    const int lanes = call->type.lanes();
    if (lanes % 2 != 0) {
      const Type words = Halide::UInt(32, lanes);
      return cast(call->type, upper_product(cast(words, a) << 16, cast(words, b) << 16) >> 16);
    }
    const Type words = Halide::UInt(32, lanes / 2);
    const Expr upper = make_const(words, 0xffff0000);
    const Expr pairs[] = {reinterpret(words, a), reinterpret(words, b)};
    const Expr even = upper_product(pairs[0] << 16, pairs[1] << 16);
    const Expr odd = upper_product(pairs[0] & upper, pairs[1] & upper);
    return reinterpret(call->type, (even >> 16) | (odd & upper));
  }
};

}  // namespace

Expr paired_product(const Expr& a, const Expr& b) { return placeholder(a.type(), kProduct, {a, b}); }

Pass expand_paired_products() {
  return must_match(std::make_shared<ExpandProducts>(), "expand_paired_products");
}

}  // namespace riffle::generators
