#include "gpu/brick.h"

#include <limits>

#include "planning/boxes.h"

namespace riffle::detail::gpu {
namespace {

// Whether every brick is made of whole units of that tensor, such as words, if the first starts on one.
bool has_units(const Loops& loops, const Boxes& boxes, const BoxSteps& steps, Operand side, int64_t unit) {
  int64_t run = 1;
  for (int place = 0; place < loops.size(); ++place) {
    const int i = boxes.loop_at(side, place);
    const int64_t stride = loops[i].stride[side];
    if (run % unit == 0 ? stride % unit != 0 : stride != run) return false;
    if (run % unit != 0) run *= steps[i];
    // The chunks of a loop, of which the last is moved back.
    if (steps[i] < loops[i].extent && (steps[i] * stride | loops[i].extent * stride) % unit != 0)
      return false;
  }
  return run % unit == 0;
}

// What a brick touches in the sectors at the ends of its runs, as a share of half its own bytes in both
// tensors. A shared sector costs the most in the output, or if the brick uses under half of it.
float sector_waste(const Loops& loops, const Boxes& boxes, const BoxSteps& steps, Operand side,
                   const Variant& v) {
  const int64_t points = boxes.run_in(side, steps, 1).points;
  const float bytes = static_cast<float>(points * (v.width + v.width_in(kOut))) / 2;
  const bool is_whole = has_units(loops, boxes, steps, side, kSectorBytes / v.width_in(side));
  const bool is_costly = side == kOut || points * v.width < kSectorBytes / 2;
  return (is_whole ? 0.7F : is_costly ? 1.6F : 1.F) * kSectorBytes / bytes;
}

// That the threads have for each point of the nest.
float slots_of(const Boxes& boxes, const BoxSteps& steps, const Variant& v) {
  return boxes.overlap_of(steps) * static_cast<float>(v.threads * v.cell[kX]) /
         static_cast<float>(boxes.points_in(steps));
}

// Fitted on an H100. Idle and repeated points cost instructions but no traffic, and the cache joins many of
// the sectors that two bricks share.
float cost_of_shape(const Loops& loops, const Boxes& boxes, const BoxSteps& steps, const Variant& v) {
  return (1 + slots_of(boxes, steps, v)) / 2 *
         (1 + sector_waste(loops, boxes, steps, kIn, v) / 4 + sector_waste(loops, boxes, steps, kOut, v) / 2);
}

}  // namespace

bool map_brick(const Nest& nest, const Limits& limits, Mapping& m) {
  const Loops& loops = nest.loops;
  const Variant& v = *m.variant;
  const Boxes boxes(loops);
  if (boxes.has_one_order()) return false;  // a flat kernel does the same with no shared memory
  for (const Operand side : {kIn, kOut}) {
    const int vector = vector_of(v, side);
    if (v.moves_words && (limits.alignment < vector * v.width_in(side) || m.base[side] % vector != 0))
      return false;
  }
  BoxSteps steps{};
  float least = std::numeric_limits<float>::infinity();
  const int most_points = std::min(v.threads * v.cell[kX], kMostSmallPoints);
  boxes.for_each(most_points, vector_of(v, kOut), [&](const BoxSteps& box) {
    const auto suits = [&](Operand side) { return has_units(loops, boxes, box, side, vector_of(v, side)); };
    if (v.moves_words && !(suits(kIn) && suits(kOut))) return;
    const float cost = cost_of_shape(loops, boxes, box, v);
    if (cost < least) steps = box;
    least = std::min(least, cost);
  });
  if (steps[0] == 0) return false;
  // A conversion's time is all in its instructions, so it cannot take less than its slots do.
  m.cost *= nest.converts() ? std::max(least, slots_of(boxes, steps, v)) : least;

  BoxSteps in_shared{};  // each loop's stride there
  for (int i = 0; i < loops.size(); ++i) {
    const int loop = boxes.loop_at(kIn, i);
    in_shared[loop] = m.axis[kY].points();
    m.axis[kY].push_back({steps[loop], {loops[loop].stride[kIn]}});
  }
  Loops others;
  for (int i = 0; i < loops.size(); ++i) {
    const Loop& loop = loops[i];
    m.axis[kX].push_back({steps[i], {in_shared[i], loop.stride[kOut], loop.stride[kSlope]}});
    Loop chunks = loop.outside(steps[i]);
    chunks.extent = divide_up(loop.extent, steps[i]);
    if (loop.extent % steps[i] == 0) {
      others.push_back(chunks);
      continue;
    }
    for (int operand = 0; operand < kOperands; ++operand)
      m.overlap[m.axis[kZ].size()][operand] = (chunks.extent * steps[i] - loop.extent) * loop.stride[operand];
    m.axis[kZ].push_back(chunks);
  }
  for (Loops* axis : {&m.axis[kX], &m.axis[kY], &others}) axis->merge();
  for (const Loop& loop : others) m.axis[kZ].push_back(loop);
  return true;
}

void encode_brick(const Mapping& m, int32_t* scalars) {
  // More bricks in a block spread the decoding further, while there are blocks enough to fill a large device.
  // Single bytes gain 2% from 8 of them, and words lose 5%.
  constexpr int64_t kLeastBlocks = 2000;
  const bool gains_from_many = m.variant->width == 1 && !m.variant->moves_words;
  const int64_t most_bricks = gains_from_many && m.variant->converted_width == 0 ? 8 : 4;
  const Loops& bricks = m.axis[kZ];
  scalars[kBricksInBlock] =
      static_cast<int32_t>(std::clamp<int64_t>(bricks.points() / kLeastBlocks, 1, most_bricks));
  // Neighbouring threads read shared memory this far apart. Only four words or more gain from the swizzle.
  const int64_t apart =
      m.axis[kX].empty() ? 1 : m.axis[kX][0].stride[kIn] * m.variant->width * vector_of(*m.variant, kOut);
  constexpr int kNoSwizzle = 31;  // it shifts every bit of a place out
  scalars[kSwizzleShift] =
      apart % 16 != 0 || apart == 0 ? kNoSwizzle : std::max(5, __builtin_ctzll(apart) - 2);
  for (int cut = 0; cut < std::min(kBrickCuts, bricks.size()); ++cut) {
    int32_t* own = scalars + first_scalar_of_cut(cut);
    own[kChunks] = static_cast<int32_t>(bricks[cut].extent);
    for (const Operand operand : {kIn, kOut, kSlope})
      own[kFirstOverlap + operand] = static_cast<int32_t>(m.overlap[cut][operand]);
  }
}

}  // namespace riffle::detail::gpu
