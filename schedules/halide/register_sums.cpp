#include "schedules/halide/register_sums.h"

#include <utility>

namespace riffle::schedules {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

class AccumulateInRegisters : public IRMutator {
 public:
  AccumulateInRegisters(std::string buffer, std::string loop, int elements, int rows)
      : buffer_(std::move(buffer)), loop_(std::move(loop)), elements_(elements), rows_(rows) {}

 protected:
  using IRMutator::visit;

  Stmt visit(const For* loop) override {
    if (!ends_with(loop->name, "." + loop_)) return IRMutator::visit(loop);
    is_last_ = Variable::make(Halide::Int(32), loop->name) == loop->min + loop->extent - 1;
    count_ = 0;
    const Stmt body = IRMutator::visit(loop);
    return Allocate::make(kName, type_, Halide::MemoryType::Register, {elements_}, const_true(),
                          Block::make(body, Free::make(kName)));
  }

  // Each load comes before its store.
  Expr visit(const Load* load) override {
    return load->name == buffer_ ? current(load->type) : IRMutator::visit(load);
  }

  Stmt visit(const Store* store) override {
    if (store->name != buffer_) return IRMutator::visit(store);
    type_ = store->value.type();
    const Stmt update = Store::make(kName, mutate(store->value), count_ % elements_, {}, const_true(), {});
    const Stmt finish =
        Store::make(buffer_, current(type_), store->index, store->param, store->predicate, store->alignment);
    return count_++ / elements_ + 1 < rows_ ? update
                                            : Block::make(update, IfThenElse::make(is_last_, finish));
  }

 private:
  static constexpr const char* kName = "running_sums";

  Expr current(Halide::Type type) const {
    return Load::make(type, kName, count_ % elements_, {}, {}, const_true(), {});
  }

  std::string buffer_, loop_;
  int elements_, rows_;
  Expr is_last_;
  Halide::Type type_;
  int count_ = 0;
};

}  // namespace

generators::Pass accumulate_in_registers(const std::string& buffer, const std::string& loop, int elements,
                                         int rows) {
  return generators::must_match(std::make_shared<AccumulateInRegisters>(buffer, loop, elements, rows),
                                "accumulate_in_registers");
}

}  // namespace riffle::schedules
