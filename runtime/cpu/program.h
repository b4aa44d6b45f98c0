// A CPU plan: the nest, cut into strips. It is plain data, so a one-shot call keeps it on its stack.
#pragma once

#include <utility>

#include "cpu/match.h"
#include "cpu/slope_copy.h"
#include "planning/choice.h"

namespace riffle::detail::cpu {

// What is known of a call's memory, beyond its nest.
struct Placement {
  bool in_place = false;          // the output is one of the inputs
  bool misaligned = false;        // the output does not start on a cache line
  bool read_next = false;         // as in Problem
  bool fine_segments = false;     // likewise
  bool is_part_of_large = false;  // the output is a piece of one that goes past the caches
  bool is_converted = false;      // one tensor is the buffer of a conversion's piece
};

// One of the loops that count through the strips.
struct Counter {
  int64_t count;
  int64_t step[kOperands];  // in bytes
  int axis;                 // whose outermost loop it cuts into chunks, or -1
  int32_t last_extent;      // of that axis, in the last chunk
};

// A strip's loops in one tensor, by increasing stride: the order in which it is prefetched.
struct Sweep {
  static constexpr int kCapacity = 8;  // of more loops, only the first step is prefetched

  struct Step {
    int32_t stride;  // in elements
    int32_t count;   // of steps; with an axis, of that axis's points in one step
    int axis;        // whose extent the steps follow, or -1
  };

  int count;
  bool near;  // into the first-level cache, and not only the second
  Step loops[kCapacity];
};

// Backward. A column is the strips that share their slopes, which the first counters count through. A task
// adds up one segment of a column. The segments depend on the problem alone, so the sums do not depend on the
// threads.
struct Reduction {
  const Variant* finish = nullptr;   // into dslope
  const Variant* partial = nullptr;  // into the workspace
  int64_t column_strips = 1, columns = 1, segments = 1;
  bool sums_x = false;  // an accumulator gets the terms of a whole row, and not one of each row
  int axis = -1;        // along which a strip's slopes differ; -1: there are `slopes` of them
  int32_t points = 1;   // of that axis, for each slope
  int32_t slopes = 1;   // the most in a strip
  int32_t slope_step = 1, terms = 1, term_step = 1;  // where a slope's accumulators lie
  int32_t out_step = 0;                              // between slopes in dslope

  int32_t slopes_in(const int32_t* extent) const { return axis < 0 ? slopes : extent[axis] / points; }
};

// How the next strip is prefetched, if the choice wants that.
struct Prefetching {
  int64_t least_share;  // of a thread, in bytes; its own cache holds a smaller one
  bool near;            // as in Sweep
  // Each asks for its own place in that strip, or in backward for one at a fixed distance. Otherwise a
  // Prefetcher sweeps over the strip.
  bool by_cells;
};

// How the stage is used, if the choice wants one.
struct Staging {
  int32_t bytes;  // the most that a burst takes of it
  // A streamed tile's strips overlap by a cache line along x, and each stores the lines that start in its own
  // part of a row. So no cut leaves a part of a line, which would have to be read from memory first.
  bool overlaps_strips;
};

// Whole strips that follow each other in the first counter may run as one: a stack, which is so many times as
// long on one axis. So the strips can be small enough to share among threads, and a call of the kernel large.
struct Stacking {
  Axis axis = kZ;
  int32_t most = 1;  // strips
};

struct Program {
  Choice choice;  // with every decision made
  Prefetching prefetching;
  Staging staging;
  Stacking stacking;
  int operands;
  int64_t bytes;
  bool computes, empty, writes_out;
  bool overlaps;  // some cells do, so that in place a direct store would be read again
  int32_t padding_scalars[kPaddingScalars];
  bool staged;             // the kernel writes to the stage
  bool differs_off_lines;  // as in heuristics.h

  int32_t extent[kAxes];  // of every strip but a counter's last
  int32_t most[kAxes];    // of any strip or stack
  int32_t cell[kAxes];    // the least extents of a call
  int32_t burst[kAxes];   // the usual ones
  int32_t stage_stride[kAxes];
  bool joins_rows;        // in the output, y goes on where x ends
  int32_t strip_overlap;  // the points along x that a strip shares with the next

  int32_t base[kOperands], span[kOperands];  // the kernel's buffers, in elements
  int64_t origin[kOperands];                 // the first strip, in bytes from each tensor's first element
  int64_t strips;
  int counter_count;
  Counter counters[Loops::kCapacity];

  Sweep in_sweep, out_sweep, grad_sweep;
  int64_t in_ahead, grad_ahead;  // backward: the bytes from a cell to what it prefetches
  SlopeCopy slope_copy;
  Reduction reduction;

  // The kernel's table. After its operands' rows comes one more: the output's, where the kernel has the
  // stage's.
  static constexpr int kTableEntries = 3840;
  union {
    int32_t entries[kTableEntries];
    struct {  // a block looks up z alone, which leaves room for its pattern
      int32_t entries[3 * (kTableDepth + 2)];
      Pattern pattern;
    } block;
  };

  const Variant& variant() const { return *choice.variant; }
  const int32_t* table() const { return variant().family == Family::block ? block.entries : entries; }
  // Whether a call in place needs another program, or is faster with one.
  bool differs_in_place() const {
    return overlaps || staged || choice.store == kStreamedCells || choice.prefetch != kNoPrefetch;
  }
  bool prefetches_output() const {
    return choice.prefetch == kPrefetchBoth && !is_streamed(choice.store) && writes_out;
  }
  bool backward() const { return variant().algorithm == Algorithm::backward; }
  int table_index(int row, int axis) const {
    return row * table_row(variant()) + first_offset_of(variant(), axis);
  }
  const int32_t* offsets(int row, int axis) const { return table() + table_index(row, axis); }
  int32_t* offsets(int row, int axis) {
    return const_cast<int32_t*>(std::as_const(*this).offsets(row, axis));
  }
  size_t workspace_size() const {
    const Reduction& r = reduction;
    return r.finish == nullptr || r.segments == 1 ? 0 : r.columns * r.segments * r.slopes * r.partial->width;
  }
  // How several slopes are grouped into columns, and so the workspace's size, differs between kernels and
  // releases. A caller who brings less gets each column in one segment.
  bool can_spare_workspace() const { return reduction.slopes > 1 || reduction.columns > 1; }
  int64_t segments_within(size_t workspace) const {
    return workspace < workspace_size() ? 1 : reduction.segments;
  }
};

}  // namespace riffle::detail::cpu
