#include <array>
#include <optional>
#include <utility>
#include <variant>

#include "cpu/converter.h"
#include "cpu/converter_rows.h"
#include "cpu/heuristics.h"
#include "cpu/loan.h"
#include "cpu/run.h"
#include "cpu/stage.h"
#include "cpu/threads.h"

namespace riffle::detail::cpu {
namespace {

// In the input, the output and the parameters.
using Offsets = std::array<int64_t, kSlope + 1>;

void add_steps(const Loop& loop, int64_t steps, Offsets& offsets) {
  for (size_t operand = 0; operand < offsets.size(); ++operand)
    offsets[operand] += steps * loop.stride[operand];
}

// Numbers the pieces, with the first loop innermost. Where threads share them, those that overlap follow each
// other instead, so that one task can take them all and no two threads store to one byte.
class Pieces {
 public:
  Pieces(const Converter& converter, bool are_shared) : c_(converter), are_shared_(are_shared) {}

  Offsets start_of(int64_t piece) const { return find(piece).start; }
  // The nearest place, up to `piece`, at which a task may start or end.
  int64_t boundary_before(int64_t piece) const {
    return piece == 0 || piece == c_.pieces ? piece : piece - find(piece).earlier_in_group;
  }

 private:
  struct Found {
    Offsets start;
    int64_t earlier_in_group;  // of the pieces that overlap each other
  };

  Found find(int64_t piece) const {
    const Loops& loops = c_.nest.loops;
    Offsets start{c_.nest.base[kIn], c_.nest.base[kOut], c_.nest.base[kSlope]};
    int joined[Loops::kCapacity];  // the loops whose last two chunks are both in the group
    int joins = 0;
    int64_t in_chunk = c_.pieces;
    for (int i = loops.size() - 1; i >= 0; --i) {
      const int64_t length = c_.extents[i];
      if (length == loops[i].extent) continue;
      const int64_t count = divide_up(loops[i].extent, length);
      in_chunk /= count;
      int64_t chunk = piece / in_chunk;
      const bool is_joined = are_shared_ && chunk >= count - 2 && loops[i].extent % length != 0;
      if (is_joined) chunk = count - 2;
      piece -= chunk * in_chunk;
      add_steps(loops[i], std::min(chunk * length, loops[i].extent - length), start);
      if (!is_joined) continue;
      joined[joins++] = i;
      in_chunk *= 2;
    }
    // Each bit of what is left chooses between two such chunks.
    for (int bit = 0; bit < joins; ++bit) {
      const int i = joined[bit];
      add_steps(loops[i], (piece >> bit & 1) * (loops[i].extent % c_.extents[i]), start);
    }
    return {start, piece};
  }

  const Converter& c_;
  bool are_shared_;
};

// Calls visit(offsets, length, rows) for each burst of a piece.
template <class Visit>
void for_each_burst(const Converter& c, bool single_rows, Visit visit) {
  const Loops& loops = c.rows;
  const int32_t cell = c.kernel->cell[kX];
  const int64_t most_rows = single_rows ? 1 : std::max(c.kernel->cell[kY], c.burst_points / c.row);
  int64_t steps[Loops::kCapacity];
  std::fill_n(steps, loops.size(), 0);
  Offsets at{};
  for (int i = 0; i < loops.size();) {
    const auto rows = static_cast<int32_t>(std::min(most_rows, loops[0].extent - steps[0]));
    for (int32_t x = 0, length = 0; x < c.row; x += length) {
      length = c.row - x < c.burst_points + cell ? c.row - x : c.burst_points;
      visit(Offsets{at[kIn] + int64_t{x} * c.kernel->step, at[kOut] + x, at[kSlope]}, length, rows);
    }
    for (i = 0; i < loops.size(); ++i) {
      const int64_t taken = i == 0 ? rows : 1;
      add_steps(loops[i], taken, at);
      if ((steps[i] += taken) < loops[i].extent) break;
      add_steps(loops[i], -std::exchange(steps[i], 0), at);
    }
  }
}

// One thread's work.
class Task {
 public:
  Task(const Converter& converter, const Arguments& arguments, char* buffer)
      : buffer_(buffer), c_(converter), arguments_(arguments), rows_(converter, arguments) {}

  bool run(const Pieces& pieces, int64_t first, int64_t last) {
    choose_rows(last - first);
    if (c_.streams_rows) partial_.emplace();
    Offsets next = pieces.start_of(first);
    for (int64_t piece = first; piece < last; ++piece) {
      const Offsets at = next;
      if (piece + 1 < last) next = pieces.start_of(piece + 1);
      const bool starts_on_line = starts_line(address(kOut, at));
      const bool streams_cells = c_.streams_cells && starts_on_line;
      for (const Operand side : {kIn, kOut}) {
        const bool streams = side == kOut && (streams_cells || (mover_streams() && starts_on_line));
        const int64_t bytes = c_.looks_ahead[side] && !streams ? (next[side] - at[side]) * width_of(side) : 0;
        if (c_.movers[side]) {
          movers_ahead_[side] = bytes;
        } else {
          rows_.look_ahead(side, bytes);
        }
      }
      // A mover writes the output after the kernel has run, so its lines need not come earlier than that.
      if (piece + 1 < last) start_prefetching(kIn, next);
      if (!mover_streams() || !starts_on_line) start_prefetching(kOut, at);
      run_piece(at, streams_cells);
    }
    if (c_.streams_rows) finish_streaming(*partial_);
    if (c_.streams_cells || mover_streams()) fence_streamed_stores();
    return sound_;
  }

 private:
  bool mover_streams() const { return c_.movers[kOut] && c_.movers[kOut]->choice.store == kStreamedCells; }
  int width_of(Operand side) const { return side == kIn ? c_.nest.width : c_.nest.converted_width; }
  char* address(Operand side, const Offsets& at) const {
    return static_cast<char*>(const_cast<void*>(arguments_.memory[side].handle())) +
           at[side] * width_of(side);
  }

  void start_prefetching(Operand side, const Offsets& at) {
    if (c_.sweeps[side].count > 0)
      ahead_[side].start(c_.sweeps[side], address(side, at), nullptr, width_of(side), c_.piece_points);
  }

  void choose_rows(int64_t pieces) {
    if (c_.looks_up) tables_.emplace<RowLookup>(c_, rows_);
    if (pieces < c_.least_pieces_to_try) return;
    const bool is_exact = c_.nest.width == 1 ? tables_.emplace<RowProducts>(c_, rows_).is_exact()
                                             : tables_.emplace<RowsToFp8>(c_, rows_).is_exact();
    if (!is_exact) tables_.emplace<std::monostate>();
  }

  void convert(const char* in, char* out, int64_t index, int32_t length, int32_t rows, StoreForm form) {
    const auto call = [&](auto& way) { return way.call(in, out, index, length, rows, form); };
    if (auto* const lookup = std::get_if<RowLookup>(&tables_)) {
      sound_ &= call(*lookup);
    } else if (auto* const products = std::get_if<RowProducts>(&tables_)) {
      sound_ &= call(*products);
    } else if (auto* const to_fp8 = std::get_if<RowsToFp8>(&tables_)) {
      sound_ &= call(*to_fp8);
    } else {
      sound_ &= call(rows_);
    }
  }

  void run_piece(const Offsets& at, bool streams_cells) {
    char* const converted =
        buffer_ + (c_.movers[kIn] ? round_up(c_.piece_points * width_of(kIn), kLineBytes) : 0);
    const char* const in = c_.movers[kIn] ? buffer_ : address(kIn, at);
    char* const out = c_.movers[kOut] ? converted : address(kOut, at);
    if (c_.movers[kIn])
      sound_ &= run_unstaged(*c_.movers[kIn], {{address(kIn, at), buffer_}}, kIn, movers_ahead_[kIn]);
    int row = 0;
    const bool streams = c_.streams_rows || streams_cells;
    for_each_burst(c_, streams && !streams_cells, [&](const Offsets& burst, int32_t length, int32_t rows) {
      char* const to = out + burst[kOut] * width_of(kOut);
      const char* const from = in + burst[kIn] * width_of(kIn);
      const int64_t index = at[kSlope] + burst[kSlope];
      const size_t bytes = size_t{1} * length * width_of(kOut);
      if (!streams || (c_.kernel->streams_cells && starts_line(to) && bytes % kLineBytes == 0)) {
        for (Prefetcher& ahead : ahead_) ahead.advance(int64_t{length} * rows);
        convert(from, to, index, length, rows, streams ? kStreamingStores : kPlainStores);
        return;
      }
      convert(from, stage_.bytes(), index, length, rows, kPlainStores);
      stream_bytes(to, stage_.bytes(), bytes, row / c_.row, *partial_, ahead_[kIn]);
      ahead_[kIn].advance(length);
      row += length;
    });
    if (c_.movers[kOut])
      sound_ &= run_unstaged(*c_.movers[kOut], {{converted, address(kOut, at)}}, kOut, movers_ahead_[kOut]);
  }

  Stage<kStreamedBurstBytes + kMostStreamedCellBytes> stage_;
  char* buffer_;
  const Converter& c_;
  const Arguments& arguments_;
  RowCaller rows_;
  std::variant<std::monostate, RowLookup, RowProducts, RowsToFp8> tables_;
  int64_t movers_ahead_[2] = {};
  Prefetcher ahead_[2];
  std::optional<PartialLines> partial_;
  bool sound_ = true;
};

// Each kind of buffer has a frame of its own, so that no call has two.
[[gnu::noinline]] bool run_on_stack(const Converter& c, const Arguments& arguments, const Pieces& pieces,
                                    int64_t first, int64_t last) {
  alignas(kLineBytes) char buffer[kBufferBytes];
  return Task(c, arguments, buffer).run(pieces, first, last);
}

[[gnu::noinline]] bool run_on_loan(const Converter& c, const Arguments& arguments, const Pieces& pieces,
                                   int64_t first, int64_t last, Loan& loan) {
  const Loan::Buffer buffer(loan);
  return Task(c, arguments, buffer.bytes()).run(pieces, first, last);
}

}  // namespace

Status run_converter(const Converter& on_stack, const Converter* on_loan, const Arguments& arguments,
                     const Cpu& cpu) {
  RIFFLE_TRY(check_threads(cpu));
  const Nest& nest = on_stack.nest;
  const int64_t bytes = nest.loops.points() * std::max(nest.width, nest.converted_width);
  const int threads = thread_count(on_stack.pieces, bytes, arguments.thread_bytes, cpu);
  Loan loan(on_loan != nullptr && shares_evenly(on_loan->pieces, threads) ? threads : 0);
  const Converter& c = loan.is_granted() ? *on_loan : on_stack;
  const Pieces pieces(c, threads > 1);
  const bool sound = share_out(c.pieces, threads, cpu, [&](int64_t from, int64_t to) {
    const int64_t first = pieces.boundary_before(from);
    const int64_t last = pieces.boundary_before(to);
    if (first == last) return true;
    return loan.is_granted() ? run_on_loan(c, arguments, pieces, first, last, loan)
                             : run_on_stack(c, arguments, pieces, first, last);
  });
  return sound ? Status() : assertion_failed(*c.kernel);
}

}  // namespace riffle::detail::cpu
