#include "schedules/halide/shuffle_network.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace riffle::schedules {
namespace {

using namespace Halide::Internal;
using Halide::Expr;
using Halide::reinterpret;

// Where an element of the cell is.
struct Place {
  Expr vector;
  int lane = 0;
};
using Places = std::vector<Place>;

Expr assemble(const Places& places) {
  std::vector<Expr> parts;
  for (size_t first = 0, last = 0; first < places.size(); first = last) {
    const Place& start = places[first];
    while (last < places.size() && places[last].vector.same_as(start.vector) &&
           places[last].lane == start.lane + static_cast<int>(last - first))
      ++last;
    parts.push_back(Shuffle::make_slice(start.vector, start.lane, 1, static_cast<int>(last - first)));
  }
  return Shuffle::make_concat(parts);
}

// Each pixel of three elements becomes one number as wide as four.
Expr pad_pixels(const Expr& elements) {
  const int pixels = elements.type().lanes() / 3;
  std::vector<int> indices(size_t{4} * pixels);
  for (int i = 0; i < 4 * pixels; ++i) indices[i] = i / 4 * 3 + std::min(i % 4, 2);
  return reinterpret(Halide::UInt(4 * elements.type().bits(), pixels), Shuffle::make({elements}, indices));
}

Expr unpad_pixels(const Expr& padded) {
  const int pixels = padded.type().lanes();
  std::vector<int> indices(size_t{3} * pixels);
  for (int i = 0; i < 3 * pixels; ++i) indices[i] = i / 3 * 4 + i % 3;
  return Shuffle::make({reinterpret(Halide::UInt(padded.type().bits() / 4, 4 * pixels), padded)}, indices);
}

int least_factor(int number) {
  int factor = 2;
  while (number % factor != 0) ++factor;
  return factor;
}

class TransposeInRegisters : public IRMutator {
 public:
  TransposeInRegisters(std::string stage, Network network)
      : stage_(std::move(stage)), n_(network), in_(static_cast<size_t>(n_.rows) * n_.columns), out_(in_) {}

 protected:
  using IRMutator::visit;

  // The stage becomes row-major, and is only ever loaded as it was stored, so LLVM keeps it in registers.
  Stmt visit(const Store* store) override {
    if (store->name != stage_) return IRMutator::visit(store);
    if (n_.channels != 1) return store_pixels(store->value);
    const auto [base, stride, lanes] = ramp_of(store->index);
    const int first = stride == 1 ? base : base * n_.columns;
    const Expr index = Ramp::make(first, 1, lanes);
    const Expr stored = Load::make(store->value.type(), stage_, index, {}, {}, const_true(lanes), {});
    if (takes_bands(store->value.type())) return defer(store->value, first);
    for (int lane = 0; lane < lanes; ++lane) in_[first + lane] = {stored, lane};
    return Store::make(stage_, store->value, index, {}, const_true(lanes), {});
  }

  Stmt visit(const ProducerConsumer* node) override {
    if (node->name != stage_) return IRMutator::visit(node);
    if (node->is_producer) {
      const ScopedValue<std::vector<const LetStmt*>> own(bindings_, {});
      return IRMutator::visit(node);
    }
    lets_.clear();
    const bool blends = n_.shuffles == Shuffles::blends;
    if (n_.shuffles == Shuffles::unweaving_rounds) {
      unweave(in_vectors(), 0, 1);
    } else if (n_.shuffles == Shuffles::weaving_rounds) {
      const std::vector<Expr> woven = weave(in_vectors());
      for (size_t i = 0; i < out_.size(); ++i)
        out_[i] = {woven[i / n_.columns], static_cast<int>(i % n_.columns)};
    } else if (!blends && zips() && has_narrow_rows()) {
      zip_widening(padded_rows(), 1, 0, n_.columns);
    } else if (!blends && n_.channels == 1 && takes_bands(in_[0].vector.type())) {
      build_in_bands();
    } else if (blends || zips()) {
      build();
    }
    Stmt body = IRMutator::visit(node);
    for (auto let = lets_.rbegin(); let != lets_.rend(); ++let)
      body = LetStmt::make(let->first, let->second, body);
    return body;
  }

  Expr visit(const Load* load) override {
    if (load->name != stage_) return IRMutator::visit(load);
    const auto [base, stride, lanes] = ramp_of(load->index);
    if (n_.channels != 1) return unpad_pixels(transposed(base / n_.channels, lanes / n_.channels));
    const bool has_network = !lets_.empty();
    if (has_network) return transposed(stride == 1 ? base : base * n_.rows, lanes);
    std::vector<Expr> rows(n_.rows);
    for (int row = 0; row < n_.rows; ++row) rows[row] = in_[static_cast<size_t>(row) * n_.columns].vector;
    return Shuffle::make_slice(Shuffle::make_interleave(rows), base, 1, lanes);
  }

  // What Halide makes of a strided load is a slice of a dense one, which it may have named.
  Stmt visit(const LetStmt* let) override {
    const Load* load = let->value.as<Load>();
    if (load != nullptr && load->name == stage_) return mutate(substitute(let->name, let->value, let->body));
    bindings_.push_back(let);
    Stmt changed = IRMutator::visit(let);
    bindings_.pop_back();
    return changed;
  }

  Expr visit(const Shuffle* shuffle) override {
    const Load* load = shuffle->vectors[0].as<Load>();
    if (load == nullptr || load->name != stage_ || !shuffle->is_slice()) return IRMutator::visit(shuffle);
    return transposed((ramp_of(load->index).base + shuffle->slice_begin()) * n_.rows, shuffle->type.lanes());
  }

 private:
  struct Indices {
    int base, stride, lanes;
  };
  Indices ramp_of(const Expr& index) const {
    const Ramp* ramp = index.as<Ramp>();
    if (ramp == nullptr || !as_const_int(ramp->base) || !as_const_int(ramp->stride)) {
      throw std::runtime_error(stage_ + " must be accessed in vectors at constant places");
    }
    return {static_cast<int>(*as_const_int(ramp->base)), static_cast<int>(*as_const_int(ramp->stride)),
            ramp->lanes};
  }

  // The rows come in their order.
  Stmt store_pixels(const Expr& row) {
    const int lanes = row.type().lanes();
    if (lanes != n_.channels * n_.columns) throw std::runtime_error(stage_ + " must be stored in whole rows");
    const int first = stored_rows_++ % n_.rows * n_.columns;
    const Expr index = Ramp::make(first * n_.channels, 1, lanes);
    const Expr padded = pad_pixels(Load::make(row.type(), stage_, index, {}, {}, const_true(lanes), {}));
    for (int pixel = 0; pixel < n_.columns; ++pixel) in_[first + pixel] = {padded, pixel};
    return Store::make(stage_, row, index, {}, const_true(lanes), {});
  }

  int lane_size() const { return 16 / in_[0].vector.type().bytes(); }
  bool zips() const {
    return n_.vector_bytes != 0 && std::has_single_bit(in_.size()) &&
           std::min(n_.rows, lane_size()) * std::min(n_.columns, lane_size()) >= 2 * lane_size();
  }
  Expr transposed(int first, int lanes) const {
    return assemble({out_.begin() + first, out_.begin() + first + lanes});
  }

  Expr name(const Expr& value) {
    lets_.emplace_back(unique_name("zip"), value);
    return Variable::make(value.type(), lets_.back().first);
  }

  Expr zip(const Expr& a, const Expr& b, int half) {
    const int size = 16 / a.type().bytes();
    const int lanes = a.type().lanes();
    std::vector<int> indices(lanes);
    for (int i = 0; i < lanes; ++i)
      indices[i] = i % 2 * lanes + i / size * size + half * size / 2 + i % size / 2;
    return name(Shuffle::make({a, b}, indices));
  }

  std::vector<Expr> zip_rounds(std::vector<Expr> set, int rows) {
    const int registers = static_cast<int>(set.size());
    for (int done = 1; done < rows; done *= 2) {
      std::vector<Expr> next(registers);
      for (int r = 0; r < registers; ++r) next[r] = zip(set[r / 2], set[(r + registers) / 2], r % 2);
      set = next;
    }
    return set;
  }

  // Each lane of the set holds an odd number of ways, woven or apart, and then in the other form. An element
  // keeps its place in the lane while it changes registers, as no other of its way has that place when woven.
  std::vector<Expr> blend_lanes(std::vector<Expr> set, bool weaves) {
    const int size = lane_size();
    const int lanes = set[0].type().lanes();
    const int ways = static_cast<int>(set.size());
    const auto permute = [&](int way) {
      std::vector<int> indices(lanes);
      for (int i = 0; i < lanes; ++i) {
        const int woven = i / size * size + (i % size * ways + way) % size;
        indices[weaves ? woven : i] = weaves ? i : woven;
      }
      set[way] = name(Shuffle::make({set[way]}, indices));
    };
    for (int way = 0; way < ways && weaves; ++way) permute(way);
    std::vector<Expr> blended(ways);
    for (int to = 0; to < ways; ++to) {
      for (int from = 0; from < ways; ++from) {
        const int woven = weaves ? to : from;
        const int way = weaves ? from : to;
        std::vector<int> indices(lanes);
        for (int i = 0; i < lanes; ++i) indices[i] = (woven * size + i % size) % ways == way ? lanes + i : i;
        blended[to] = from == 0 ? set[0] : name(Shuffle::make({blended[to], set[from]}, indices));
      }
    }
    set = blended;
    for (int way = 0; way < ways && !weaves; ++way) permute(way);
    return set;
  }

  // The cell is blocks of up to a lane's size each way. Each lane of a set of registers takes one block,
  // which a round of zips for each doubling of its rows transposes.
  void build() {
    const int size = lane_size();
    const int rows = std::min(n_.rows, size);
    const int columns = std::min(n_.columns, size);
    const int registers = rows * columns / size;
    const int down = n_.rows / rows;
    const int blocks = down * (n_.columns / columns);
    const int together = std::min(n_.vector_bytes / 16, down > 1 ? down : blocks);
    for (int first = 0; first < blocks; first += together) {
      const auto row_of = [&](int lane) { return (first + lane / size) % down * rows; };
      const auto column_of = [&](int lane) { return (first + lane / size) / down * columns; };
      std::vector<Expr> set;
      for (int r = 0; r < registers; ++r) {
        Places places;
        for (int lane = 0; lane < together * size; ++lane) {
          const int at = r * size + lane % size;
          places.push_back(in_[(row_of(lane) + at / columns) * n_.columns + column_of(lane) + at % columns]);
        }
        set.push_back(name(assemble(places)));
      }
      set = n_.shuffles == Shuffles::blends ? blend_lanes(set, rows < columns) : zip_rounds(set, rows);
      for (int r = 0; r < registers; ++r) {
        for (int lane = 0; lane < together * size; ++lane) {
          const int at = r * size + lane % size;
          out_[(column_of(lane) + at / rows) * n_.rows + row_of(lane) + at % rows] = {set[r], lane};
        }
      }
    }
  }

  // Whether a row is two lanes, and a column whole vectors that have as many or more.
  bool takes_bands(const Halide::Type& row) const {
    return n_.vector_bytes >= 32 && row.lanes() == n_.columns && row.bytes() * n_.columns == 32 &&
           std::has_single_bit(in_.size()) && n_.rows * row.bytes() >= n_.vector_bytes;
  }

  // Leaves a row to be loaded by its band.
  Stmt defer(Expr row, int first) {
    for (auto let = bindings_.rbegin(); let != bindings_.rend(); ++let)
      row = substitute((*let)->name, (*let)->value, row);
    for (int lane = 0; lane < n_.columns; ++lane) in_[first + lane] = {row, lane};
    return Evaluate::make(0);
  }

  // The rows of a vector of the output are two bands. Each is loaded and zipped before the other, and the
  // lanes change places last. So fewer registers are live than in build(), and loads overlap with zips: Zen 4
  // gains 4% in f16, and a quarter with bytes. With rows of one lane or four it gains nothing.
  void build_in_bands() {
    const int size = lane_size();
    const int rows = n_.vector_bytes / 32 * size;  // of a band
    for (int first = 0; first < n_.rows; first += 2 * rows) {
      const std::vector<Expr> upper = zip_rounds(load_band(first, rows), size);
      const std::vector<Expr> lower = zip_rounds(load_band(first + rows, rows), size);
      for (int column = 0; column < n_.columns; ++column) {
        const Expr vector = unzip_lanes(upper[column % size], lower[column % size], column / size);
        for (int i = 0; i < 2 * rows; ++i) out_[column * n_.rows + first + i] = {vector, i};
      }
    }
  }

  // A lane's size of registers, each filled with rows that are as many apart.
  std::vector<Expr> load_band(int first, int rows) {
    std::vector<Expr> band;
    for (int r = 0; r < lane_size(); ++r) {
      std::vector<Expr> parts;
      for (int row = first + r; row < first + rows; row += lane_size())
        parts.push_back(in_[static_cast<size_t>(row) * n_.columns].vector);
      band.push_back(name(Shuffle::make_concat(parts)));
    }
    return band;
  }

  // The even lanes of both, or the odd ones.
  Expr unzip_lanes(const Expr& a, const Expr& b, int odd) const {
    const int size = lane_size();
    std::vector<int> indices(a.type().lanes());
    for (int i = 0; i < a.type().lanes(); ++i) indices[i] = (i / size * 2 + odd) * size + i % size;
    return Shuffle::make({a, b}, indices);
  }

  // Each is loaded alone, and fills a part of a register that has one lane.
  bool has_narrow_rows() const {
    return n_.vector_bytes == 16 && n_.columns < lane_size() && in_[0].vector.type().lanes() == n_.columns;
  }

  // A row is loaded as one number, and what lies above it in the register is never used.
  std::vector<Expr> padded_rows() {
    std::vector<Expr> rows;
    for (size_t first = 0; first < in_.size(); first += n_.columns) {
      const Halide::Type row = in_[first].vector.type();
      const Expr whole = reinterpret(Halide::UInt(row.bits() * n_.columns), in_[first].vector);
      rows.push_back(
          name(reinterpret(row.with_lanes(lane_size()), Broadcast::make(whole, lane_size() / n_.columns))));
    }
    return rows;
  }

  // Zips of ever wider units also join narrow rows, which saves the round that would only do that. Each part
  // holds `unit` rows of the columns from `first` on, column after column.
  void zip_widening(const std::vector<Expr>& parts, int unit, int first, int columns) {
    if (parts.size() == 1 || unit == lane_size()) {
      for (int row = 0; row < n_.rows; ++row) {
        for (int column = 0; column < columns; ++column)
          out_[(first + column) * n_.rows + row] = {parts[row / unit], column * unit + row % unit};
      }
      return;
    }
    const int halves = 2 * unit * columns > lane_size() ? 2 : 1;
    const Halide::Type type = parts[0].type();
    const Halide::Type units = Halide::UInt(type.bits() * unit, lane_size() / unit);
    for (int half = 0; half < halves; ++half) {
      std::vector<Expr> next;
      for (size_t i = 0; i < parts.size(); i += 2)
        next.push_back(
            reinterpret(type, zip(reinterpret(units, parts[i]), reinterpret(units, parts[i + 1]), half)));
      zip_widening(next, 2 * unit, first + half * columns / halves, columns / halves);
    }
  }

  // The cell in its order.
  std::vector<Expr> in_vectors() {
    const int lanes = n_.vector_bytes / in_[0].vector.type().bytes();
    std::vector<Expr> vectors;
    for (auto first = in_.begin(); first != in_.end(); first += lanes)
      vectors.push_back(name(assemble({first, first + lanes})));
    return vectors;
  }

  // `woven` holds the columns from `first` on that are `step` apart.
  void unweave(const std::vector<Expr>& woven, int first, int step) {
    if (woven.size() == 1) {
      for (int lane = 0; lane < n_.rows; ++lane) out_[first * n_.rows + lane] = {woven[0], lane};
      return;
    }
    const int factor = least_factor(static_cast<int>(woven.size()));
    for (int way = 0; way < factor; ++way) {
      std::vector<Expr> part;
      for (auto group = woven.begin(); group != woven.end(); group += factor)
        part.push_back(
            name(Shuffle::make_slice(Shuffle::make_concat({group, group + factor}), way, factor, n_.rows)));
      unweave(part, first + way * step, step * factor);
    }
  }

  std::vector<Expr> weave(const std::vector<Expr>& rows) {
    if (rows.size() == 1) return rows;
    const int factor = least_factor(static_cast<int>(rows.size()));
    std::vector<std::vector<Expr>> parts(factor);
    for (size_t row = 0; row < rows.size(); ++row) parts[row % factor].push_back(rows[row]);
    for (std::vector<Expr>& part : parts) part = weave(part);
    std::vector<Expr> woven;
    for (size_t i = 0; i < parts[0].size(); ++i) {
      std::vector<Expr> group(factor);
      for (int way = 0; way < factor; ++way) group[way] = parts[way][i];
      const Expr all = name(Shuffle::make_interleave(group));
      for (int way = 0; way < factor; ++way)
        woven.push_back(name(Shuffle::make_slice(all, way * n_.columns, 1, n_.columns)));
    }
    return woven;
  }

  std::string stage_;
  Network n_;
  int stored_rows_ = 0;
  std::vector<const LetStmt*> bindings_;  // around the statement at hand, within the stage's producer
  Places in_, out_;                       // each in its own row-major order
  std::vector<std::pair<std::string, Expr>> lets_;
};

}  // namespace

generators::Pass transpose_in_registers(const std::string& stage, Network network) {
  return generators::must_match(std::make_shared<TransposeInRegisters>(stage, network),
                                "transpose_in_registers");
}

}  // namespace riffle::schedules
