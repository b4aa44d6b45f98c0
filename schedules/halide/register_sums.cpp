#include "schedules/halide/register_sums.h"

#include <utility>

namespace riffle::schedules {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

constexpr const char* kName = "running_sums";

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
  Expr current(Halide::Type type) const {
    return Load::make(type, kName, count_ % elements_, {}, {}, const_true(), {});
  }

  std::string buffer_, loop_;
  int elements_, rows_;
  Expr is_last_;
  Halide::Type type_;
  int count_ = 0;
};

// Puts a register in the place of the one vector that a loop's body updates.
class UpdateInRegister : public IRMutator {
 public:
  explicit UpdateInRegister(std::string buffer) : buffer_(std::move(buffer)) {}

  Expr index;  // of that vector, in terms of the names outside the body
  Halide::Type type;
  int stores = 0;
  bool has_loop = false;

  Expr lanes() const { return Ramp::make(0, 1, type.lanes()); }
  Expr load(const std::string& from, const Expr& at) const {
    return Load::make(type, from, at, {}, {}, const_true(type.lanes()), {});
  }
  Stmt store(const std::string& to, const Expr& at, const Expr& value) const {
    return Store::make(to, value, at, {}, const_true(type.lanes()), {});
  }

 protected:
  using IRMutator::visit;

  Stmt visit(const For* loop) override {
    has_loop = true;
    return loop;
  }

  Stmt visit(const LetStmt* let) override {
    Stmt changed = IRMutator::visit(let);
    if (index.defined()) index = substitute(let->name, let->value, index);
    return changed;
  }

  Expr visit(const Load* loaded) override {
    type = loaded->name == buffer_ ? loaded->type : type;
    return loaded->name == buffer_ ? load(kName, lanes()) : IRMutator::visit(loaded);
  }

  Stmt visit(const Store* stored) override {
    if (stored->name != buffer_) return IRMutator::visit(stored);
    ++stores;
    index = stored->index;
    const Expr value = mutate(stored->value);
    return store(kName, lanes(), value);
  }

 private:
  std::string buffer_;
};

class HoistSums : public IRMutator {
 public:
  explicit HoistSums(std::string buffer) : buffer_(std::move(buffer)) {}

 protected:
  using IRMutator::visit;

  Stmt visit(const For* loop) override {
    UpdateInRegister update(buffer_);
    const Stmt body = update.mutate(loop->body);
    if (update.has_loop || update.stores != 1 || update.type.is_scalar() ||
        expr_uses_var(update.index, loop->name))
      return IRMutator::visit(loop);
    const Stmt steps = Block::make({update.store(kName, update.lanes(), update.load(buffer_, update.index)),
                                    For::make(loop->name, loop->min, loop->extent, loop->for_type,
                                              loop->partition_policy, loop->device_api, body),
                                    update.store(buffer_, update.index, update.load(kName, update.lanes())),
                                    Free::make(kName)});
    return Allocate::make(kName, update.type.element_of(), Halide::MemoryType::Register,
                          {update.type.lanes()}, const_true(), steps);
  }

 private:
  std::string buffer_;
};

}  // namespace

generators::Pass hoist_sums(const std::string& buffer) { return std::make_shared<HoistSums>(buffer); }

generators::Pass accumulate_in_registers(const std::string& buffer, const std::string& loop, int elements,
                                         int rows) {
  return generators::must_match(std::make_shared<AccumulateInRegisters>(buffer, loop, elements, rows),
                                "accumulate_in_registers");
}

}  // namespace riffle::schedules
