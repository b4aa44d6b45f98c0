// What the generators and the dispatcher agree on: the description of a compiled kernel, and its
// arguments. docs/architecture.md explains boxes, cells and the families.
#pragma once

#include <cstddef>
#include <cstdint>

#include "operators/nest.h"

namespace riffle::detail {

// Within one processor family, a target may also run the kernels of those before it.
enum class Target : uint8_t { baseline, avx2, avx512, neon, neon_f16, cuda, opencl };
inline constexpr const char* kTargetNames[] = {"baseline", "avx2", "avx512", "neon",
                                               "neon-f16", "cuda", "opencl"};
inline constexpr int kTargets = 7;
constexpr const char* name_of(Target target) { return kTargetNames[static_cast<int>(target)]; }
constexpr bool is_gpu(Target target) { return target == Target::cuda || target == Target::opencl; }

enum class Algorithm : uint8_t {
  move,      // out = in, optionally through PReLU
  backward,  // PReLU's dx, and partial sums of the slope's gradient
  sum,       // adds partial sums up along y
};

// Where the contiguous runs lie in a kernel's box of x, y and z.
enum class Family : uint8_t {
  rows,     // along x on both sides
  tile,     // along x in the output and along y in the input
  weave,    // a tile whose x is one tiny cell, with the output contiguous over x and y together
  unweave,  // a tile whose y is one tiny cell, with the input contiguous over y and x together
  gather,   // nowhere in the input; in the output, within a cell
  block,    // CPU: the output is contiguous over a short x and y together. A cell is a vector of that run.
};
inline constexpr const char* kFamilyNames[] = {"rows", "tile", "weave", "unweave", "gather", "block"};

// How the slope changes along the axis on which a kernel computes its vectors.
enum class Slope : uint8_t { none, uniform, dense, any };
inline constexpr const char* kSlopeNames[] = {"none", "uniform", "dense", "any"};

enum Axis : uint8_t { kX, kY, kZ };
inline constexpr int kAxes = 3;

struct Variant {
  const char* name = "";
  Target target = Target::baseline;
  Algorithm algorithm = Algorithm::move;
  Family family = Family::gather;
  Number number = Number::bits;
  Slope slope = Slope::none;
  int width = 1;                 // bytes in an element
  int cell[2] = {1, 1};          // elements moved at once along x and y, and so the least extents
  int cells = 0;                 // if not 0, x takes exactly this many cells, which may overlap
  int depth[kAxes] = {0, 0, 0};  // loops that an axis decodes; 0: it reads the table (CPU) or is absent (GPU)
  int block[2] = {0, 0};         // GPU tiles: cells in a block along x and y
  int threads = 0;               // GPU: threads in a block; 0 takes any number
  int shared_bytes = 0;          // GPU
  bool down = false;             // a tile goes along y first; a sum's threads go along z
  bool skips_sums = false;       // backward: gives dx alone
  float cost = 1;                // time for a byte, relative to the other variants of its target
  int (*entry)(void** arguments) = nullptr;  // null for the block family

  // The axis of the kernel's planar vectors, which `slope` describes.
  constexpr Axis vector_axis() const { return family == Family::tile || family == Family::weave ? kY : kX; }
};

// The elements of a cell that lie side by side in the input or the output.
constexpr int run_of(const Variant& v, Operand operand) {
  const bool output = operand == kOut;
  switch (v.family) {
    case Family::rows:
      return v.cell[kX];
    case Family::tile:
      return v.cell[output ? kX : kY];
    case Family::weave:
      return v.cell[kY] * (output ? v.cell[kX] : 1);
    case Family::unweave:
      return v.cell[kX] * (output ? 1 : v.cell[kY]);
    default:
      return output ? v.cell[kX] : 1;
  }
}

// A GPU kernel moves a run in aligned vectors of this many elements.
inline constexpr int kVectorBytes = 16;
constexpr int vector_of(const Variant& v, Operand operand) {
  if (operand == kSlope || operand == kSums) return 1;
  const int run = run_of(v, operand);
  const int power_of_two = run & -run;
  return power_of_two * v.width < kVectorBytes ? power_of_two : kVectorBytes / v.width;
}

// A kernel's entry takes: the launcher (GPU only), in, slope, grad, the table, the scalars, out, and sums
// (backward only). The table holds an offset for each operand, axis and index.
inline constexpr int kTableLength = 512;

// Positions among the scalars, which are all int32. After kFirstLevel come the levels of x, y and z.
inline constexpr int kFirstExtent = 0;
inline constexpr int kOption =
    3;  // GPU backward: whether to write dx; sum: the length of the whole summed axis
inline constexpr int kGroupSize = 4;  // threads in a block, for the GPU kernels that take any number
inline constexpr int kFirstBase = 5;
inline constexpr int kFirstLevel = kFirstBase + kOperands;

// A level is one loop of a decoded axis. Its quotient is the level before's, divided by that loop's extent
// as `(2 * quotient * magic) >> (32 + shift)`; an operand's offset is the sum of quotient * coefficient.
inline constexpr int kMaxDepth = 30;  // enough for any launch, whose size is at most 2^30
inline constexpr int kMagic = 0;
inline constexpr int kShift = 1;
inline constexpr int kFirstCoefficient = 2;
inline constexpr int kLevelScalars = kFirstCoefficient + kOperands;
inline constexpr int kMaxScalars = kFirstLevel + (kMaxDepth + 2) * kLevelScalars;

constexpr int first_scalar_of(const Variant& variant, int axis) {
  int levels = 0;
  for (int before = 0; before < axis; ++before) levels += variant.depth[before];
  return kFirstLevel + levels * kLevelScalars;
}
constexpr int scalar_count(const Variant& variant) { return first_scalar_of(variant, kAxes); }

}  // namespace riffle::detail
