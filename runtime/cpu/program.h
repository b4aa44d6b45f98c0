// A CPU plan. The nest is cut into strips, each one kernel call on a box that fits the first-level cache, and
// the levels count through the strips. It is plain data, so a one-shot call keeps it on its stack.
#pragma once

#include "cpu/pattern.h"
#include "cpu/slope_copy.h"
#include "planning/backend.h"
#include "planning/kernel_arguments.h"

namespace riffle::detail::cpu {

// Each task's scratch memory, which is on its stack, beside kSlopeBytes.
inline constexpr int kStageBytes = 40 << 10;
inline constexpr int kSumBytes = 16 << 10;

struct Level {
  int64_t count;
  int64_t step[kOperands];  // in bytes
  int axis;                 // whose outermost loop this level cuts into chunks, or -1
  int32_t last_extent;      // of that axis, in the last chunk
};

// A strip of one tensor as contiguous runs: along `inner`, and with `joined` along `middle` too.
struct Runs {
  Axis inner, middle, outer;
  bool joined;
};

// Backward. A tile is the strips that share their slopes, which the first levels count through. A task adds
// up one part of a tile. The parts depend on the problem alone, so the sums do not depend on the threads.
struct Reduction {
  const Variant* finish = nullptr;   // into dslope
  const Variant* partial = nullptr;  // into the workspace
  int64_t tile_strips = 1, tiles = 1, parts = 1;
  int axis = -1;       // along which a strip's slopes differ; -1: there are `slopes` of them
  int32_t slopes = 1;  // the most in a strip
  int32_t slope_step = 1, terms = 1, term_step = 1;  // where a slope's accumulators lie
  int32_t out_step = 0;                              // between slopes in dslope
};

struct Program {
  Choice choice;  // with every decision made
  int operands;
  int64_t bytes;
  bool computes, empty, writes_out;
  bool ragged;  // cells overlap, so that in place a direct store would be read again

  int32_t extent[kAxes];  // of every strip but a level's last
  int32_t most[kAxes];
  int32_t slice;                             // if not 0, the stage takes about this much of y at a time
  int32_t base[kOperands], span[kOperands];  // the kernel's buffers, in elements
  int64_t origin[kOperands];                 // the first strip, in bytes from each tensor's first element
  int64_t strips;
  int level_count;
  Level levels[Loops::kCapacity];

  SlopeCopy slope_copy;
  Runs in_runs, out_runs;
  Reduction reduction;

  Pattern pattern;  // of the block family
  Table table;
  int32_t out_table[kAxes][kTableLength];  // the output's own offsets, when the kernel writes to the stage

  bool staged() const { return choice.store != kDirect; }
  size_t workspace_size() const;
};

// What is known of a call's memory, beyond its nest.
struct Placement {
  bool in_place = false;    // it keeps the strips, and stages the output only if it must
  bool misaligned = false;  // the output does not start on a cache line
  bool read_next = false;   // as in Problem
  bool fine_parts = false;  // likewise
};

Status make_program(const Nest& nest, const Choice& choice, Placement placement, Program& program);

Status run_program(const Program& program, const Arguments& arguments, const Cpu& cpu);

// Only kernels that were built with assertions can fail.
Status assertion_failed(const Variant& variant);

}  // namespace riffle::detail::cpu
