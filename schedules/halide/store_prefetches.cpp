#include "schedules/halide/store_prefetches.h"

#include <algorithm>
#include <utility>

namespace riffle::schedules {
namespace {

using namespace Halide::Internal;
using Halide::Expr;

constexpr int kLineBytes = 64;

// Adjacent bytes of a buffer, from the element `first` on.
struct Run {
  Expr first;
  int width, bytes;
};

Expr first_lane(const Expr& index) {
  const Ramp* ramp = index.as<Ramp>();
  return ramp == nullptr ? index : first_lane(ramp->base);
}

// Term by term, as Halide widens a store's index, so that LLVM shares the terms between the two.
Expr widen(const Expr& index) {
  const Add* sum = index.as<Add>();
  return sum == nullptr ? cast(Halide::Int(64), index) : widen(sum->a) + widen(sum->b);
}

// LLVM's own, because Halide's gives no choice of the cache's level.
Stmt prefetch(const std::string& buffer, const Expr& offset, CacheLevel level) {
  constexpr int kRead = 0;
  constexpr int kData = 1;
  const Expr start = reinterpret(Halide::UInt(64), Variable::make(Halide::Handle(), buffer));
  const Expr address = reinterpret(Halide::Handle(), start + cast(start.type(), offset));
  return Evaluate::make(
      Call::make(Halide::Int(32), "llvm.prefetch.p0", {address, kRead, int{level}, kData}, Call::Extern));
}

// What a loop's body loads from one buffer or stores to it, in terms of the names outside that body.
class FindRuns : public IRVisitor {
 public:
  explicit FindRuns(std::string buffer) : buffer_(std::move(buffer)) {}

  std::vector<Run> runs;

 protected:
  using IRVisitor::visit;

  void visit(const For* /*inner*/) override {}

  void visit(const LetStmt* let) override { visit_let(let); }
  void visit(const Let* let) override { visit_let(let); }

  void visit(const Load* load) override {
    add(load->name, load->index, load->type);
    IRVisitor::visit(load);
  }

  void visit(const Store* store) override {
    add(store->name, store->index, store->value.type());
    IRVisitor::visit(store);
  }

 private:
  template <class Binding>
  void visit_let(const Binding* let) {
    let->value.accept(this);
    const size_t before = runs.size();
    let->body.accept(this);
    for (size_t i = before; i < runs.size(); ++i)
      runs[i].first = substitute(let->name, let->value, runs[i].first);
  }

  void add(const std::string& buffer, const Expr& index, const Halide::Type& type) {
    if (buffer == buffer_) runs.push_back({index, type.bytes(), type.bytes() * type.lanes()});
  }

  std::string buffer_;
};

// Runs that follow each other become one, so that a line gets one prefetch.
std::vector<Run> join(const std::vector<Run>& runs) {
  std::vector<Run> joined;
  for (Run run : runs) {
    run.first = first_lane(run.first);
    const auto continues = [&](const Run& other) {
      return can_prove(run.first == other.first + other.bytes / other.width);
    };
    const auto before = std::ranges::find_if(joined, continues);
    if (before == joined.end()) {
      joined.push_back(run);
    } else {
      before->bytes += run.bytes;
    }
  }
  return joined;
}

class PrefetchStores : public IRMutator {
 public:
  explicit PrefetchStores(std::string buffer) : buffer_(std::move(buffer)) {}

 protected:
  using IRMutator::visit;

  // A run's first line is the last of the cell before, unless both start on a line. So the last byte counts.
  Stmt visit(const For* loop) override {
    FindRuns found(buffer_);
    loop->body.accept(&found);
    if (found.runs.empty()) return IRMutator::visit(loop);
    std::vector<Stmt> prefetches;
    for (const Run& run : join(found.runs)) {
      for (int byte = (run.bytes - 1) % kLineBytes; byte < run.bytes; byte += kLineBytes)
        prefetches.push_back(prefetch(buffer_, widen(run.first) * run.width + byte, kFirstLevel));
    }
    const Stmt body = Block::make(Block::make(prefetches), mutate(loop->body));
    return For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy,
                     loop->device_api, body);
  }

 private:
  std::string buffer_;
};

// Puts prefetches first in the loop over cells.
class PrefetchRowsAhead : public IRMutator {
 public:
  PrefetchRowsAhead(std::string buffer, std::string along, Expr distance, CacheLevel level)
      : buffer_(std::move(buffer)), along_(std::move(along)), distance_(std::move(distance)), level_(level) {}

 protected:
  using IRMutator::visit;

  Stmt visit(const For* loop) override {
    const bool is_along = ends_with(loop->name, "." + along_);
    const ScopedValue<Expr> step(step_, is_along ? Variable::make(Halide::Int(32), loop->name) : step_);
    FindRuns found(buffer_);
    loop->body.accept(&found);
    if (found.runs.empty()) return IRMutator::visit(loop);
    const Stmt prefetches = IfThenElse::make(distance_ != 0, prefetches_of(join(found.runs)));
    return For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy,
                     loop->device_api, Block::make(prefetches, mutate(loop->body)));
  }

 private:
  Stmt prefetches_of(const std::vector<Run>& rows) const {
    const int count = static_cast<int>(rows.size());
    // A user's schedule may have split the loop away.
    const int turns = step_.defined() ? std::clamp(kLineBytes / rows[0].bytes, 1, count) : 1;
    Stmt all;
    for (int turn = 0; turn < turns; ++turn) {
      std::vector<Stmt> lines;
      for (int i = turn * count / turns; i < (turn + 1) * count / turns; ++i) {
        const Run& row = rows[i];
        for (int byte = (row.bytes - 1) % kLineBytes; byte < row.bytes; byte += kLineBytes)
          lines.push_back(prefetch(buffer_, widen(row.first) * row.width + widen(distance_) + byte, level_));
      }
      all = turn == 0 ? Block::make(lines) : IfThenElse::make(step_ % turns == turn, Block::make(lines), all);
    }
    return all;
  }

  std::string buffer_, along_;
  Expr distance_, step_;
  CacheLevel level_;
};

// Puts prefetches before each statement that loads a cell from the buffer, or stores one to it.
class PrefetchAhead : public IRMutator {
 public:
  PrefetchAhead(std::string buffer, int cell_bytes, Expr distance, CacheLevel level)
      : buffer_(std::move(buffer)), cell_bytes_(cell_bytes), distance_(std::move(distance)), level_(level) {}

 protected:
  using IRMutator::visit;

  Expr visit(const Load* load) override {
    if (load->name == buffer_ && !place_.defined())
      place_ = widen(first_lane(load->index)) * load->type.bytes();
    return IRMutator::visit(load);
  }

  Stmt visit(const LetStmt* let) override {
    const Stmt prefetches = prefetches_for(let->value);
    return prefetches.defined() ? Block::make(prefetches, let) : IRMutator::visit(let);
  }

  Stmt visit(const Store* store) override {
    const Halide::Type type = store->value.type();
    const Expr stored = Load::make(type, store->name, store->index, {}, {}, store->predicate, {});
    const Stmt prefetches = prefetches_for(store->name == buffer_ ? stored : store->value);
    return prefetches.defined() ? Block::make(prefetches, store) : store;
  }

 private:
  Stmt prefetches_for(const Expr& value) {
    place_ = Expr();
    mutate(value);
    if (!place_.defined()) return {};
    std::vector<Stmt> lines;
    for (int byte = 0; byte < cell_bytes_; byte += kLineBytes)
      lines.push_back(prefetch(buffer_, place_ + widen(distance_) + byte, level_));
    return IfThenElse::make(distance_ != 0, Block::make(lines));
  }

  std::string buffer_;
  int cell_bytes_;
  Expr distance_, place_;
  CacheLevel level_;
};

}  // namespace

generators::Pass prefetch_ahead(const std::string& buffer, int cell_bytes, const Expr& distance,
                                CacheLevel level) {
  return generators::must_match(std::make_shared<PrefetchAhead>(buffer, cell_bytes, distance, level),
                                "prefetch_ahead");
}

generators::Pass prefetch_rows_ahead(const std::string& buffer, const Halide::RVar& along,
                                     const Expr& distance, CacheLevel level) {
  return generators::must_match(std::make_shared<PrefetchRowsAhead>(buffer, along.name(), distance, level),
                                "prefetch_rows_ahead");
}

generators::Pass prefetch_stores(const Halide::Func& output, const Expr& wanted) {
  // With a branch in each cell, short rows would take up to twice as long on Zen 3.
  return generators::must_match(generators::where(wanted, std::make_shared<PrefetchStores>(output.name())),
                                "prefetch_stores");
}

}  // namespace riffle::schedules
