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

// The runs of a brick in one tensor.
struct Runs {
  Runs(const Loops& loops, const Boxes& boxes, const BoxSteps& steps, Operand side, const Variant& v) {
    const int64_t points = boxes.run_in(side, steps, 1).points;
    sector_share = 2.F * kSectorBytes / static_cast<float>(points * (v.width + v.width_in(kOut)));
    fill_sectors = has_units(loops, boxes, steps, side, kSectorBytes / v.width_in(side));
    are_tiny = points * v.width < kSectorBytes / 2;
  }

  float sector_share;  // a sector, over half a run's bytes in both tensors
  bool fill_sectors, are_tiny;
};

// That the threads have for each point of the nest.
float slots_of(const Boxes& boxes, const BoxSteps& steps, const Variant& v) {
  return boxes.overlap_of(steps) * static_cast<float>(v.threads * v.cell[kX]) /
         static_cast<float>(boxes.points_in(steps));
}

// Fitted on an H200. The threads and the memory work side by side. Idle and repeated points cost only the
// threads, and the memory loses most on the output's sectors that two bricks share.
float cost_of_moving(float cost, float slots, const Runs& in, const Runs& out) {
  constexpr float kLeastMemory = 0.89F;
  constexpr float kUnhidden = 0.125F;  // of the shorter time
  const float threads = (cost - kUnhidden * kLeastMemory) * (1 + slots) / 2;
  const float memory =
      kLeastMemory + 0.19F * in.sector_share + (out.fill_sectors ? 0.16F : 1.66F) * out.sector_share;
  return std::max(threads, memory) + kUnhidden * std::min(threads, memory);
}

// Fitted on an H100. A conversion's time is all in its instructions, of which a shared sector takes more.
float cost_of_converting(float cost, float slots, const Runs& in, const Runs& out) {
  const float loads = (in.fill_sectors ? 0.7F : in.are_tiny ? 1.6F : 1.F) * in.sector_share;
  const float stores = (out.fill_sectors ? 0.7F : 1.6F) * out.sector_share;
  return cost * (1 + slots) / 2 * (1 + loads / 4 + stores / 2);
}

float cost_of_shape(const Nest& nest, const Boxes& boxes, const BoxSteps& steps, const Variant& v) {
  const Runs in(nest.loops, boxes, steps, kIn, v);
  const Runs out(nest.loops, boxes, steps, kOut, v);
  return (nest.converts() ? cost_of_converting : cost_of_moving)(v.cost, slots_of(boxes, steps, v), in, out);
}

// Fills z. With its neighbours in both tensors close, a brick is up to 1.7 times as fast as in the output's
// order.
void arrange_bricks(const Loops& loops, const Boxes& boxes, const BoxSteps& steps, Mapping& m) {
  Loops& z = m.axis[kZ];
  Loops plain;  // those since the last loop whose chunks overlap
  for (const int i : boxes.order_of_boxes(steps)) {
    const Loop& loop = loops[i];
    plain.push_back(loop.outside(steps[i]));
    plain.back().extent = divide_up(loop.extent, steps[i]);
    const int64_t shared = plain.back().extent * steps[i] - loop.extent;
    if (shared == 0) continue;
    for (const Loop& chunks : plain) z.push_back(chunks);
    plain.truncate(0);
    for (int operand = 0; operand < kOperands; ++operand)
      m.overlap[z.size() - 1][operand] = shared * loop.stride[operand];
  }
  plain.merge();
  for (const Loop& chunks : plain) z.push_back(chunks);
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
    const float cost = cost_of_shape(nest, boxes, box, v);
    if (cost < least) steps = box;
    least = std::min(least, cost);
  });
  if (steps[0] == 0) return false;
  // A conversion cannot take less than its slots do.
  m.cost = nest.converts() ? std::max(least, v.cost * slots_of(boxes, steps, v)) : least;

  BoxSteps in_shared{};  // each loop's stride there
  for (int i = 0; i < loops.size(); ++i) {
    const int loop = boxes.loop_at(kIn, i);
    in_shared[loop] = m.axis[kY].points();
    m.axis[kY].push_back({steps[loop], {loops[loop].stride[kIn]}});
  }
  for (int i = 0; i < loops.size(); ++i)
    m.axis[kX].push_back({steps[i], {in_shared[i], loops[i].stride[kOut], loops[i].stride[kSlope]}});
  for (const Axis axis : {kX, kY}) m.axis[axis].merge();
  arrange_bricks(loops, boxes, steps, m);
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
