// A nest that converts. Its kernel takes rows that are contiguous on both sides. Where a tensor has none, a
// mover takes each piece between that tensor and a buffer that stays in the nearest caches:
//
//   input -> [mover -> buffer] -> row kernel -> [buffer -> mover] -> output
//
// So every movement goes with every conversion, and memory is passed once. The sides to move and the piece's
// shape are those with the fewest estimated cycles. A kernel reads a channel of pixels of 3 or 4 bytes with a
// step, so those need a mover only to join short rows. Narrow results of bytes may be looked up
// (byte_table.h), and so may fp8 of bf16 (fp8_table.h).
#pragma once

#include <memory>
#include <vector>

#include "cpu/machine.h"
#include "cpu/program.h"
#include "planning/backend.h"
#include "planning/boxes.h"

namespace riffle::detail::cpu {

// Of a task, for both sides together, on its stack. A large tensor may repay a lent one (loan.h).
inline constexpr int kBufferBytes = 24 << 10;
inline constexpr int kMostSpelt = 384;  // elements in a row whose parameters vary
inline constexpr int kStreamedBurstBytes = 4 << 10;
inline constexpr int kByteTables = 4;  // that a task keeps
// A streamed burst may be longer by a remainder that is less than a cell.
inline constexpr int kMostStreamedCellBytes = 512;

struct Converter {
  const Variant* kernel;
  Pointwise pointwise;

  // Every piece has the same shape: the last along a loop overlaps the one before.
  Nest nest;  // in the order of the kernel's rows
  BoxSteps extents;
  int64_t pieces, piece_points;
  std::unique_ptr<Program> movers[2];  // by kIn and kOut; null where the kernel has the tensor itself

  // The kernel's results go past the caches: from its registers, in a piece that starts on a cache line, and
  // otherwise row by row, from there or through a stage.
  bool streams_cells, streams_rows;
  // By kIn and kOut: the cells that take the tensor, the kernel's or a mover's, prefetch its next piece.
  bool looks_ahead[2];
  Sweep sweeps[2];  // or a task does that; empty if not
  bool looks_up;    // the kernel only fills a ByteTable for each index of the parameters

  // A task with at least so many pieces tries RowProducts on bytes, and RowsToFp8 on bf16.
  int64_t least_pieces_to_try = INT64_MAX;
  int32_t lanes_with_slopes = 0;  // RowProducts: so many of a row's first have all the slopes

  // Within a piece. One call of the kernel takes a burst: a part of a row, or some rows of the first loop.
  int32_t burst_points;
  int32_t row;
  Loops rows;
  std::vector<int64_t> row_indices;  // of the parameters along a row, if they vary there
  std::vector<int32_t> table;
};

// A chosen variant that converts is the kernel, and any other the mover. `read_next` is as in Problem.
// `buffer_bytes` is kBufferBytes or kLentBytes.
Status plan_converter(const Part& part, const Choice& choice, const Machine& machine, bool read_next,
                      int buffer_bytes, Converter& converter);

// The input is the part's source. `on_loan` may be null. It runs in the other's place if it has pieces enough
// for the threads, and gets its buffers.
Status run_converter(const Converter& on_stack, const Converter* on_loan, const Arguments& arguments,
                     const Cpu& cpu);

}  // namespace riffle::detail::cpu
