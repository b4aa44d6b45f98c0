#include "schedules/halide/paired_bf16.h"

namespace riffle::generators {
namespace {

using namespace Halide::Internal;
using Halide::Expr;
using Halide::reinterpret;
using Halide::Type;

constexpr const char* kProduct = "riffle_paired_product";
constexpr const char* kWideProduct = "riffle_paired_wide_product";
constexpr const char* kUnorderedProduct = "riffle_paired_unordered_product";

// Of the f32 with these bits.
Expr product_of_words(const Expr& a, const Expr& b) {
  const Type floats = Halide::Float(32, a.type().lanes());
  return strict_float(reinterpret(floats, a) * reinterpret(floats, b));
}

class ExpandProducts : public IRMutator {
 protected:
  using IRMutator::visit;

  Expr visit(const Call* call) override {
    const bool is_wide = call->name == kWideProduct || call->name == kUnorderedProduct;
    if (call->name != kProduct && !is_wide) return IRMutator::visit(call);
    const Expr a = mutate(call->args[0]);
    const Expr b = mutate(call->args[1]);
    const int lanes = call->type.lanes();
    if (lanes % 2 != 0) {
      const Type words = Halide::UInt(32, lanes);
      const Expr product = product_of_words(cast(words, a) << 16, cast(words, b) << 16);
      const Expr bits = reinterpret(words, product);
      return is_wide ? product : round_to_upper(cast(call->type, bits >> 16), cast(call->type, bits));
    }
    const Type words = Halide::UInt(32, lanes / 2);
    const Expr upper = make_const(words, 0xffff0000);
    const Expr pairs[] = {reinterpret(words, a), reinterpret(words, b)};
    const Expr even = product_of_words(pairs[0] << 16, pairs[1] << 16);
    const Expr odd = product_of_words(pairs[0] & upper, pairs[1] & upper);
    if (call->name == kWideProduct) return Shuffle::make_interleave({even, odd});
    if (call->name == kUnorderedProduct) return Shuffle::make_concat({even, odd});
    const Expr bits[] = {reinterpret(words, even), reinterpret(words, odd)};
    // LLVM joins a tile's narrow rows into whole vectors only while they stay words.
    if (lanes < 16)
      return reinterpret(call->type, (round_word(bits[0]) >> 16) | (round_word(bits[1]) & upper));
    return round_to_upper(reinterpret(call->type, (bits[0] >> 16) | (bits[1] & upper)),
                          reinterpret(call->type, (bits[0] & make_const(words, 0xffff)) | (bits[1] << 16)));
  }
};

}  // namespace

Expr round_to_upper(const Expr& upper, const Expr& lower) {
  const Expr one = make_one(upper.type());
  return select((lower | (upper & one)) > make_const(upper.type(), 0x8000), upper + one, upper);
}

Expr round_word(const Expr& bits) {
  return bits + make_const(bits.type(), 0x7fff) + ((bits >> 16) & make_one(bits.type()));
}

Expr paired_product(const Expr& a, const Expr& b) { return placeholder(a.type(), kProduct, {a, b}); }

Expr paired_wide_product(const Expr& a, const Expr& b, bool in_order) {
  return placeholder(Halide::Float(32), in_order ? kWideProduct : kUnorderedProduct, {a, b});
}

Pass expand_paired_products() {
  return must_match(std::make_shared<ExpandProducts>(), "expand_paired_products");
}

}  // namespace riffle::generators
