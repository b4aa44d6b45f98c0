// Every number here was fitted on an H100 or an H200, on drawn cases of seeds 1 to 37, 114 to 120, 501 to
// 518, 1101 and 1113, on permutations of short rows, and on the files of bench/cases.
#include "gpu/costs.h"

#include <cstdlib>
#include <numeric>

#include "gpu/skew.h"

namespace riffle::detail::gpu {
namespace {

constexpr int kWarp = 32, kBlock = 256;

float ratio(int64_t a, int64_t b) { return static_cast<float>(a) / static_cast<float>(b); }

// Adds as much of these loops, from the first on, as makes `points`.
void add_first_points(const Loops& loops, int64_t points, Loops& near) {
  for (const Loop* loop = loops.begin(); loop != loops.end() && points > 1; points /= near.back().extent) {
    near.push_back(*loop++);
    near.back().extent = std::min(near.back().extent, points);
    near.back().stride[kIn] = std::abs(near.back().stride[kIn]);
  }
}

// The bytes that these many neighbours in the output take from each run of the input, repeats included.
int64_t bytes_of_run(const Nest& nest, int64_t points) {
  Loops near;
  add_first_points(nest.loops, points, near);
  int64_t repeats = 1;
  for (const Loop& loop : near) repeats *= loop.stride[kIn] == 0 ? loop.extent : 1;
  Loops run;
  while (extend(run, near, kIn)) continue;
  return run.points() * repeats * nest.width;
}

// The sectors that those neighbours read, over the bytes that they want.
float scatter_penalty(const Nest& nest, int64_t points) {
  return std::max(1.F, ratio(kSectorBytes, bytes_of_run(nest, points)));
}

// Of a kernel that goes in the output's order. Memory is read two sectors at a time, and what a short run
// shares with the next one is read again if it has left the cache by then.
float cost_of_rereading(const Nest& nest, const Variant& v) {
  constexpr int64_t kFetchedBytes = 2 * kSectorBytes;
  constexpr int64_t kBytesKept = 3 << 20;
  const int64_t run = bytes_of_run(nest, kBytesKept / nest.width);
  if (run == bytes_of_run(nest, nest.loops.points())) return 0;
  const float share_of_input = ratio(v.width, v.width + v.width_in(kOut));
  return share_of_input * ratio(kFetchedBytes - std::gcd(run, kFetchedBytes), run);
}

// Of a flat kernel: what a block fetches of the input, over what it uses.
float sector_waste(const Mapping& m) {
  const Variant& v = *m.variant;
  Loops near = m.axis[kY];
  add_first_points(m.axis[kX], int64_t{kBlock} * v.cell[kX], near);
  near.sort(kIn);
  const int64_t sector = kSectorBytes / v.width;
  int64_t span = 1;
  int64_t used = 1;
  for (const Loop& loop : near) {
    if (std::abs(loop.stride[kIn]) > std::max(sector, span)) break;
    span += (loop.extent - 1) * std::abs(loop.stride[kIn]);
    used *= loop.extent;
  }
  return std::max(1.F, ratio(std::max(sector, span), used));
}

// Of a kernel that loads its elements one by one, or a weave its vectors. The first-level cache takes a cycle
// for each line that a warp's load touches.
float cost_of_lines(const Mapping& m) {
  constexpr float kBytesInCycle = 0.47F;  // of a copy's traffic, for each thread of the warp
  const Variant& v = *m.variant;
  const Axis along = v.family == Family::weave ? kY : kX;
  const int loaded = v.family == Family::weave ? v.cell[kY] : 1;
  int64_t lines[kWarp];
  for (int thread = 0; thread < kWarp; ++thread) {
    int64_t offset = 0;
    int64_t index = int64_t{thread} * v.cell[along];
    for (const Loop& loop : m.axis[along]) {
      offset += index % loop.extent * std::abs(loop.stride[kIn]);
      index /= loop.extent;
    }
    lines[thread] = offset * v.width / kLineBytes;
  }
  std::sort(lines, lines + kWarp);
  return kBytesInCycle *
         ratio(std::unique(lines, lines + kWarp) - lines, int64_t{loaded} * (v.width + v.width_in(kOut)));
}

// If the rest of each sector is wanted soon after, the second-level cache still has it.
bool refetches_from_cache(const Nest& nest) {
  constexpr int64_t kPointsInCache = 1 << 17;
  return scatter_penalty(nest, kPointsInCache) == 1;
}

// That cache is under twice as fast as memory, so a pixel shuffle of bytes that fetches each sector three
// times reaches 0.86.
float refetch_factor(float waste) {
  constexpr float kCachedPass = 0.28F;  // one pass over a tensor in that cache
  constexpr float kLeastRefetch = 1.1F;
  return std::max(kLeastRefetch, kCachedPass * (1 + waste));
}

// A conversion has no time to spare, so its arithmetic shows even behind the loads.
float cost_of_converting(const Nest& nest, const Mapping& m) {
  constexpr float kShareBehindLoads = 0.1F;
  const float waste = sector_waste(m);
  const float cost = m.cost * (refetches_from_cache(nest) ? std::min(waste, refetch_factor(waste)) : waste);
  return m.variant->family == Family::gather ? std::max(cost, cost_of_lines(m) + kShareBehindLoads * cost)
                                             : cost;
}

float cost_of_fetching(const Nest& nest, const Mapping& m) {
  const float scatter = scatter_penalty(nest, kBlock);
  if (scatter == 1 || !refetches_from_cache(nest)) return m.cost * scatter;
  // The stores of three ways fill no sector either, and leave that cache no time.
  if (m.variant->family == Family::weave)
    return std::max(m.cost * (m.variant->cell[kX] == 3 ? scatter : refetch_factor(scatter)),
                    cost_of_lines(m));
  return std::min(m.cost * scatter, std::max(m.cost * refetch_factor(sector_waste(m)), cost_of_lines(m)));
}

// Even loads that use all of their sectors take time for their lines. A gather's then hold up its stores,
// and a weave's cost it a tenth with eight ways.
float cost_of_moving(const Nest& nest, const Mapping& m) {
  const float fetching = cost_of_fetching(nest, m);
  if (m.variant->family == Family::rows || nest.bytes() < kLeastWeighedBytes) return fetching;
  const float lines = cost_of_lines(m);
  if (m.variant->family == Family::weave) return fetching + 0.3F * lines;
  return std::max(fetching, 1.5F * lines + 0.1F * fetching);
}

// An idle thread costs no bandwidth, so a little waste is nearly free, until the instructions take longer
// than the memory.
float idle_factor(const Mapping& tile, Axis axis) {
  const Variant& v = *tile.variant;
  const float waste =
      ratio(blocks_along(tile, axis) * v.block[axis] * v.cell[axis], tile.axis[axis].points());
  const bool computes = v.number != Number::bits || v.algorithm == Algorithm::convert;
  // A skewed tile's idle rows skip their stores, and eight bytes take the fewest instructions.
  if (v.is_skewed() && axis == kY) return std::max(1 + (waste - 1) / 6, waste * 0.4F);
  if (!computes && v.width == 8) return std::max(1 + (waste - 1) / 16, waste * 0.4F);
  if (!computes && v.width < kWordBytes && v.cell[kX] == 1) return waste;  // it has no time to spare
  // Of a full block's time. Bytes take the most instructions through shared memory.
  const bool stages_bytes = v.width == 1 && v.shared_bytes != 0;
  const float busy = computes ? 0.75F : stages_bytes ? 0.8F : v.is_skewed() ? 0.68F : 0.6F;
  return std::max(1 + (waste - 1) / 4, waste * busy);
}

// A sector of the output that two blocks share takes about twice as long as another. A skewed tile has
// parts of sectors only at the ends of its rows.
float split_sector_factor(const Mapping& tile) {
  constexpr float kSectorsLost = 1.2F;
  constexpr float kSectorsLostAtEnds = 0.55F;
  const int64_t blocks = blocks_along(tile, kX);
  const float skew = ratio(most_skew(tile), tile.axis[kX].points());
  if (tile.variant->is_skewed()) return 1 + kSectorsLostAtEnds * skew;
  return blocks == 1 ? 1 : 1 + kSectorsLost * skew * static_cast<float>(blocks);
}

}  // namespace

float cost_of(const Nest& nest, const Mapping& m) {
  switch (m.variant->family) {
    case Family::tile:
      return m.cost * idle_factor(m, kX) * idle_factor(m, kY) * split_sector_factor(m);
    case Family::brick:
    case Family::unweave:
      return m.cost;
    case Family::weave:
      return (nest.converts() ? m.cost : cost_of_moving(nest, m)) + cost_of_rereading(nest, *m.variant);
    default:
      return (nest.converts() ? cost_of_converting(nest, m) : cost_of_moving(nest, m)) +
             cost_of_rereading(nest, *m.variant);
  }
}

float cost_of_backward(const Mapping& m) {
  const int64_t rows = m.axis[kY].points();
  return m.cost * (1 + ratio(round_up(rows, m.variant->cell[kY]) - rows, rows) / 4);
}

}  // namespace riffle::detail::gpu
