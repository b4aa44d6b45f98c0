// Schedules for CUDA and OpenCL. gpu_variants.cpp chooses their parameters.
//
// All but the tiles and bricks are flat: a thread moves one cell, and one axis takes every loop that the cell
// does not. `depth` is the number of loops that this axis can decode, and `cost` the time for a byte beside a
// copy's.
#pragma once

#include "schedules/catalog.h"

namespace riffle::schedules::gpu {

struct Flat {
  int lanes;     // adjacent elements of the output
  int rows = 1;  // cells that lie a fixed distance apart, and share one decoding
  int depth = 4;
  float cost = 1;
};
Declaration rows(Target target, Element element, Flat parameters);
Declaration gather(Target target, Element element, Flat parameters);
// Rows that repeat one element of the input.
Declaration broadcast(Target target, Width width, Flat parameters);
// A thread goes through a few rows that share their part of the input, such as the planes of its pixels. The
// planner chooses how many.
Declaration gather_rows(Target target, Convert widths, Flat parameters);

struct Weave {
  int ways, lanes;
  float cost = 1;
  int depth = 5;
  int gap = 0;      // unweave: elements after each pixel's ways, such as its alpha
  int repeats = 1;  // unweave: cells that lie a fixed distance apart, and share one decoding
};
Declaration weave(Target target, Element element, Weave parameters);
Declaration unweave(Target target, Element element, Weave parameters);

struct Tile {
  int x, y;              // a cell, which one thread transposes in registers
  int block_x, block_y;  // cells in a block
  int threads = 0;       // if not 0, the block goes through shared memory; otherwise a thread has one cell
  bool down = false;     // neighbouring blocks are neighbours in the input, not in the output
  float cost = 1;
  int registers = 0;  // as in Variant
};
Declaration tile(Target target, Element element, Tile parameters);

// A tile whose rows may start anywhere: generators/skewed_tile.cpp. It has `threads`, and never goes down. A
// cell's sides are whole words.
Declaration skewed_tile(Target target, Width width, Realigned realigned, Tile parameters);

// Any permutation through shared memory, element by element there: generators/brick.h.
struct Brick {
  int points;  // of a brick, for each thread
  int threads = 256;
  float cost = 1;
  bool words = false;  // it loads and stores aligned words, and so takes only shapes that have them
  int word_bytes = detail::kWordBytes;  // or 2
  int registers = 0;                    // as in Variant
};
Declaration brick(Target target, Element element, Brick parameters);

struct Backward {
  int lanes;
  int rows = 1;  // whose loads are in flight together; the last ones may be idle
  int depth = 4;
  bool skips_sums = false;
  Gathered gathered = Gathered::none;
  bool one_sum = false;  // the lanes have one slope, and go into one sum
};
Declaration backward(Target target, Number number, Backward parameters);
// With `down`, neighbouring threads share a slope.
Declaration sum(Target target, Number number, bool down = false);
// A block of threads shares one sum, of thousands of terms.
Declaration block_sum(Target target, Number number);

}  // namespace riffle::schedules::gpu
