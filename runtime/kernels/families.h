// The families of kernels: where each expects its tensors to be contiguous. The generators' promises and the
// matching of every back end follow from this one table.
#pragma once

#include <cstdint>

#include "operators/nest.h"

namespace riffle::detail {

// Of a kernel's box.
enum Axis : uint8_t { kX, kY, kZ, kNoAxis };
inline constexpr int kAxes = 3;

enum class Family : uint8_t { rows, tile, weave, unweave, gather, block, strided, brick };
inline constexpr int kFamilyCount = 8;

struct FamilyTraits {
  const char* name;
  Axis input, output;  // along which that tensor's elements are adjacent
  // This axis is one cell of a few elements, the ways. The tensor that is contiguous along it is woven: it
  // goes on through the other axis with no gap.
  Axis ways;
  Axis vectors;  // along which the kernel's planar vectors lie

  constexpr Axis run_axis(Operand operand) const { return operand == kOut ? output : input; }
  constexpr bool is_woven(Operand operand) const { return ways != kNoAxis && run_axis(operand) == ways; }
};

inline constexpr FamilyTraits kFamilies[kFamilyCount] = {
    {"rows", kX, kX, kNoAxis, kX},
    {"tile", kY, kX, kNoAxis, kY},
    {"weave", kY, kX, kX, kY},
    {"unweave", kY, kX, kY, kX},
    {"gather", kNoAxis, kX, kNoAxis, kX},        // contiguous only within a cell, which may be one element
    {"block", kNoAxis, kX, kNoAxis, kX},         // CPU: a pattern says where the bytes of x and y come from
    {"strided", kNoAxis, kNoAxis, kNoAxis, kX},  // CPU: x is one loop, with any strides
    {"brick", kNoAxis, kNoAxis, kNoAxis, kX},    // GPU: generators/brick.h
};
constexpr const FamilyTraits& traits_of(Family family) { return kFamilies[static_cast<int>(family)]; }

inline constexpr const char* kFamilyNames[] = {kFamilies[0].name, kFamilies[1].name, kFamilies[2].name,
                                               kFamilies[3].name, kFamilies[4].name, kFamilies[5].name,
                                               kFamilies[6].name, kFamilies[7].name};

}  // namespace riffle::detail
