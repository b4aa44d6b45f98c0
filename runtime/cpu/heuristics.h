// Every rule that decides a CPU plan by speed. None of them can change a result. heuristics.cpp names the
// processors and the cases behind each, and the files of tests/golden show what a change does.
#pragma once

#include "cpu/machine.h"
#include "cpu/program.h"
#include "planning/boxes.h"

namespace riffle::detail::cpu {

// Grouping loops

bool joins_alike_rows(const Nest& nest);
// `uses` is how often each slope's copy is read.
bool joins_planes(int64_t plane, int64_t uses);
bool is_short_row(Slope slope, int64_t row);
bool repays_slope_copy(int64_t uses);
bool is_short_gather(int64_t x);
// Where both sides of a tile want a loop.
bool output_grows_first(int64_t x, int64_t y, int width);
// The power of two, up to a page, by which a tile's rows lie apart in effect; 0 if a set has room for them
// all.
int conflict_stride(const Nest& nest, const Group& rows, Operand operand);
bool repays_planning(int64_t tensor_bytes);
// Of a block's y. The nest counts in bytes.
int steps_in_pattern(int vector, const Nest& nest, const Grouping& block);
// Of a block with at most so many loops in x. It has no steps if none can go down.
Repeat repeat_going_down(const Nest& nest, int most_loops);

// Ranking kernels

// What is the same for every kernel of a call.
struct Situation {
  Situation(const Forms& all, const Machine& host, Placement where)
      : forms(all), machine(host), placement(where), bytes(all.elements().bytes()) {}

  const Forms& forms;
  const Machine& machine;
  Placement placement;
  int64_t bytes;
};

// Cycles for a byte. They only have to rank the kernels of one call.
struct Estimate {
  float cell;         // of the kernel alone
  float overlap = 1;  // a factor for the points that its last cells move again
  float cache = 1;    // a factor for how it meets the caches

  float cycles() const { return cell * overlap * cache; }
};
Estimate estimate(const Match& match, const Situation& situation);
// No estimate is lower, so a kernel that cannot win need not be matched.
inline float least_cycles(const Variant& variant) { return variant.cost; }
// A block with more windows for each byte takes more than these cycles.
float most_windows(const Variant& block, float cycles);

// Cutting

// What a kernel call moves, except for a tile. Its input and output fit the first-level cache.
inline constexpr int64_t kStripBytes = 16 << 10;

// Forward. Small calls cost more, so it may be twice that.
int64_t strip_bytes(int64_t tensor_bytes, const Choice& choice);

// Forward.
bool repays_stacking(const Match& match);

// Backward: the bytes of a stack, of a strip that grows along loops which share their slopes, and of one that
// grows along a loop which does not.
struct BackwardStrips {
  int64_t stack, sharing_slopes, across_slopes;
};
BackwardStrips backward_strips(const Match& match);

// Backward's cells prefetch what they will read at least about so many bytes later. In a tensor that they
// read in runs, each a step from the last, this gives the distance.
inline constexpr int64_t kBackwardLeadBytes = 4 << 10;
int64_t backward_ahead(int64_t run, int64_t step);

// Whether the output is left in the caches for the program's next step.
bool stays_for_reader(const Variant& variant, const Situation& situation);
// Fills in whatever the choice leaves open.
Prefetching complete_blocking(const Match& match, const Situation& situation, Choice& choice);
// Whether an output that does not start on a cache line needs another choice, or is faster with one.
bool differs_off_lines(const Choice& choice, const Situation& situation);
Staging staging_of(const Match& match, const Situation& situation, const Choice& choice);
bool repays_overlap(int64_t chunk, int64_t overlap);
// Of a program that has its strips.
int64_t burst_bytes(const Program& program);
int64_t rows_in_burst(const Variant& variant, int cell_rows);
// Backward: the least of a column that one task adds up.
int64_t segment_bytes(int64_t slopes, Placement placement);

// Two kernels

inline constexpr int64_t kTandemPieceBytes = 192 << 10;
// Beyond those of its two kernels, for each byte.
float tandem_cycles(int64_t bytes, int64_t pieces, const Machine& machine);
bool may_repay_tandem(int64_t bytes, float fused_cycles);
// Backward that first moves x or dy into dx.
bool repays_relayout(int64_t bytes);
bool fills_a_vector(int64_t row);
bool is_short_for_backward(const Nest& nest, int64_t row);
bool repays_joining(const Nest& nest, int64_t row, int64_t joined_row);

// Whether a converting kernel should take rows of this length, where another way gives it `longest`.
bool converts_in_rows(int64_t row, int64_t longest);

// How a conversion meets the memory.
// Cycles for an element: of starting pieces and their runs in memory, and of the kernel.
float piece_cycles(const Nest& nest, const Boxes& boxes, const BoxSteps& piece, const Machine& machine);
float row_cycles(const Variant& kernel, int64_t row);
// Whether one call should convert a row of each of the three colours.
bool repays_joining_colours(int64_t row);
// Whether to search again, where the best of the largest pieces overlap by this factor.
bool repays_smaller_pieces(float overlap);

struct ConvertingWays {
  bool looks_ahead[2];    // by kIn and kOut: the kernel prefetches the next piece, where it has the tensor
                          // itself
  bool tiles_look_ahead;  // so does a mover that is a tile
  bool sweeps;            // a task prefetches what another mover takes
  bool sweeps_near;       // as in Sweep
  bool streams_rows;      // of the kernel
  StoreMode mover_store;
  bool joins_colours;  // a kernel may take the three colours of pixels at once, and then cannot stream
};
ConvertingWays converting_ways(const Nest& nest, const Machine& machine, bool read_next);
// Whether a conversion with such a mover should have pieces that fill a lent buffer.
bool repays_loan(const Nest& nest, Family mover, const Machine& machine);
// Whether those pieces are enough for so many threads.
inline bool shares_evenly(int64_t pieces, int threads) {
  return threads <= 1 || pieces >= int64_t{4} * threads;
}
// Whether to look the results up, if each ByteTable serves so many elements.
bool repays_byte_table(const Variant& kernel, int64_t uses);
// Of each lane that RowProducts has to check first. With so many, Zen 5 gains a sixth.
inline constexpr int64_t kLeastUsesOfProducts = 512;
// Elements that repay the filling of an Fp8Table.
inline constexpr int64_t kLeastUsesOfFp8Table = 32 << 10;
bool is_row_to_stream(int64_t row_bytes);
// Of a mover whose output stays in the caches.
StoreMode cached_store(const Machine& machine);
inline constexpr int kPrefetchedBurstPoints = 1024;

}  // namespace riffle::detail::cpu
