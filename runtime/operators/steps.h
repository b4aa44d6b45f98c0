// What permutations, PReLU and packing do to a tensor's axes, and the checks of their arguments.
#pragma once

#include "operators/nest.h"
#include "operators/problem.h"

namespace riffle::detail {

// A permutation: a way to split the axes, and an order to put the pieces in.
struct Rearrangement {
  static constexpr int kMaxPieces = kMaxRank + 2;  // a pixel shuffle splits three axes into five

  // The input's elements in row-major order, as pieces of its axes. None: the order does not change.
  int count = 0;
  int64_t extent[kMaxPieces];
  int order[kMaxPieces];  // the result's i-th piece is the input's order[i]-th
};

// Checks a reshape, a transposition or a shuffle of `shape`, which becomes the result's.
Status rearrange(const Step& step, DType dtype, Dims& shape, Rearrangement& result);

// Checks a PReLU's slope, and gives for each axis of x the slope's axis that runs along it, or -1.
Status match_slope(const Step& step, DType dtype, const Dims& shape, Dims& slope_axes);

// Of a type that PReLU takes.
Number number_of(DType dtype);

// Checks pack_channels or unpack_channels of `shape`, and spells it in simpler steps.
Status spell_packing(const Step& step, DType dtype, const Dims& shape, std::vector<Step>& steps);

}  // namespace riffle::detail
