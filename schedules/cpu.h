// Schedules for processors with vector registers. x86.cpp and arm.cpp choose their parameters.
#pragma once

#include "schedules/catalog.h"

namespace riffle::schedules::cpu {

// In all of these, `bias` scales the time that the planner expects of the variant.

struct Rows {
  int lanes;
  int cells = 0;  // a row is this many vectors, with no loop; 0: any length
  float bias = 1;
  int step = 1;  // in the input, from one element to the next: 0 is a broadcast, and -1 a reversal
};
// For plain movement with a step of 1 the element is a byte, whatever the tensor's type.
Declaration rows(Target target, Element element, Rows parameters);

// PReLU on long rows of f16. The task has widened its copy of the slopes, which saves each cell a quarter of
// its arithmetic.
Declaration rows_with_wide_slopes(Target target, int lanes);

struct Tile {
  int x, y;           // elements in each stored vector, and in each loaded one
  bool down = false;  // finish the input's rows before the output's
  float bias = 1;
  int step = 1;  // up to 4, from one element of the input's rows to the next
};
Declaration tile(Target target, Element element, Tile parameters);

// Transposes whole pixels of three elements, which are 1 or 2 bytes each.
struct PixelTile {
  int x, y;  // pixels in each stored row, and in each loaded one
  float bias = 1;
};
Declaration pixel_tile(Target target, Width width, PixelTile parameters);

// A tile for an input with any strides. It goes down `lanes` rows, loads an element of each, and stores those
// as one vector.
Declaration gathering_tile(Target target, Width width, int lanes);

struct Weave {
  int ways, lanes;
  float bias = 1;
};
// `ways` rows into one, and one into `ways` rows.
Declaration weave(Target target, Element element, Weave parameters);
Declaration unweave(Target target, Element element, Weave parameters);

// Adds a form with non-temporal stores to a kernel on AVX2 or AVX-512, if its stores
// fill cache lines.
Declaration streaming(Declaration declaration);

// Any permutation that repeats every few bytes, in vectors of 16, 32 or 64 bytes. On AVX-512 it needs
// VBMI. It has no schedule: runtime/cpu/block/kernel.h says why.
struct Block {
  int lanes;
  float bias = 1;
  bool down = false;  // with 64 lanes: it loads each vector of the input once, for all that take from it
};
Declaration block(Target target, Block parameters);

// One element at a time, along a loop with any strides, `lanes` of them in each turn.
struct Strided {
  int lanes;
  bool pixels = false;  // each lane is three elements, which lie side by side in the output
};
Declaration strided(Target target, Width width, Strided parameters);

// One element at a time, for any loops.
Declaration gather(Target target, Element element);

// PReLU backward on contiguous rows, or with one lane and Slope::any on anything. With a `dy_step` of 0,
// dy is the same along each row. With kAnyStep, only dx has contiguous rows.
Declaration backward(Target target, Prelu prelu, int lanes, int dy_step = 1);
Declaration sum(Target target, Number number);

// PReLU, and its backward, along any one loop. Their vectors are loaded and stored element by element.
Declaration strided_prelu(Target target, Prelu prelu, int lanes);
Declaration strided_backward(Target target, Prelu prelu, int lanes);

// Rows through a Pointwise. The movers above bring any other layout into rows. With a step, it takes one
// channel out of pixels of so many bytes.
Declaration convert(Target target, Convert widths, int lanes, int step = 1);
// The same for the three colours of those pixels at once, which share their loads.
Declaration convert_colours(Target target, Convert widths, int lanes, int step);

// Every pair of widths, in rows of `lanes` or more.
void add_conversions(Catalog& catalog, Target target, int lanes);

// A single conversion between two widths, also from pixels of 3 or 4 bytes straight into planes.
void add_hot_conversions(Catalog& catalog, Target target, int lanes);

// Weaves that take two parts of a chain at once, on vectors of `bytes`.
void add_joined_weaves(Catalog& catalog, Target target, int bytes);

// What every processor needs in order to serve every call.
void add_fallbacks(Catalog& catalog, Target target);

// Rows of 2 to 32 bytes.
void add_short_rows(Catalog& catalog, Target target);

// Rows whose input is broadcast, reversed or every second element, on vectors of `bytes`.
void add_stepped_rows(Catalog& catalog, Target target, int bytes);

// Rows with any other steps.
void add_strided_rows(Catalog& catalog, Target target);

// Transpositions with any steps.
void add_gathering_tiles(Catalog& catalog, Target target);

// Backward for any layout of x and dy.
void add_strided_backward(Catalog& catalog, Target target, Number number, int lanes);

// PReLU and its backward for any layout of the output too.
void add_strided_prelu(Catalog& catalog, Target target, Number number, int lanes);

// PReLU, alone and fused with the movements that networks put beside it, on vectors of `bytes`.
void add_prelu(Catalog& catalog, Target target, Number number, int bytes);

}  // namespace riffle::schedules::cpu
