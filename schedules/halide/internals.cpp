#include "schedules/halide/internals.h"

#include <cstddef>
#include <utility>

#include "kernels/arguments.h"

namespace riffle::generators {
namespace {

using namespace Halide::Internal;
using detail::KernelBuffer;

// The dispatcher declares Halide's buffer itself.
static_assert(sizeof(KernelBuffer) == sizeof(halide_buffer_t));
static_assert(offsetof(KernelBuffer, device) == offsetof(halide_buffer_t, device));
static_assert(offsetof(KernelBuffer, host) == offsetof(halide_buffer_t, host));
static_assert(offsetof(KernelBuffer, type_code) == offsetof(halide_buffer_t, type.code));
static_assert(offsetof(KernelBuffer, type_bits) == offsetof(halide_buffer_t, type.bits));
static_assert(offsetof(KernelBuffer, type_lanes) == offsetof(halide_buffer_t, type.lanes));
static_assert(offsetof(KernelBuffer, dimensions) == offsetof(halide_buffer_t, dimensions));
static_assert(offsetof(KernelBuffer, dimension) == offsetof(halide_buffer_t, dim));
static_assert(sizeof(KernelBuffer::Dimension) == sizeof(halide_dimension_t));
static_assert(offsetof(KernelBuffer::Dimension, extent) == offsetof(halide_dimension_t, extent));
static_assert(offsetof(KernelBuffer::Dimension, stride) == offsetof(halide_dimension_t, stride));
static_assert(KernelBuffer::kSigned == halide_type_int && KernelBuffer::kUnsigned == halide_type_uint &&
              KernelBuffer::kFloat == halide_type_float);

class MustMatch : public IRMutator {
 public:
  MustMatch(Pass pass, std::string name) : pass_(std::move(pass)), name_(std::move(name)) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt& before) override {
    Stmt after = pass_->mutate(before);
    if (after.same_as(before)) throw std::runtime_error("the pass " + name_ + " matched nothing");
    return after;
  }

 private:
  Pass pass_;
  std::string name_;
};

class InTurn : public IRMutator {
 public:
  InTurn(Pass first, Pass second) : first_(std::move(first)), second_(std::move(second)) {}

  using IRMutator::mutate;
  Stmt mutate(const Stmt& before) override { return second_->mutate(first_->mutate(before)); }

 private:
  Pass first_, second_;
};

class Where : public Halide::Internal::IRMutator {
 public:
  Where(Halide::Expr wanted, Pass pass) : wanted_(std::move(wanted)), pass_(std::move(pass)) {}

 protected:
  using IRMutator::visit;

  Halide::Internal::Stmt visit(const Halide::Internal::For* outermost) override {
    const Halide::Internal::Stmt changed = pass_->mutate(Halide::Internal::Stmt(outermost));
    return changed.same_as(outermost) ? changed
                                      : Halide::Internal::IfThenElse::make(wanted_, changed, outermost);
  }

 private:
  Halide::Expr wanted_;
  Pass pass_;
};

}  // namespace

Pass in_turn(Pass first, Pass second) {
  return std::make_shared<InTurn>(std::move(first), std::move(second));
}

Pass where(const Halide::Expr& wanted, Pass pass) { return std::make_shared<Where>(wanted, std::move(pass)); }

Pass must_match(Pass pass, std::string name) {
  return std::make_shared<MustMatch>(std::move(pass), std::move(name));
}

void declare_independent(const Halide::Func& f) {
  for (Dim& dim : f.function().update(0).schedule().dims()) {
    if (dim.is_rvar()) dim.dim_type = DimType::PureRVar;
  }
}

Halide::Expr placeholder(Halide::Type result, const char* function,
                         const std::vector<Halide::Expr>& arguments) {
  return Call::make(result, function, arguments, Call::PureExtern);
}

}  // namespace riffle::generators
