// What the generators and the dispatcher agree on: the description of a compiled kernel, and its
// arguments. docs/architecture.md explains boxes, cells and the families.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/families.h"
#include "kernels/formula.h"

namespace riffle::detail {

// Within one processor family, a target may also run the kernels of those before it.
enum class Target : uint8_t { baseline, avx2, avx512, avx512_fp16, neon, neon_f16, cuda, opencl };
inline constexpr const char* kTargetNames[] = {"baseline", "avx2",     "avx512", "avx512-fp16",
                                               "neon",     "neon-f16", "cuda",   "opencl"};
inline constexpr int kTargets = 8;
constexpr const char* name_of(Target target) { return kTargetNames[static_cast<int>(target)]; }
constexpr int vector_bytes(Target cpu) {
  return cpu == Target::avx512 || cpu == Target::avx512_fp16 ? 64 : cpu == Target::avx2 ? 32 : 16;
}
constexpr bool is_gpu(Target target) { return target == Target::cuda || target == Target::opencl; }

enum class Algorithm : uint8_t {
  move,      // out = in, optionally through PReLU
  backward,  // PReLU's dx, and partial sums of the slope's gradient
  sum,       // adds partial sums up along y
  convert,   // out = a Pointwise of in. `slope` describes the index of its parameters.
};

// How the slope changes along the axis on which a kernel computes its vectors.
enum class Slope : uint8_t { none, uniform, dense, any };
inline constexpr const char* kSlopeNames[] = {"none", "uniform", "dense", "any"};

// The input of a GPU's backward kernel of rows that may have any layout, as it is loaded element by element.
enum class Gathered : uint8_t { none, x, dy };

// The tensors whose rows may start anywhere for a GPU's skewed tile: generators/skewed_tile.cpp.
enum class Realigned : uint8_t { none, output, both };
inline constexpr int kWordBytes = 4, kSectorBytes = 32;
// Of a GPU thread: enough for all its loads to be under way at once.
inline constexpr int kAllowedRegisters = 128;

// As a backward kernel's step: x and dy each have any stride along the row. As a tile's: each element of the
// input is looked up.
inline constexpr int kAnyStep = INT32_MAX;
// Also the step of every tile of pixels.
inline constexpr int kPixelChannels = 3;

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
  bool down = false;             // a tile goes along y first, a sum's threads along z; a block shares loads
  bool skips_sums = false;       // backward: gives dx alone
  float cost = 1;                // time for a byte, relative to the other variants of its target
  int (*entry)(void** arguments) = nullptr;  // null for the block family
  int step = 1;                // from one element of the input's run to the next, or for backward of dy's
  int converted_width = 0;     // as in Nest
  bool streams_cells = false;  // CPU: it has a form with non-temporal stores
  Formulas formulas = Formulas::any;
  OtherWays other_ways = OtherWays::none;
  int gap = 0;  // GPU unweave: elements after each pixel's ways, which it reads and drops
  Gathered gathered = Gathered::none;
  Realigned realigned = Realigned::none;
  // GPU brick: both tensors go in aligned words, and not element by element. One that converts stores four
  // elements at once.
  bool moves_words = false;
  int repeats = 1;              // GPU unweave: the cells of a thread, which lie along z
  int word_bytes = kWordBytes;  // of a skewed tile, or a brick that moves words
  // GPU: the most that a thread gets. With 0, NVIDIA's compiler saves registers by waiting for each few loads
  // before it starts the next. On an H200 that doubles a sum's time, and costs bricks and skewed tiles up to
  // 15%. More than a kernel needs cost as much, as fewer blocks then run at once.
  int registers = 0;
  bool whole_pixels = false;  // CPU tile: its x counts the elements of pixels, and its y the pixels
  bool wide_slopes = false;   // CPU rows of f16: it reads a task's copy of the slopes, which are f32

  // What a nest asks beyond its element and its loops.
  bool takes(const Nest& nest) const {
    // Only the nest's first loop, uncut, tells its own ways from the others.
    const bool has_ways = other_ways == OtherWays::none || joins_rows() ||
                          (nest.all_ways == cell[kX] && nest.loops[0].extent == cell[kX]);
    return converted_width == nest.converted_width && offers(formulas, nest.formulas) &&
           other_ways == nest.other_ways && has_ways && (gap == 0 || nest.can_read_on);
  }
  // GPU: the second of a cell's two rows is another input's.
  constexpr bool joins_rows() const {
    return is_gpu(target) && family == Family::rows && cell[kY] == 2 && other_ways == OtherWays::second_input;
  }
  constexpr bool gathers(Operand operand) const {
    return operand == kIn ? gathered == Gathered::x : operand == kGrad && gathered == Gathered::dy;
  }
  constexpr bool is_skewed() const { return realigned != Realigned::none; }
  constexpr bool realigns(Operand operand) const {
    return operand == kOut ? is_skewed() : operand == kIn && realigned == Realigned::both;
  }
  constexpr bool needs_registers() const { return registers != 0; }
  // From one pixel of the woven tensor to the next.
  constexpr int pitch() const { return cell[traits_of(family).ways] + gap; }

  constexpr int width_in(Operand operand) const {
    return operand == kOut && converted_width != 0 ? converted_width : width;
  }

  constexpr int slope_width() const { return wide_slopes ? 4 : width; }

  // The axis of the kernel's planar vectors, which `slope` describes.
  constexpr Axis vector_axis() const { return traits_of(family).vectors; }
  // CPU: it moves one element at a time, so its output need have no runs.
  constexpr bool is_scalar() const { return family == Family::gather || family == Family::strided; }
  // CPU: the table has each operand's stride along x, at index 1.
  constexpr bool is_strided() const {
    return family == Family::strided || (family == Family::rows && step == kAnyStep);
  }
  constexpr bool is_gathering_tile() const { return family == Family::tile && step == kAnyStep; }
  constexpr bool moves_pixels() const { return whole_pixels; }
  constexpr bool reads_table() const { return !is_gpu(target) && algorithm != Algorithm::sum; }
};

inline constexpr int kLookedUp = INT32_MIN;

// How far a tensor's offset moves with each step along an axis, if the family promises that.
constexpr int step_along(const Variant& v, Operand operand, Axis axis) {
  const FamilyTraits& family = traits_of(v.family);
  if (axis == kZ || (v.family == Family::gather && v.cell[kX] == 1)) return kLookedUp;
  if (axis != family.run_axis(operand)) return family.is_woven(operand) ? v.pitch() : kLookedUp;
  return operand == (v.algorithm == Algorithm::backward ? kGrad : kIn) ? v.step : 1;
}

// The elements of a cell that lie side by side in the input or the output.
constexpr int run_of(const Variant& v, Operand operand) {
  const FamilyTraits& family = traits_of(v.family);
  if (family.is_woven(operand)) return v.pitch() * v.cell[family.vectors];
  return family.run_axis(operand) == kNoAxis ? 1 : v.cell[family.run_axis(operand)];
}

// Whether a CPU kernel has a form that prefetches the lines which it stores to. Under 32 bytes a store, that
// costs more than it saves on Sapphire Rapids. No ARM processor was timed with it.
constexpr bool can_prefetch_stores(const Variant& v) {
  if (v.target > Target::avx512_fp16 || v.moves_pixels() || v.is_gathering_tile()) return false;
  return v.family == Family::block || run_of(v, kOut) * v.width >= 32;
}

// Whether a CPU kernel's cells can prefetch their own place in the next strip, however they store.
constexpr bool can_look_ahead(const Variant& v) {
  return v.family == Family::tile && !v.is_gathering_tile() &&
         (v.target == Target::avx2 || v.target == Target::avx512);
}

// Whether they can do so in the input, but only while they stream.
constexpr bool can_look_ahead_streaming(const Variant& v) {
  return v.streams_cells && v.algorithm == Algorithm::move && v.family != Family::tile && v.step == 1 &&
         v.other_ways == OtherWays::none;
}

// Whether backward's cells can prefetch x and dy. That doubles a kernel's size, so the rarer ones go without.
constexpr bool can_look_ahead_backward(const Variant& v) {
  return v.algorithm == Algorithm::backward && v.family == Family::rows && v.step == 1 &&
         v.number != Number::f64 && (v.target == Target::avx2 || v.target == Target::avx512);
}

// A GPU kernel moves a run in aligned vectors of this many elements.
inline constexpr int kVectorBytes = 16;
constexpr int vector_of(const Variant& v, Operand operand) {
  if (operand == kSlope || operand == kSums || v.gathers(operand) || v.realigns(operand)) return 1;
  if (operand == kIn && v.step == 0) return 1;
  if (v.moves_words && operand == kOut && v.converted_width != 0) return 4;
  if (v.is_skewed() || v.moves_words) return v.word_bytes / v.width;
  const int run = run_of(v, operand);
  const int power_of_two = run & -run;
  return std::min(power_of_two, kVectorBytes / v.width_in(operand));
}

// A kernel's entry takes: the launcher (GPU only), in, slope, grad, the table, the scalars, the terms
// (convert only), out, and sums (backward only). The table has a row of offsets for each operand: those along
// x, then y, then z. It must fit a small stack, so the kernels with more operands have shorter rows.
inline constexpr int kTableDepth = 64;
constexpr int table_length(const Variant& v, int axis) {
  if (axis == kZ) return kTableDepth;
  return v.family == Family::block ? 1 : v.number == Number::bits ? 576 : 288;
}
constexpr int first_offset_of(const Variant& v, int axis) { return axis * table_length(v, kX); }
constexpr int table_row(const Variant& v) { return first_offset_of(v, kZ) + kTableDepth; }

// Positions among the scalars, which are all int32. From kFirstLevel, a kernel that reads the table has
// the point at which its box starts, and any other the levels of x, y and z.
inline constexpr int kFirstExtent = 0;
// GPU backward: whether to write dx. Sum: the length of the whole summed axis. Others on the CPU: which of
// the following forms to run.
inline constexpr int kOption = 3;
enum StoreForm : int32_t { kPlainStores, kPrefetchingStores, kStreamingStores };
inline constexpr int kGroupSize = 4;  // threads in a block, for the GPU kernels that take any number
inline constexpr int kFirstBase = 5;
inline constexpr int kFirstLevel = kFirstBase + kOperands;
inline constexpr int kFirstStart = kFirstLevel;

// A level is one loop of a decoded axis. Its quotient is the level before's, divided by that loop's extent
// as `(quotient * magic) >> (32 + shift)`; an operand's offset is the sum of quotient * coefficient.
// Along a small axis each quotient comes straight from the index, as `(index * magic) >> 32`.
constexpr bool is_small_axis(const Variant& v, int axis) { return v.family == Family::brick && axis != kZ; }
inline constexpr int kMostSmallPoints = 1 << 16;
inline constexpr int kMaxDepth = 30;  // enough for any launch, whose size is at most 2^30
inline constexpr int kMagic = 0;
inline constexpr int kShift = 1;
inline constexpr int kFirstCoefficient = 2;
inline constexpr int kLevelScalars = kFirstCoefficient + kOperands;
inline constexpr int kMaxScalars = kFirstLevel + (kMaxDepth + 2) * kLevelScalars + kFormulaScalars;

constexpr int first_scalar_of(const Variant& variant, int axis) {
  int levels = 0;
  for (int before = 0; before < axis; ++before) levels += variant.depth[before];
  return kFirstLevel + levels * kLevelScalars;
}
constexpr int first_formula_scalar(const Variant& variant) {
  return variant.reads_table() ? kFirstStart + kAxes : first_scalar_of(variant, kAxes);
}
// A weave with padding has these in the place of a formula.
inline constexpr int kOwnWays = 0, kPaddingBits = 1, kPaddingScalars = 2;
inline void encode_padding_ways(const Nest& nest, int32_t* scalars) {
  scalars[kOwnWays] = nest.own_ways;
  scalars[kPaddingBits] = nest.padding_bits;
}
// A skewed tile has these in its place: its blocks along x, and the elements from the input's buffer to its
// end.
inline constexpr int kBlocksInRow = 0, kInputLength = 1, kSkewScalars = 2;
// A kernel that reads the table has these last: the bytes from each cell to what it prefetches, in the input
// and the output. Backward has dy in the output's place.
inline constexpr int kAheadScalars = 2;
inline constexpr Operand kGradAhead = kOut;
constexpr int first_ahead_scalar(const Variant& variant) {
  return first_formula_scalar(variant) +
         (variant.algorithm == Algorithm::convert ? kFormulaScalars : kPaddingScalars);
}
// A brick's own scalars come last. It has a part of at most two loops. The last chunk of each is moved back
// by an overlap in each tensor, so that it ends with the loop.
inline constexpr int kBricksInBlock = 0, kSwizzleShift = 1, kBrickCuts = 2;
inline constexpr int kChunks = 0, kFirstOverlap = 1;  // of a cut
constexpr int first_scalar_of_cut(int cut) { return 2 + cut * (kFirstOverlap + kSlope + 1); }
constexpr int first_brick_scalar(const Variant& variant) {
  return first_formula_scalar(variant) + (variant.algorithm == Algorithm::convert ? kFormulaScalars : 0);
}
constexpr int scalar_count(const Variant& variant) {
  if (variant.family == Family::brick) return first_brick_scalar(variant) + first_scalar_of_cut(kBrickCuts);
  if (variant.reads_table()) return first_ahead_scalar(variant) + kAheadScalars;
  if (variant.is_skewed()) return first_formula_scalar(variant) + kSkewScalars;
  if (variant.other_ways == OtherWays::padding) return first_formula_scalar(variant) + kPaddingScalars;
  return first_formula_scalar(variant) + (variant.algorithm == Algorithm::convert ? kFormulaScalars : 0);
}

// A kernel's buffers are the operands, and then the terms.
inline constexpr int kFirstTerm = kOperands;
inline constexpr int kBuffers = kFirstTerm + kTerms;
// Forward kernels have other uses for the places of backward's operands. A weave takes a second input, and a
// skewed tile, which has its tensors as words, takes them again as elements.
inline constexpr Operand kSecondInput = kGrad;
inline constexpr Operand kInputElements = kGrad, kOutputElements = kSums;

}  // namespace riffle::detail
