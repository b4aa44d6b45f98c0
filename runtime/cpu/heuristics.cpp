// Unless a rule says otherwise, it was fitted with one thread on Zen 5, Zen 3 and Sapphire Rapids, on seeds 1
// to 20 of the drawn cases and on the files of bench/cases. Ice Lake's were fitted on seeds 71 to 85, and
// Emerald Rapids' and Zen 5's also on 89 to 150, Zen 4's on 151 to 174, Zen 5's on 301 to 424, 901 to 990,
// 1031 to 1043, 1114 to 1121, 1201 to 1208, 1301 to 1343, 16001 to 16059 and 20001 to 20023, both Rapids' on
// 601 to 672 and 1209 to 1211, Emerald Rapids' on 1301 to 1342, 14833 and 20004 to 20013, Sapphire Rapids' on
// 750 to 815, 956 to 986 and 1102 to 1112, and Zen 3's on 701 to 749, 830 to 899 and 1001 to 1029. Those for
// conflicting rows were fitted on random matrices with a side that is a multiple of 1 KiB. No ARM processor
// was timed: those get the rules that name no processor.
#include "cpu/heuristics.h"

#include <cmath>
#include <limits>
#include <numeric>

#include "cpu/block/permutes.h"
#include "cpu/chunks.h"
#include "cpu/limits.h"
#include "cpu/loan.h"

namespace riffle::detail::cpu {
namespace {

// No kind of thread takes a share of a smaller tensor.
constexpr int64_t kLeastForThreads = 128 << 10;

// Addresses this far apart fall into one set of the first-level cache.
constexpr int64_t kPageBytes = 4096;

// Rows this far apart fall into few sets of the first-level cache, and evict each other.
constexpr int64_t kConflictingStride = 512;

// The rows that a kernel comes back to stay in the first-level cache, if so many bytes hold them at their
// conflicting stride.
constexpr int64_t kRevisitedBytes = 16 << 10;

// Of the output, in bytes. Longer ones gain nothing.
constexpr int64_t kLongestTileRun = 1024;

// Of one program, in the unit of Variant::cost.
constexpr int64_t kPlanningCycles = 4000;

// AMD's generations are told apart by their caches. The older ones count as Zen 3.
bool is_zen3(const Machine& m) { return m.maker == Maker::amd && m.second_level_bytes <= 512 << 10; }
bool is_zen4_or_later(const Machine& m) { return m.maker == Maker::amd && !is_zen3(m); }
bool is_zen4(const Machine& m) { return is_zen4_or_later(m) && m.first_level_bytes <= 32 << 10; }
bool is_zen5(const Machine& m) { return is_zen4_or_later(m) && !is_zen4(m); }
// Or a later Xeon. Its last level is some three times as large as that of Sapphire Rapids.
bool is_emerald(const Machine& m) { return m.maker == Maker::intel && m.last_level_bytes >= 192 << 20; }
// Or an earlier one, or a desktop's.
bool is_sapphire(const Machine& m) { return m.maker == Maker::intel && !is_emerald(m); }
// The earlier ones among those, which differ from Sapphire Rapids only where a rule names them.
bool is_ice_lake(const Machine& m) { return is_sapphire(m) && m.second_level_bytes < 2 << 20; }
// Sapphire and Emerald Rapids, whose cores are alike.
bool is_rapids(const Machine& m) { return m.maker == Maker::intel && !is_ice_lake(m); }
bool is_sapphire_rapids(const Machine& m) { return is_sapphire(m) && is_rapids(m); }

bool fits_second_level(const Situation& s) { return 2 * s.bytes <= s.machine.second_level_bytes; }

bool stores_on_lines(const Match& m, const Situation& s) {
  return !s.placement.misaligned && m.starts_runs_on_lines();
}

// Zen 3 is up to 4 times as fast through the stage if a tile's rows in the output lie a multiple of 1 KiB
// apart.
bool streams_cells(const Match& m, const Situation& s) {
  if (is_zen3(s.machine) && m.grouping.conflict[kOut] >= 1024) return false;
  return !s.placement.misaligned && m.can_stream_cells();
}

float ratio(int64_t a, int64_t b) { return static_cast<float>(a) / static_cast<float>(b); }

// The greatest power of two, up to a page, that divides `bytes`.
int64_t page_power_in(int64_t bytes) { return (bytes | kPageBytes) & -(bytes | kPageBytes); }

int64_t usable_last_level(const Machine& m) { return std::min<int64_t>(m.last_level_bytes, 32 << 20); }

// So many 32nds of it, which with AMD's usual 32 MiB are so many MiB.
int64_t share_of_last_level(const Machine& m, int64_t share) { return usable_last_level(m) / 32 * share; }
bool fills_last_level(const Situation& s, int64_t share) {
  return s.bytes >= share_of_last_level(s.machine, share);
}

// From here streaming wins with a reader of the output in the loop. A Xeon's last level is large, but all the
// socket's cores share it, and one core writes to it no faster than past it, except that Emerald Rapids gains
// up to a quarter there. Nor does one core get more than 32 MiB of any other.
bool overflows_caches(int64_t tensor_bytes, const Machine& machine) {
  if (machine.maker == Maker::intel) return tensor_bytes >= (is_emerald(machine) ? 24 << 20 : 7680 << 10);
  return tensor_bytes >= share_of_last_level(machine, 12);
}

bool has_long_rows(const Match& m) {
  return m.variant.family == Family::rows && m.size(kX) * m.variant.width >= 1024;
}

// Backward then reads a few KiB of each row, and comes back for the next slopes.
bool takes_slopes_in_turns(const Match& m) {
  const Loop& row = m.nest.loops[0];
  return m.nest.backward && m.nest.writes_sums && !row.is_summed() && row.extent > kMostSlopes;
}

// Backward finishes a few channels' sums before it starts on the next, and so reads a little of each image in
// turn.
bool takes_images_in_turns(const Match& m) {
  const Loops& loops = m.nest.loops;
  if (!m.nest.backward || !m.nest.writes_sums || loops.size() < 3) return false;
  return loops[0].is_summed() && loops[0].extent * m.nest.width < kStripBytes;
}

// Backward, as in NCHW.
bool has_slope_for_each_row(const Nest& nest) {
  return nest.loops.size() > 1 && nest.loops[0].is_summed() && !nest.loops[1].is_summed();
}

// PReLU, or its backward, with no movement and no return to any row.
bool rectifies_in_order(const Match& m) {
  const Loops& loops = m.nest.loops;
  const bool stays = loops.are_alike(kIn, kOut) && (!m.nest.backward || loops.are_alike(kIn, kGrad));
  return m.nest.number != Number::bits && stays && !takes_slopes_in_turns(m);
}

// Plain rows that, in the input's order, go to a few places of the output in turn, as attention's heads do.
// In that order Ice Lake loses a tenth with 69 to 126 places, and Emerald Rapids half with 160.
bool deals_short_rows(const Match& m) {
  return m.variant.family == Family::rows && m.nest.only_moves() && !has_long_rows(m) &&
         interleaved_rows(m.nest.loops, 1) <= 32;
}

// With shorter rows, Zen 3 and Sapphire Rapids take up to 1.6 times as long in the input's order.
bool unweaves_lines(const Match& m) {
  return m.variant.family == Family::unweave && m.size(kX) * m.variant.width >= kLineBytes;
}

// In the input's order, the places that take short rows in turn fill a set of the first-level cache, as 16
// heads of 1024 tokens do. Zen 5 then takes up to 5 times as long, and Sapphire Rapids 1.7 times.
bool crowds_its_places(const Match& m, const Machine& machine) {
  const int64_t row = m.size(kX);
  const int next = m.nest.loops.find(kIn, row);
  if (m.variant.family != Family::rows || next < 0 || row * m.nest.width > 256) return false;
  const Loop& places = m.nest.loops[next];
  return places.extent * page_power_in(places.stride[kOut] * m.nest.width) >= machine.first_level_bytes;
}

// The same of a pixel unshuffle's short rows, whose places fill a set twice over. Within its caches, Zen 3
// takes up to 1.7 times as long.
bool crowds_its_ways(const Match& m, const Machine& machine) {
  if (!is_zen3(machine) || m.variant.family != Family::unweave) return false;
  const int next = m.nest.loops.find(kIn, m.size(kX) * m.size(kY));
  if (next < 0 || m.size(kX) * m.nest.width > 256) return false;
  const Loop& ways = m.first_loop(kY);
  const Loop& rows = m.nest.loops[next];
  const int64_t apart = page_power_in((ways.stride[kOut] | rows.stride[kOut]) * m.nest.width);
  return rows.stride[kOut] != m.size(kX) &&
         ways.extent * rows.extent * apart >= 2 * machine.first_level_bytes;
}

// With a reader in the loop, Sapphire Rapids moves these a quarter faster in the input's order than streamed,
// and streaming draws level at 14 MiB. Emerald Rapids would lose a third by streaming there, and Ice Lake
// gains up to a fifth. Rows that crowd their places never go in that order, and are up to twice as fast
// streamed.
bool has_middling_rows(const Match& m, const Machine& machine) {
  return is_sapphire_rapids(machine) && m.size(kX) * m.variant.width >= 128 && deals_short_rows(m) &&
         !crowds_its_places(m, machine);
}

// From its first element to its last.
int64_t input_span(const Nest& nest) {
  int64_t span = 1;
  for (const Loop& loop : nest.loops) span += (loop.extent - 1) * std::abs(loop.stride[kIn]);
  return span;
}

// It reads every second element or pixel, or fewer.
bool skips_most_input(const Match& m) {
  if (m.variant.family != Family::block) return m.variant.family == Family::rows && m.variant.step == 2;
  return input_span(m.nest) / 2 >= m.nest.loops.points();
}

// Backward, unless dy is broadcast or dx is not wanted.
bool moves_three_tensors(const Nest& nest) {
  return nest.backward && nest.writes_out && nest.loops[0].stride[kGrad] != 0;
}

// Some kernels gain from streaming earlier than the rest, with a reader in the loop unless stated.
//   Zen 3: backward that streams its cells, timed alone, gains up to a third from 6 MiB.
//   Zen 4: tiles and short rows gain up to 1.8 times from 7 MiB, and the others draw level at 10. Backward,
//     timed alone, gains an eighth from 5 MiB if it streams its cells, and so do rows that read twice what
//     they store, by up to a half from 4 MiB.
//   Zen 5: tiles that stream their cells draw level at 8 MiB, and gain 1.4 times or more at 10. An input with
//     gaps gains up to a half from 6 MiB, and timed alone, with the block kernel, as much from 5. Backward
//     draws level at 6 MiB if it takes the slopes in turns, and at 8 if it streams its cells or takes images
//     in turns. Alone, it gains a half there.
//   Emerald Rapids: tiles draw level from 8 MiB, and from 14 gain 5% in the mean. Backward would gain a fifth
//     alone, as on Sapphire Rapids, but loses a tenth with a reader.
bool is_large(const Match& m, const Situation& s) {
  if (s.placement.is_part_of_large) return true;
  if (has_middling_rows(m, s.machine)) return s.bytes >= 14 << 20;
  if (overflows_caches(s.bytes, s.machine)) return true;
  const Family family = m.variant.family;
  const auto reaches = [&](int64_t share) { return fills_last_level(s, share); };
  if (is_emerald(s.machine)) return family == Family::tile && s.bytes >= 14 << 20;
  if (is_zen5(s.machine)) {
    if (family == Family::tile) return reaches(8) && streams_cells(m, s);
    if (takes_slopes_in_turns(m)) return reaches(6);
    if (!moves_three_tensors(m.nest)) return reaches(family == Family::block ? 5 : 6) && skips_most_input(m);
    return reaches(8) && (streams_cells(m, s) || takes_images_in_turns(m));
  }
  if (is_zen3(s.machine)) return m.nest.backward && reaches(6) && streams_cells(m, s);
  if (!is_zen4(s.machine)) return false;
  if (m.nest.backward) return reaches(streams_cells(m, s) ? 5 : 8);
  if (m.variant.step == 2 && streams_cells(m, s)) return reaches(4);
  if (family == Family::tile || (family == Family::rows && !has_long_rows(m))) return reaches(7);
  return reaches(10) && (traits_of(family).ways == kNoAxis || streams_cells(m, s));
}

// Past its second level, and until the output streams.
bool stays_in_emerald(const Match& m, const Situation& s) {
  return is_emerald(s.machine) && !fits_second_level(s) && !is_large(m, s);
}

// Zen 3's last level holds most of both tensors.
bool stays_in_zen3(const Situation& s) { return 2 * s.bytes < s.machine.last_level_bytes; }

// Zen 3 reads eight far places in turn faster than one, with no prefetches of ours. Plain rows of whole lines
// gain up to 1.7 times if a strip takes so many neighbours of the output, and streams its cells.
constexpr int64_t kFollowedPlaces = 8;
bool follows_few_places(const Match& m, const Situation& s) {
  if (!is_zen3(s.machine) || !m.can_be_copied() || m.nest.loops.size() < 2) return false;
  const bool fills_lines = stores_on_lines(m, s) && m.size(kX) % kLineBytes == 0;
  return fills_lines && std::abs(m.nest.loops[1].stride[kIn]) >= kPageBytes && !stays_in_zen3(s);
}

// Of the output.
int run_of_followed_places(const Match& m) {
  const int64_t places = std::min(kFollowedPlaces, m.nest.loops[1].extent);
  return static_cast<int>(std::min(places * m.size(kX), kPageBytes));
}

// Zen 3 also follows the ways of a weave. Streamed, those gain a tenth in the mean with no prefetches and in
// the input's order, unless the output's runs are then too short to stream at full speed.
bool follows_far_ways(const Match& m, const Machine& machine) {
  if (!is_zen3(machine) || m.variant.family != Family::weave) return false;
  return std::abs(m.nest.loops[0].stride[kIn]) * m.nest.width >= kPageBytes &&
         m.size(kX) * m.size(kY) * m.nest.width >= 256;
}

// A streamed output is cold for its reader, and many cores together have more cache than one. With a reader
// in the loop, streaming gains nothing up to this size on Zen 5, and loses on 16 cores of Emerald Rapids.
constexpr int64_t kLeastStreamedForReader = 64 << 20;

// What the overlap of the last cell adds.
float overlap_of(int64_t extent, int cell) {
  if (cell == 1 || extent > 16 * int64_t{cell}) return 1;
  const auto size = static_cast<uint32_t>(extent);  // a small call has no time for a long division
  const uint32_t rest = (cell & (cell - 1)) == 0 ? size & (cell - 1) : size % cell;
  return rest == 0 ? 1 : ratio(size + cell - rest, size);
}

// The power of two, up to a page, by which the rows of one loop lie apart. Rows that miss it by `1 /
// closeness` crowd the same sets, as those of 1025 floats do.
int64_t power_between(int64_t bytes, int64_t closeness) {
  for (int64_t power = kPageBytes; power >= 1024; power /= 2) {
    const int64_t slack = power / closeness;
    if (bytes > slack && ((bytes + slack) & (power - 1)) <= 2 * slack) return power;
  }
  return page_power_in(bytes);
}

// The power of two that would put as many rows into one set as the output's first do, over several loops.
int64_t power_of_crowding(const Nest& nest, const Group& rows) {
  constexpr int kRows = 32;
  int32_t offsets[kRows] = {};
  int count = 1;
  for (int i = 0; i < rows.count; ++i) {
    const Loop& loop = nest.loops[rows.loops[i]];
    const int64_t end = std::min<int64_t>(kRows, count * loop.extent);
    count = repeat_offsets(offsets, count, end, loop.stride[kOut] * nest.width & (kPageBytes - 1));
  }
  int in_set[kPageBytes / kLineBytes] = {};
  int most = 0;
  for (int i = 0; i < count; ++i) most = std::max(most, ++in_set[offsets[i] % kPageBytes / kLineBytes]);
  return most >= 24 ? 4096 : most >= 12 ? 2048 : most >= 7 ? 1024 : most >= 4 ? 512 : kLineBytes;
}

// In bytes.
int64_t input_rows_apart(const Match& tile) { return tile.first_loop(kX).stride[kIn] * tile.nest.width; }

// Emerald Rapids loses a seventh by going down for input rows that only nearly conflict.
int64_t conflict_on(const Machine& machine, const Match& tile, Operand side) {
  const int64_t conflict = tile.grouping.conflict[side];
  if (side == kOut || conflict == 0 || machine.maker != Maker::intel) return conflict;
  return page_power_in(input_rows_apart(tile));
}

bool has_conflicts(const Match& tile, const Machine& machine) {
  return std::max(conflict_on(machine, tile, kIn), conflict_on(machine, tile, kOut)) >= kConflictingStride;
}

// The first-level cache that would keep a tile's rows of the input until it comes back to their lines, going
// along. Rows that spread over every set count as none.
int64_t crowded_input_bytes(const Match& tile, const Machine& machine) {
  const int64_t apart = conflict_on(machine, tile, kIn);
  return apart < int64_t{2} * kLineBytes ? 0 : tile.size(kX) * apart;
}

int stored_bytes(const Variant& v) { return std::min(vector_bytes(v.target), run_of(v, kOut) * v.width); }

bool spills(const Variant& tile) {
  return tile.target == Target::avx2 && tile.cell[kX] * tile.cell[kY] * tile.width >= 512;
}

// Zen 3 gains up to a fifth from loads of 32 bytes, even if the cell then spills. One that spills for stores
// of whole lines loses 8 to 15%, unless it goes down.
float zen3_tile_factor(const Variant& v) {
  const float loads = v.cell[kY] * v.width < 32 ? 1.1F : 1.F;
  return spills(v) && v.cell[kX] * v.width >= kLineBytes && !v.down ? 1.15F * loads : loads;
}

// Of a tile whose rows do not conflict.
constexpr int64_t kLeastForZen5ToGoDown = 3 << 20;

// A cell of 512 bytes spills AVX2's registers. On Zen 4 half of that is taken to be faster, unless it goes
// down or has single bytes, and on Zen 5 it is a little slower. On Intel's processors it is also slower to
// store to more than eight rows in turn, except that within its second level Ice Lake gains a tenth from
// AVX-512's wider loads of narrow elements, and Zen 5 an eighth from those of 32 bytes, or with f16 a fifth.
// Bytes are the exception on later Xeons: Emerald Rapids is a tenth faster with 16 rows than with AVX2's 8.
float tile_size_factor(const Variant& v, const Situation& s) {
  const Machine& machine = s.machine;
  const bool gains_from_loads = is_ice_lake(machine) && fits_second_level(s);
  if (gains_from_loads && v.target == Target::avx512 && v.width <= 2) return 1;
  if (is_zen5(machine) && fits_second_level(s) && v.target == Target::avx512 && v.width <= 2) {
    const int loaded = v.cell[kY] * v.width;
    return loaded == 32 ? 0.88F : loaded == 16 && v.width == 2 ? 1.1F : 1.F;
  }
  if (is_zen3(machine)) return zen3_tile_factor(v);
  // Until it goes down, Zen 5 is 5% faster with two lines of f32 to store than with AVX-512's square.
  if (is_zen5(machine) && s.bytes < kLeastForZen5ToGoDown && v.width == 4 && v.cell[kX] == 32 && !v.down)
    return 0.9F;
  // Within its caches Zen 5 is 7% faster with AVX2's square of f32 than with whole lines to store.
  const bool stores_lines = v.target == Target::avx2 && v.width == 4 && v.cell[kX] == 16 && !v.down;
  if (is_zen5(machine) && stores_lines && !fills_last_level(s, 8)) return 1.2F;
  if (machine.maker != Maker::intel)
    return spills(v) && !is_zen5(machine) && v.width >= 2 && !v.down ? 1.15F : 1.F;
  if (v.target == Target::avx2 && v.width == 1 && !is_ice_lake(machine)) return 1.15F;
  return spills(v) && v.width >= 4 ? 1.4F : v.cell[kY] > 8 ? 1.15F : 1.F;
}

// Past its second level, Emerald Rapids gains a seventh with f32 whose rows crowd the cache in the input, and
// start on lines in the output. Other widths gain nothing.
bool goes_down_on_lines(const Match& tile, const Situation& s) {
  return tile.variant.width == 4 && stays_in_emerald(tile, s) && stores_on_lines(tile, s) &&
         crowded_input_bytes(tile, s.machine) >= kRevisitedBytes &&
         conflict_on(s.machine, tile, kOut) <= 1024;
}

// AVX-512's plain tiles on Sapphire and Emerald Rapids, if the output is not large and its rows leave each
// other room in the cache. With whole lines to store, going down gains up to a third where the input's rows
// conflict, and within the second level also where they are multiples of two lines. Otherwise it loses up to
// a quarter. The best cells load 32 bytes and store one line: two lines cost a tenth, and a quarter of one up
// to a third beside AVX2.
float rapids_tile_factor(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  const int64_t input = conflict_on(s.machine, m, kIn);
  const int64_t output = conflict_on(s.machine, m, kOut);
  const bool gains_early = fits_second_level(s) && output < kConflictingStride;
  const bool conflicts = input >= (gains_early ? 2 * kLineBytes : kConflictingStride);
  const bool goes_down = (stores_on_lines(m, s) && conflicts) || goes_down_on_lines(m, s);
  const float direction = v.down == goes_down ? 1.F : v.down ? 1.67F : 1.1F;
  const int stored = v.cell[kX] * v.width;
  if (stored < 32 && (v.width > 1 || output >= kConflictingStride)) return direction * 1.6F;
  if (stored > kLineBytes) return direction * 1.15F;
  const bool repays_loads = v.width == 2 && (fits_second_level(s) || input >= kConflictingStride);
  return direction * (v.cell[kY] <= 8 ? 1.F : repays_loads ? 0.88F : 1.15F);
}

// Of a large tile that goes along. Zen 5 streams the cells of narrow elements up to 1.5 times as fast going
// down, unless the output's rows conflict even a little. Bytes then gain a third by finishing those first.
// Emerald Rapids gains a fifth with bytes that stream their cells from rows on lines. It gains as much where
// the rows crowd its cache, unless it streams cells of 2 or 4 bytes.
bool loses_input_lines(const Match& m, const Situation& s) {
  const int64_t input = conflict_on(s.machine, m, kIn);
  const int64_t output = conflict_on(s.machine, m, kOut);
  if (is_zen5(s.machine) && m.variant.width <= 2) {
    if (streams_cells(m, s) && output < 256) return input >= kConflictingStride;
    if (m.variant.width == 1 && output >= kConflictingStride) return false;
  }
  if (is_emerald(s.machine) && input < 2048) {
    if (m.variant.width == 1) return streams_cells(m, s) && input >= kLineBytes;
    const bool may_gain = m.variant.width == 8 || !streams_cells(m, s);
    return may_gain && crowded_input_bytes(m, s.machine) >= 2 * kRevisitedBytes;
  }
  return input >= 2048;
}

// Zen 3 streams single lines a multiple of 512 bytes apart at a third of its speed, and runs of 256 bytes at
// all of it. A tile that goes down stores such lines, and then takes up to twice as long. Where the input
// comes from memory, going along with loads of 32 bytes is also a fifth faster than any other cell. Input
// rows that conflict much still have to go down.
bool streams_along(const Match& m, const Situation& s) {
  if (!is_zen3(s.machine) || !is_large(m, s) || !streams_cells(m, s)) return false;
  if (conflict_on(s.machine, m, kIn) >= 2048) return false;
  return fills_last_level(s, 24) || (m.variant.width > 2 && conflict_on(s.machine, m, kOut) >= 256);
}

// The input's rows crowd the cache, and the output's are long and start within lines. Past its second level,
// Emerald Rapids then gains a tenth to a third by going down. Sapphire Rapids gains as much, and up to twice,
// with elements of 2 or 4 bytes in rows that a strip takes whole. Within that level, where their cores are
// alike, f32 gains a third and f16 a tenth. That was timed on Emerald Rapids.
bool goes_down_off_lines(const Match& tile, const Situation& s) {
  if (!is_rapids(s.machine) || !tile.nest.only_moves() || tile.starts_runs_on_lines()) return false;
  const int width = tile.variant.width;
  const int64_t row = tile.size(kX) * width;
  if (row <= (width == 1 ? 64 : 256) || conflict_on(s.machine, tile, kOut) >= 2048) return false;
  const int64_t crowded = crowded_input_bytes(tile, s.machine);
  if (stays_in_emerald(tile, s)) return crowded >= kRevisitedBytes;
  if ((width != 2 && width != 4) || conflict_on(s.machine, tile, kIn) < 256) return false;
  const bool overflows = crowded >= s.machine.first_level_bytes;
  if (!fits_second_level(s)) return overflows && row <= kLongestTileRun && !is_large(tile, s);
  return width == 2 ? crowded >= 2 * kRevisitedBytes : overflows;
}

// AVX2's smallest, except that f32 within the second level stores whole lines.
bool is_cell_off_lines(const Variant& v, const Situation& s) {
  if (!v.down) return false;
  if (v.width == 4 && fits_second_level(s))
    return v.target == Target::avx512 && v.cell[kX] == 16 && v.cell[kY] == 8;
  return v.cell[kX] * v.width == 32;
}

// Within its second level, Zen 5 gains an eighth if short rows of f32 that start within lines are stored one
// after another, even where the input's rows conflict. Elements of 8 bytes lose a twelfth.
bool stores_short_rows_along(const Match& tile, const Situation& s) {
  return is_zen5(s.machine) && fits_second_level(s) && tile.variant.width == 4 && tile.size(kX) <= 128 &&
         !tile.starts_runs_on_lines();
}

// A tile that goes down finishes each line of the input at once, and any other tile the output's. That
// matters for the side whose rows conflict. The stage's rows never do. Where neither side's do, Zen 5 reads
// its last level up to 1.4 times as fast going down, and Zen 4 gains a tenth at any size with wide
// loads. Within their second level Ice Lake and Zen 4 gain up to a quarter, if the stores
// start on lines and conflict little. Zen 3 loses nothing by leaving halves of lines that conflict little,
// and gains if they hold narrow elements and the output's rows conflict too. Where y is one cell, both
// directions take the same path, and Zen 5 gains a fifth without the inner loop of going down.
float tile_cache_factor(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  const bool is_one_band = m.size(kY) == v.cell[kY];
  if (v.down && is_one_band) return 4;
  if (is_cell_off_lines(v, s) && goes_down_off_lines(m, s)) return 0.25F;
  if (streams_along(m, s)) return v.down ? 1.5F : v.width == 2 || v.cell[kY] * v.width == 32 ? 1.F : 1.15F;
  const int64_t input = conflict_on(s.machine, m, kIn);
  const bool leaves_lines = !v.down && !is_one_band && v.cell[kY] * v.width < kLineBytes;
  const float rows = tile_size_factor(v, s);
  const int64_t output = conflict_on(s.machine, m, kOut);
  if (is_large(m, s)) return rows * (v.down ? 1.1F : leaves_lines && loses_input_lines(m, s) ? 1.15F : 1.F);
  const bool input_conflicts = input >= std::max(kConflictingStride, output);
  const bool is_crowded = (output >= 1024 && !goes_down_on_lines(m, s)) || (input_conflicts && v.width == 1);
  if (is_rapids(s.machine) && v.target == Target::avx512 && m.nest.only_moves() && !is_crowded)
    return rapids_tile_factor(m, s);
  const bool keeps_halves = is_zen3(s.machine) && v.cell[kY] * v.width == 32 &&
                            (input == kConflictingStride || (v.width <= 2 && output >= 1024));
  if (input_conflicts && v.down && stores_short_rows_along(m, s)) return 2.1F * rows;
  if (input_conflicts) return leaves_lines && !keeps_halves ? 2 * rows : rows;
  const bool gains_when_small = is_ice_lake(s.machine) || is_zen4(s.machine);
  if (gains_when_small && fits_second_level(s) && stores_on_lines(m, s) && output <= kConflictingStride)
    return v.down ? rows : 1.1F * rows;
  const bool gains_down = is_zen4(s.machine) ? v.target == Target::avx512 && v.cell[kY] * v.width >= 32
                                             : is_zen5(s.machine) && s.bytes >= kLeastForZen5ToGoDown;
  if (gains_down && !has_conflicts(m, s.machine))
    return v.down ? rows : 1.01F * rows;  // it decides between twins
  return v.down ? 1.67F * rows : rows;
}

// With 32 rows of bytes to store in the place of 16, Zen 4 and Zen 5 gain a tenth, unless only the output's
// rows conflict. Of a large output, Zen 4 gains that only going down, and Zen 5 only through the stage or
// if the input's rows conflict. Emerald Rapids gains only through the stage, going along, and Sapphire Rapids
// nothing.
float many_rows_factor(const Match& tile, const Situation& s) {
  const Variant& v = tile.variant;
  if (v.cell[kX] < kLineBytes || v.cell[kY] <= 16) return 1;
  const bool large = is_large(tile, s);
  const bool input_conflicts = conflict_on(s.machine, tile, kIn) >= kConflictingStride;
  const bool has_room = conflict_on(s.machine, tile, kOut) < (large ? 512 : 1024) || input_conflicts;
  const bool is_staged = large && !streams_cells(tile, s);
  const bool gains = is_zen5(s.machine)   ? !large || is_staged || input_conflicts
                     : is_zen4(s.machine) ? !large || v.down
                                          : is_emerald(s.machine) && is_staged && !v.down;
  return gains && has_room ? 1.F : 1.5F;
}

// A cell touches more lines of one set than the first-level cache has ways.
bool crowds_a_set(const Match& tile, Operand operand, const Machine& machine) {
  const int rows = tile.variant.cell[operand == kIn ? kX : kY];
  return rows * conflict_on(machine, tile, operand) > machine.first_level_bytes;
}

// If a cell of narrow elements loads parts of lines that crowd a set, each line leaves before its next part
// is loaded. With fewer rows, Zen 5 is then up to twice as fast and Zen 4 three times, unless the narrower
// stores conflict too. Zen 5 gains only over AVX-512's cells and Zen 3 only with bytes, and both only within
// the caches.
float crowded_loads_factor(const Match& tile, const Situation& s) {
  const Variant& v = tile.variant;
  const bool suffers = is_zen3(s.machine)
                           ? v.width == 1 && !is_large(tile, s)
                           : is_zen4(s.machine) || (is_zen5(s.machine) && v.target == Target::avx512);
  if (!suffers || v.width > 2 || v.cell[kY] * v.width >= kLineBytes) return 1;
  if (is_large(tile, s) && (is_zen5(s.machine) || streams_cells(tile, s))) return 1;
  return crowds_a_set(tile, kIn, s.machine) && conflict_on(s.machine, tile, kOut) * v.width < 1024 ? 2.1F
                                                                                                   : 1.F;
}

// Halves of lines that just fill a set leave no room there for the input. Zen 3 gains a third from whole
// lines, or from half as many rows, unless the input's rows conflict much.
float full_set_factor(const Match& tile, const Situation& s) {
  const Variant& v = tile.variant;
  if (!is_zen3(s.machine) || is_large(tile, s) || v.cell[kX] * v.width >= kLineBytes) return 1;
  const int64_t output = conflict_on(s.machine, tile, kOut);
  const bool fills = v.cell[kY] * output == s.machine.first_level_bytes;
  return fills && v.width > 1 && conflict_on(s.machine, tile, kIn) < 2048 ? 1.5F : 1.F;
}

// For wide elements, Zen 4 gains up to a fifth from a cell that stores whole lines, even if it overlaps more:
// where the output is large, and where the input's rows lie a multiple of 8 KiB apart.
float half_line_factor(const Match& tile, const Situation& s) {
  const Variant& v = tile.variant;
  if (!is_zen4(s.machine) || v.width < 4 || v.cell[kX] * v.width >= kLineBytes) return 1;
  const bool has_rival = (v.target == Target::avx2 || v.target == Target::avx512) && tile.nest.only_moves() &&
                         tile.size(kX) * v.width >= kLineBytes;
  if (!has_rival) return 1;
  return is_large(tile, s) || input_rows_apart(tile) % (2 * kPageBytes) == 0 ? 1.25F : 1.F;
}

// Where the input's rows conflict, Emerald Rapids gains an eighth from two cells over their twins: one loads
// twice as much of each row, and the other stores two lines. Through the stage, Zen 5 gains a quarter from
// AVX2's cell of bytes that loads the most.
float conflicting_loads_factor(const Match& tile, const Situation& s) {
  const Variant& v = tile.variant;
  if (is_zen5(s.machine) && v.target == Target::avx2 && v.width == 1 && v.cell[kY] == 32) {
    const bool conflicts = conflict_on(s.machine, tile, kIn) >= kConflictingStride;
    return conflicts && is_large(tile, s) && !streams_cells(tile, s) ? 0.7F : 1.F;
  }
  if (!is_emerald(s.machine) || v.target != Target::avx512 || conflict_on(s.machine, tile, kIn) < 1024)
    return 1;
  return (v.width == 2 && v.cell[kY] == 16) || (v.width == 8 && v.cell[kX] == 16) ? 0.75F : 1.F;
}

// In a crowded set, each line leaves before its next part is stored. Zen 5 takes 3 times as long with halves
// of lines, and up to 10 times with quarters. With whole lines it takes 1.6 times as long as with fewer rows,
// unless their narrower loads conflict too. Fewer rows of f32 also gain a fifth where both sides' are 1 KiB
// apart. The stage's rows never conflict.
float crowded_stores_factor(const Match& tile, const Situation& s) {
  const Variant& v = tile.variant;
  if (v.cell[kY] <= 8 || is_large(tile, s)) return 1;
  const int part = v.cell[kX] * v.width;
  const bool crowds = crowds_a_set(tile, kOut, s.machine);
  if (part < kLineBytes) return crowds ? 2 * ratio(kLineBytes, part) : 1.F;
  if (!is_zen5(s.machine)) return 1;
  const int64_t input = conflict_on(s.machine, tile, kIn);
  if (crowds) return input < 2048 ? 1.6F : 1.F;
  return v.width == 4 && input == 1024 && conflict_on(s.machine, tile, kOut) == 1024 ? 1.4F : 1.F;
}

// With four ways of 8 bytes, Emerald Rapids takes up to 1.4 times as long for a tile as for a weave. Sapphire
// Rapids is taken to do the same.
float four_ways_factor(const Match& tile, const Situation& s) {
  const bool has_four_ways = tile.variant.width == 8 && tile.size(kX) == 4 && tile.nest.only_moves();
  return has_four_ways && is_rapids(s.machine) && !is_large(tile, s) ? 1.4F : 1.F;
}

// Whether a kernel has enough else to do to hide some of the cost of its stores across lines. Emerald Rapids
// gains a tenth by that within its second level, and Sapphire Rapids is taken to do the same.
bool hides_split_stores(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  if (is_ice_lake(s.machine))
    return v.family == Family::unweave || m.nest.backward || (v.number != Number::bits && v.width == 2);
  if (!fits_second_level(s) || m.nest.backward) return false;
  if (v.family == Family::rows) return v.number != Number::bits;
  if (v.family == Family::weave) return v.cell[kX] == 3 && v.width >= 4;
  return v.family == Family::unweave && v.cell[kY] <= 4;
}

// On Intel's processors, a store of 64 bytes across two lines costs more than two halves. Emerald Rapids
// hides most of that behind a weave of five ways or more. On Zen 4, backward with a slope for each lane is a
// tenth slower with two such vectors in a cell than with one.
float wide_store_factor(const Match& m, const Situation& s) {
  if (is_zen4(s.machine) && m.nest.backward && m.variant.slope == Slope::dense &&
      m.variant.cell[kX] * m.nest.width > kLineBytes)
    return 1.3F;
  const bool splits =
      s.machine.maker == Maker::intel && stored_bytes(m.variant) == kLineBytes && !m.starts_runs_on_lines();
  if (!splits) return 1;
  const Variant& v = m.variant;
  if (is_emerald(s.machine) && v.family == Family::weave && v.cell[kX] >= 5) return 1.2F;
  return hides_split_stores(m, s) ? 1.3F : 1.8F;
}

// Zen 4 takes each wide instruction in two halves, so AVX2 is its better choice for rows of PReLU: by a sixth
// in f16, and by 5% in f32. Backward gains a fifth in f16, up to the size from which only AVX-512's would
// stream.
float wide_arithmetic_factor(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  if (!is_zen4(s.machine) || v.target != Target::avx512 || v.family != Family::rows) return 1;
  const bool loses = m.nest.backward ? v.number == Number::f16 && !fills_last_level(s, 5)
                                     : v.number == Number::f16 || v.number == Number::f32;
  return loses ? 2.5F : 1.F;
}

// Variant::cost takes AVX-512 for twice as fast as AVX2, but with 4 or 8 ways Zen 5 gains a sixth at most.
// AVX2 is faster if three of its cells do the work of two wide ones, there with 2 or 3 ways too, and for any
// longer weave of bytes. On Emerald Rapids it is up to a third faster for every weave of 1 or 2 bytes,
// and on Sapphire Rapids for four ways of 8.
float wide_weave_factor(const Match& m, const Machine& machine) {
  const Variant& v = m.variant;
  const FamilyTraits& family = traits_of(v.family);
  if (v.target != Target::avx512 || family.ways == kNoAxis) return 1;
  const int ways = v.cell[family.ways];
  const int64_t lanes = v.cell[family.vectors];
  const int64_t row = m.size(family.vectors);
  const bool overlaps_much = row != lanes && 2 * row <= 3 * lanes;
  if (ways != 4 && ways != 8) return is_zen5(machine) && ways <= 3 && overlaps_much ? 2.1F : 1.F;
  if (machine.maker != Maker::amd) return v.family == Family::weave && v.width != 4 ? 2.1F : 1.F;
  const bool weaves_bytes = v.family == Family::weave && v.width == 1 && row != lanes;
  return overlaps_much || weaves_bytes ? 2.1F : 1.F;
}

// Zen 4 and 5 weave short rows of four ways of wide elements up to a fifth faster with AVX2 than with the
// block kernel, unless the cells overlap by a third or the output streams. Sapphire and Emerald Rapids gain
// as much over a tile of 8 bytes.
float narrow_weave_factor(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  const bool gains = v.target == Target::avx2 && v.family == Family::weave && v.cell[kX] == 4 && v.width >= 4;
  const bool is_faster = is_zen4_or_later(s.machine) || (is_rapids(s.machine) && v.width == 8);
  return gains && is_faster && !is_large(m, s) ? 0.75F : 1.F;
}

// Halide's targets have no VBMI, and take many blends or shuffles for 3, 5, 6 or 7 ways of bytes. Where the
// block kernel has it, that is up to twice as fast on Zen 5 and Sapphire Rapids, which from 64 KiB about
// repays its planning.
float byte_shuffles_factor(const Variant& v, const Situation& s) {
  const Axis ways = traits_of(v.family).ways;
  const bool has_rival =
      s.machine.permutes_bytes && s.machine.highest == Target::avx512 && s.bytes >= 64 << 10;
  if (ways == kNoAxis || v.width != 1 || !has_rival) return 1;
  if (v.cell[ways] < 3 || v.cell[ways] == 4 || v.cell[ways] > 7) return 1;
  return v.target == Target::avx512 ? 3.F : 1.5F;
}

// Rows that take every second element come back for the others, if those are wanted too. Zen 5 then takes up
// to 1.7 times as long as with AVX2's unweave.
float second_pass_factor(const Match& m) {
  const bool comes_back =
      m.variant.family == Family::rows && m.variant.step == 2 && m.nest.loops.find(kIn, 1) > 0;
  return comes_back ? 2.F : 1.F;
}

// Past its second level, Zen 5 moves rows of 129 to 224 bytes 4% faster with their loop unrolled. No other
// processor was timed.
float unrolled_row_factor(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  if (v.family != Family::rows || v.target != Target::avx2 || v.cell[kX] != 32 || v.cells < 5) return 1;
  return is_zen5(s.machine) && !fits_second_level(s) && !is_large(m, s) ? 1.F : 4.F;
}

// A large unweave into short rows writes a little of each of many places in turn. On Zen 5 the block kernel,
// which finishes one run after another, is then up to twice as fast.
float short_unweave_factor(const Match& m, const Situation& s) {
  const bool is_short = m.variant.family == Family::unweave && m.size(kX) * m.variant.width < 256;
  if (!is_short || !is_zen5(s.machine) || m.nest.number != Number::bits || !is_large(m, s)) return 1;
  const bool has_one_run = m.nest.loops.find(kOut, m.size(kX)) == m.grouping.axis[kY].loops[0];
  return has_one_run || streams_cells(m, s) ? 1.F : 4.F;
}

// Where a large output can be streamed straight from the registers, a kernel that does so is up to 1.8 times
// as fast as the block kernel on Ice Lake and Emerald Rapids, and 1.4 times on Zen 4 and 5. Sapphire Rapids
// gains a fifth in the mean. Zen 3's tiles gain up to 1.4 times over those that need the stage. A row of one
// cell is as fast through the stage, unless Zen 3 follows its places.
float unstreamed_factor(const Match& m, const Situation& s) {
  if (follows_few_places(m, s) && !stays_for_reader(m.variant, s)) return streams_cells(m, s) ? 1.F : 4.F;
  const bool is_timed =
      is_zen3(s.machine) ? m.variant.family == Family::tile : s.machine.maker != Maker::other;
  if (!is_timed) return 1;
  if (m.nest.number != Number::bits) return 1;  // a tandem would stream no better
  if (!is_large(m, s) || stays_for_reader(m.variant, s)) return 1;
  if (streams_cells(m, s) || m.variant.cells == 1) return 1;
  return is_zen3(s.machine) ? 1.25F : 2.F;
}

// In a large pixel shuffle, a tile's strip has a row of the output here and there, where a weave's has them
// all. AMD's processors take up to twice as long with it, and Sapphire Rapids 1.5 times. At any size, four
// ways of narrow elements lose as much to the block kernel, unless their rows have only a word.
float woven_tile_factor(const Match& m, const Situation& s) {
  if (m.variant.family != Family::tile || s.machine.maker == Maker::other || !m.nest.only_moves()) return 1;
  const Group& y = m.grouping.axis[kY];
  const Loop& row = m.first_loop(kY);
  const bool weaves = m.size(kX) <= 8 && y.count > 1 && row.stride[kOut] == m.size(kX);
  const int width = m.variant.width;
  const bool stores_little = m.size(kX) == 4 && width <= 2 && row.extent * width > 4;
  const bool scatters_rows = m.size(kX) * row.extent * width >= 256 && is_large(m, s);
  return weaves && (stores_little || scatters_rows) ? 2.F : 1.F;
}

// A last cell that overlaps also starts within a line. Counting that gains Ice Lake and Zen 4 up to a tenth
// where it changes the kernel. Within its second level, Zen 5 and Sapphire Rapids move plain rows up to 1.3
// times as fast if no store goes back by more than a vector. Zen 5 gains up to a tenth in the mean until the
// output streams. Zen 3 gains 1.5 times if short rows stream no line twice.
float last_cell_factor(const Match& m, const Situation& s, float overlap) {
  if (m.can_be_copied()) {
    const bool streams_twice =
        is_zen3(s.machine) && !has_long_rows(m) && is_large(m, s) && streams_cells(m, s);
    const bool stalls = is_zen5(s.machine) ? !is_large(m, s) : is_rapids(s.machine) && fits_second_level(s);
    if (streams_twice || stalls) return overlap > 1 && m.variant.cell[kX] > 32 ? 2.F : 1.F;
  }
  const bool counts = (is_ice_lake(s.machine) || is_zen4(s.machine)) && m.variant.family != Family::block &&
                      m.variant.cells == 0;
  return counts ? std::sqrt(overlap) : 1.F;
}

// The cycles of a window, in the unit of Variant::cost.
float window_cycles(const Variant& block) { return block.cost * static_cast<float>(block.cell[kX]); }

// Of a run of permutes, where a window takes 1. So does a store or a pair on Zen 4 and 5.
float permuting_cycles(const PatternSize& run, float of_store_or_pair) {
  const float passes = run.windows > Permutes::kWindowsInPass ? 1.5F : 1.F;
  return passes * (static_cast<float>(1 + run.windows) +
                   of_store_or_pair * static_cast<float>(run.vectors + run.pairs));
}

// Of starting y, for each of its bytes. A strip has only so many rows, so this includes their share of a
// call.
float start_of_block(int64_t row_bytes, int rows) { return ratio(5 + rows, row_bytes * rows); }

// Where whole vectors stay together, the kernels of rows walk better. On Intel's processors, a large output
// gains a quarter from the permutes' prefetched stores. Within its second level, Ice Lake is slow to load a
// window again for each vector. Zen 3 and Zen 5 gain 7% in the mean by taking the shuffles of 32 bytes more
// often. From 8 MiB until the output streams, Zen 5 gains a tenth if rows over 32 bytes go to the kernels of
// rows, which read them in order.
float block_cache_factor(const Match& m, const Situation& s) {
  const Loop& first = m.nest.loops[0];
  const int64_t row = first.stride[kIn] == 1 && first.stride[kOut] == 1 ? first.extent : 1;
  const float rows = row < 32 ? 1.F : row < m.variant.cell[kX] ? 2.F : 3.F;
  if (is_zen5(s.machine) && row > 32 && fills_last_level(s, 8) && !is_large(m, s)) return 3 * rows;
  if ((is_zen3(s.machine) || is_zen5(s.machine)) && m.variant.cell[kX] == 32) return 0.87F * rows;
  if (s.machine.maker != Maker::intel || m.variant.target != Target::avx512) return rows;
  if (is_large(m, s)) return 0.75F * rows;
  return is_ice_lake(s.machine) && fits_second_level(s) && !m.variant.down ? 1.35F * rows : rows;
}

// On Zen 5, a weave of 8 ways of bytes is a third faster than the permutes that go down. An unweave of wider
// elements is up to 1.7 times as fast as the others, which load their input again for each way. Going down
// a large output's rows of under a line, they take about twice as long as the next best kernel.
float rivalled_block_factor(const Match& m, const Situation& s) {
  if (!is_zen5(s.machine)) return 1;
  if (m.repeat.rows > 1 && m.size(kX) * m.size(kY) < kLineBytes && is_large(m, s)) return 3;
  const Grouping& rival = s.forms.grouping(m.variant.down ? Family::weave : Family::unweave);
  if (!rival.valid) return 1;
  const int width = s.forms.elements().width;
  const int64_t x = rival.axis[kX].size;
  const int64_t y = rival.axis[kY].size;
  const bool loses =
      m.variant.down ? width == 1 && x == 8 && y >= kLineBytes : width > 1 && y <= 4 && x * width >= 32;
  return loses ? 2.F : 1.F;
}

// While a tensor fits its second level, Zen 5 is 1.1 to 1.25 times as fast with the permutes that go down as
// with the generated kernels, for two ways of long rows, and for rows of 4 to 8 whole lines. Longer or wider
// cells do not gain those kernels as much. A conversion's pieces lose up to two thirds.
bool outruns_generated_kernels(const Match& block, const Situation& s) {
  if (!is_zen5(s.machine) || !block.variant.down) return false;
  if (s.bytes > s.machine.second_level_bytes || s.placement.is_converted) return false;
  const int64_t row = s.forms.grouping(Family::rows).axis[kX].size;
  if (row >= 256) return row <= 512 && row % kLineBytes == 0;
  const auto has_two_long_ways = [&](Family family) {
    const Grouping& g = s.forms.grouping(family);
    const FamilyTraits& axes = traits_of(family);
    return g.valid && g.axis[axes.ways].size == 2 &&
           g.axis[axes.vectors].size * s.forms.elements().width >= 96;
  };
  return has_two_long_ways(Family::weave) || has_two_long_ways(Family::unweave);
}

// The permutes were fitted on Zen 4, Zen 5, Sapphire Rapids and Emerald Rapids.
Estimate estimate_block(const Match& m, const Situation& s) {
  const PatternSize& size = m.pattern;
  const Repeat& repeat = m.repeat;
  const float overlap = overlap_of(m.size(kY), repeat.steps);
  const auto bytes = static_cast<float>(m.size(kX) * repeat.steps * repeat.rows);
  if (m.variant.cell[kX] != Permutes::kVector) {
    const float windows = static_cast<float>(size.windows) + 1.4F * static_cast<float>(size.vectors);
    return {(1 + window_cycles(m.variant) * windows) / bytes, overlap, block_cache_factor(m, s)};
  }
  return {
      window_cycles(m.variant) * permuting_cycles(size, is_zen4_or_later(s.machine) ? 1.F : 1.5F) / bytes +
          start_of_block(m.size(kX) * m.size(kY), repeat.rows),
      overlap,
      outruns_generated_kernels(m, s) ? 0.5F : block_cache_factor(m, s) * rivalled_block_factor(m, s)};
}

// Along x, in bytes.
int64_t widest_step(const Match& m) {
  const int64_t* stride = m.first_loop(kX).stride;
  return std::max({std::abs(stride[kIn]), std::abs(stride[kOut]), std::abs(stride[kGrad])}) * m.nest.width;
}

// A tile with cells of two elements is no faster in itself, but on Zen 3 it wins where this kernel has to
// come back to its lines.
Estimate estimate_strided(const Match& m) {
  const int loop = m.grouping.axis[kX].loops[0];
  const int64_t apart = widest_step(m);
  const float across_lines = m.nest.backward ? 2.F : 1.3F;  // backward's, with its short strips, on Zen 5
  const float far = apart <= kLineBytes ? 1.F : apart % kConflictingStride == 0 ? 2.6F : across_lines;
  // Over the output, for the loops inside x. PReLU's arithmetic hides them.
  const float passes =
      m.variant.cell[kY] > 1 || m.nest.number != Number::bits ? 1 : 1 + 0.7F * static_cast<float>(loop);
  return {m.variant.cost + ratio(4, m.size(kX) * m.nest.width), overlap_of(m.size(kX), m.variant.cell[kX]),
          std::max(far, passes)};
}

// Backward with one slope to a row: of adding up its accumulators, for each byte. Without this, Zen 4 takes
// cells that are up to a quarter slower on small planes.
float fold_cycles(const Match& m) {
  const Variant& v = m.variant;
  if (!m.nest.backward || v.slope != Slope::uniform) return 0;
  return ratio(v.cell[kX], 2 * std::min<int64_t>(m.size(kX), kMostTerms * v.cell[kX]) * v.width);
}

// A strip of backward has at most kMostTerms rows that share their slopes, so on short rows its own start
// counts. Fitted on Zen 5, against the strided kernels.
float short_strip_cycles(const Match& m) {
  if (!m.nest.backward || has_slope_for_each_row(m.nest) || !is_short_gather(m.size(kX))) return 0;
  return ratio(10, m.size(kX) * m.variant.width);
}

// Of making a copy of f32 slopes, for each byte of the tensor.
float widening_cycles(const Match& m) {
  return m.variant.wide_slopes ? ratio(6, m.grouping.uses_of_copy) : 0;
}

// Of a row, or a plane of cells. A tile's were fitted on Zen 3, and a broadcast's on Zen 5.
float start_cycles(const Variant& v) {
  if (v.family != Family::rows) return v.family == Family::tile ? 15 : 2;
  return v.step == 0 && v.algorithm == Algorithm::move ? 1.5F : 3.F;
}

Estimate estimate_by_family(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  if (v.family == Family::gather) return {v.cost};
  if (v.family == Family::strided) return estimate_strided(m);
  if (v.family == Family::block) return estimate_block(m, s);
  const int64_t x = m.size(kX);
  const int64_t y = m.size(kY);
  const float start = start_cycles(v) / static_cast<float>(x * y * v.width);
  const float overlap = v.cells != 0 ? ratio(int64_t{v.cells} * v.cell[kX], x)
                                     : overlap_of(x, v.cell[kX]) * overlap_of(y, v.cell[kY]);
  if (v.family != Family::tile) {
    const float instructions = wide_arithmetic_factor(m, s) * wide_weave_factor(m, s.machine) *
                               narrow_weave_factor(m, s) * byte_shuffles_factor(v, s);
    return {v.cost * instructions + start + fold_cycles(m) + short_strip_cycles(m) + widening_cycles(m),
            overlap,
            wide_store_factor(m, s) * short_unweave_factor(m, s) * second_pass_factor(m) *
                unrolled_row_factor(m, s)};
  }
  // On Zen 5, the rules below choose worse for an input with steps than the cells' costs alone.
  if (v.step != 1 && !v.moves_pixels()) return {v.cost + start, overlap};
  // Each of a tile's stores also looks its row up.
  return {v.cost + start + 0.11F / static_cast<float>(stored_bytes(v)), overlap,
          tile_cache_factor(m, s) * many_rows_factor(m, s) * crowded_loads_factor(m, s) *
              half_line_factor(m, s) * conflicting_loads_factor(m, s) * crowded_stores_factor(m, s) *
              full_set_factor(m, s) * four_ways_factor(m, s)};
}

// Whole vectors if they fit, and otherwise runs of which the last overlaps little.
int64_t steps_for_shuffles(int64_t pitch, int64_t steps, int64_t most_bytes) {
  constexpr int64_t kUsualVector = 32;
  const int64_t whole = kUsualVector / std::gcd(kUsualVector, pitch);
  const int64_t most = std::clamp<int64_t>(most_bytes / pitch, 1, steps);
  if (steps > 8 * most && whole <= most) return most - most % whole;
  const int64_t even = divide_up(steps, divide_up(steps, most));
  const int64_t rounded = round_up(even, whole);
  return rounded <= most ? rounded : even;
}

// The fewest vectors for all the steps, where each vector of a pattern slows the others by an eighth.
int64_t steps_for_permutes(const Loop& y, int64_t steps, int64_t x_span, int64_t most_bytes) {
  constexpr int64_t kVector = Permutes::kVector;
  const int64_t pitch = y.stride[kOut];
  const int64_t in_reach =
      Permutes::kMaxWindows * (kVector / std::clamp<int64_t>(std::abs(y.stride[kIn]), 1, kVector));
  if (in_reach < kVector / pitch) return std::min(in_reach, steps);
  int64_t best = std::clamp<int64_t>(most_bytes / pitch, 1, steps);
  int64_t least = INT64_MAX;
  for (int64_t room = kVector; room <= most_bytes; room += kVector) {
    const int64_t fitting = std::clamp<int64_t>(room / pitch, 1, steps);
    const int64_t vectors = divide_up(fitting * pitch, kVector);
    const int64_t cost = divide_up(steps, fitting) * vectors * (8 + vectors);
    const bool fills_window = x_span + (fitting - 1) * std::abs(y.stride[kIn]) >= kVector;
    if (cost >= least || !fills_window) continue;
    best = fitting;
    least = cost;
  }
  return best;
}

void otherwise(int& value, int rule) { value = value == 0 ? rule : value; }

// Of a large output.
bool gains_from_streaming(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  // Each line of the output has just been read into the cache, and streaming would only evict it.
  if (s.placement.in_place) return false;
  // The block kernel is faster with prefetched stores on Sapphire Rapids, and 13% faster streamed on Zen 3.
  // If its rows are long, Ice Lake gains as much, or with a reader in the loop nothing. Emerald Rapids then
  // gains a third, or a seventh.
  if (v.family == Family::block && s.machine.maker == Maker::intel) {
    const bool may_gain = is_ice_lake(s.machine) || is_emerald(s.machine);
    if (!may_gain || m.size(kX) * m.size(kY) < 1024) return false;
  }
  // Through the stage, backward takes a tenth longer on Sapphire Rapids. Where it reads in order, it takes up
  // to 1.8 times as long on Zen 5.
  if (m.nest.backward && !streams_cells(m, s)) {
    const bool is_sequential = rectifies_in_order(m) && !takes_images_in_turns(m);
    if (is_sapphire_rapids(s.machine) || (is_zen5(s.machine) && is_sequential)) return false;
  }
  // Zen 3 follows rows and weaves well by itself, and loses up to 30% by streaming them while the last level
  // holds most of both tensors, or where the arithmetic of 16-bit numbers cannot overlap with the stores.
  if (is_zen3(s.machine) && v.family != Family::tile && v.family != Family::block) {
    const bool is_held = stays_in_zen3(s) && !(m.nest.backward && streams_cells(m, s));
    if (is_held || (v.number != Number::bits && v.width == 2)) return false;
  }
  return !stays_for_reader(v, s);
}

// Of short rows. In the output's order Zen 5 loses a tenth on those that end within lines. Within its second
// level it loses up to a quarter on those that end within pairs of lines, unless that order has fewer places
// to read from than the input's has to write to.
bool splits_lines(const Match& m, const Situation& s) {
  const int64_t row = m.size(kX);
  if (row < 256 && row % kLineBytes != 0) return true;
  return fits_second_level(s) && row % (2 * kLineBytes) != 0 &&
         interleaved_rows(m.nest.loops, 1) < m.nest.loops[1].extent;
}

// Before they stream. Where both tensors start to overflow the last level, Zen 5 moves plain rows 1.1 to 1.7
// times as fast in the input's order. Sapphire Rapids gains a fifth on middling ones, if it also prefetches.
// On short ones and on unweaves, Ice Lake gains up to a third from where the tensors take half its second
// level, Zen 3 up to a half past its own, and Emerald Rapids and Zen 4 up to a fifth from 2 MiB.
bool reads_rows_in_order(const Match& m, const Situation& s) {
  if (crowds_its_places(m, s.machine)) return false;
  const bool deals = deals_short_rows(m) || m.variant.family == Family::unweave;
  if (is_ice_lake(s.machine)) return deals && 4 * s.bytes >= s.machine.second_level_bytes;
  if (is_emerald(s.machine) || is_zen4(s.machine)) return deals && s.bytes >= 2 << 20;
  if (is_zen3(s.machine)) return (deals_short_rows(m) || unweaves_lines(m)) && !fits_second_level(s);
  if (m.variant.family != Family::rows || !m.nest.only_moves()) return false;
  if (is_zen5(s.machine)) return fills_last_level(s, 8) || (deals && splits_lines(m, s));
  return has_middling_rows(m, s.machine) && s.bytes >= 6 << 20;
}

// Within Ice Lake's second level, only stores across lines repay a prefetch, by up to 1.6 times. Even those
// lose up to a sixth if they follow each other, or if shuffles keep the core busy. So does the block kernel
// on AVX2, until the output is large.
bool ice_lake_prefetches_stores(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  if (v.family == Family::block) return v.target == Target::avx512 || is_large(m, s);
  if (!fits_second_level(s) || m.nest.backward) return true;
  if (stores_on_lines(m, s) || v.family == Family::weave) return false;
  if (v.family == Family::tile) return v.width > 2 && m.size(kX) * v.width > 128;
  const bool asks_twice = v.family == Family::rows && v.cells == 0 && v.cell[kX] * v.width < kLineBytes;
  return !asks_twice || reads_rows_in_order(m, s);
}

// Past its first level, Sapphire Rapids is up to 2.5 times as fast with these, most of all where stores cross
// lines. Zen 3 is up to a fifth slower. A tile of bytes has no loads to spare: within the second level it is
// a sixth faster without them, unless it has long rows that start within lines.
bool prefetches_stores(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  if (s.machine.maker != Maker::intel || !can_prefetch_stores(v) || s.placement.in_place) return false;
  if (s.bytes <= kStripBytes) return false;
  if (is_ice_lake(s.machine)) return ice_lake_prefetches_stores(m, s);
  const bool is_busy = v.family == Family::tile && v.width == 1 && fits_second_level(s);
  return !is_busy || (m.size(kX) > 160 && !stores_on_lines(m, s));
}

// With x and dy prefetched by its cells, backward is up to 1.7 times as fast on Zen 5 as with the Prefetcher
// or with nothing, and 1.35 times on Emerald Rapids. No other processor was timed.
bool backward_looks_ahead(const Match& m, const Machine& machine) {
  return can_look_ahead_backward(m.variant) && (is_zen5(machine) || is_emerald(machine));
}

// Rows, weaves and unweaves that stream their cells gain Zen 5 a tenth if those prefetch too. Emerald Rapids
// gains 3 to 8%, with rows alone.
bool streams_and_looks_ahead(const Match& m, const Machine& machine, const Choice& choice) {
  const bool gains = is_zen5(machine) || (is_emerald(machine) && m.variant.family == Family::rows);
  return gains && choice.store == kStreamedCells && can_look_ahead_streaming(m.variant);
}

// Of backward that looks ahead. That gains a fifth on tensors in memory. On those in the last level it costs
// up to a fifth, but nothing with a slope for each lane: on Zen 5, if the runs are then only 4 KiB.
int64_t least_share_to_look_ahead(const Match& m, const Machine& machine) {
  const bool has_short_runs = takes_slopes_in_turns(m) || takes_images_in_turns(m);
  if (m.variant.slope == Slope::dense && (has_short_runs || is_emerald(machine)))
    return machine.second_level_bytes / 2;
  return share_of_last_level(machine, is_emerald(machine) ? 24 : moves_three_tensors(m.nest) ? 5 : 8);
}

// Past the second level of Sapphire Rapids, a tile gains 8% if its next strip's input is prefetched, and
// within it loses a fifth. Emerald Rapids loses 7% until the output streams, and Ice Lake a fifth up to 5
// MiB. Zen 5 gains up to a fifth where its last level starts to overflow, and before that loses a quarter.
// Only bytes gain if the rows conflict, and they do so earlier. The processors follow the other families'
// reads by themselves, but for backward across lines, where Zen 5 gains a fifth. From 4 MiB, Zen 4's tiles
// lose 7% by their cells' prefetches while it has its last level to itself, and gain up to 4 times if other
// cores fill that. With the tensors of a next step there too, they gain from 3 MiB. An input with gaps gains
// up to a half, unless its output streams.
int64_t least_share_to_prefetch(const Match& m, const Situation& s, const Choice& choice) {
  const Machine& machine = s.machine;
  if (backward_looks_ahead(m, machine)) return least_share_to_look_ahead(m, machine);
  if (is_ice_lake(machine)) return m.variant.family == Family::tile ? 5 << 20 : INT64_MAX;
  if (is_sapphire(machine) && reads_rows_in_order(m, s)) return machine.second_level_bytes;
  if (m.nest.backward && m.variant.is_strided())
    return machine.maker == Maker::intel ? INT64_MAX : machine.second_level_bytes;
  if (is_zen4(machine) && can_look_ahead(m.variant))
    return share_of_last_level(machine, s.placement.read_next ? 3 : 4);
  if (is_zen4(machine) && skips_most_input(m) && !is_streamed(choice.store))
    return share_of_last_level(machine, 5);
  if (m.variant.family != Family::tile || is_emerald(machine)) return INT64_MAX;
  if (machine.maker == Maker::intel) return machine.second_level_bytes;
  if (!is_zen5(machine)) return INT64_MAX;
  // Prefetches by cells gain 1.3 to 4 times if other cores fill the last level. Otherwise they cost a tenth,
  // or nothing behind the shuffles of pixels.
  if (can_look_ahead(m.variant))
    return m.variant.moves_pixels() ? 2560 << 10 : share_of_last_level(machine, 6);
  return m.variant.width == 1 ? 8 << 20 : has_conflicts(m, machine) ? INT64_MAX : 10 << 20;
}

// Where the output goes to memory. With direct stores, Zen 3 is up to a third faster if it is left to follow
// rows and weaves by itself. So is Sapphire Rapids with weaves of few ways that stream their cells. So is
// Zen 4 with streamed rows and weaves while its last level holds the input, and Zen 3 then with any family,
// or at any size with long plain rows. Zen 4 and 5 follow PReLU's rows by themselves too, which gains
// backward a sixth. So does Sapphire Rapids, if backward streams its cells. Zen 5 differs at both ends:
// forward gains a tenth from prefetches from 24 MiB, and slopes in turns lose a quarter by them under 8.
// Images in turns gain it up to 1.6 times from 12, and the Rapids nothing. Zen 3 and 4 were not timed.
// All that is of the Prefetcher. Cells that look ahead always gain here.
bool prefetches_memory(const Match& m, const Situation& s, const Choice& choice) {
  const Variant& v = m.variant;
  const Machine& machine = s.machine;
  if (backward_looks_ahead(m, machine) || streams_and_looks_ahead(m, machine, choice)) return true;
  const bool follows_runs = v.family != Family::tile && !takes_slopes_in_turns(m);
  if (is_zen4(machine) && choice.store == kStreamedCells && follows_runs && !fills_last_level(s, 10))
    return false;
  const bool streams_rows =
      choice.store == kStreamedCells && (follows_few_places(m, s) || (has_long_rows(m) && m.can_be_copied()));
  if (is_zen3(machine) && (streams_rows || !fills_last_level(s, 24))) return false;
  if (is_zen5(machine) && takes_slopes_in_turns(m)) return fills_last_level(s, 8);
  if (is_zen5(machine) && takes_images_in_turns(m))
    return choice.store == kStreamed || overflows_caches(s.bytes, machine);
  if (is_zen5(machine) && rectifies_in_order(m) && !m.nest.backward) return fills_last_level(s, 24);
  const bool streams_backward = m.nest.backward && choice.store == kStreamedCells;
  if (rectifies_in_order(m) && (is_zen4_or_later(machine) || streams_backward)) return false;
  const Axis ways = traits_of(v.family).ways;
  const bool weaves = ways != kNoAxis && v.cell[ways] < 8;
  if (weaves && choice.store == kStreamedCells && machine.maker == Maker::intel) return false;
  if (choice.store == kStreamedCells && follows_far_ways(m, machine)) return false;
  if (v.other_ways != OtherWays::none) return false;  // its loops do not say what it reads
  return is_streamed(choice.store) || v.family == Family::tile || v.step == kAnyStep || !is_zen3(machine);
}

// Of the next strip. A tile that goes down takes new lines with every cell, and its own prefetches come too
// late.
bool prefetches_output(const Variant& v, const Choice& choice) {
  return !is_streamed(choice.store) && (choice.store != kPrefetched || (v.family == Family::tile && v.down));
}

// A tile's strip is too large for the first-level cache. The others gain 3% there on Sapphire Rapids, and
// lose a third or more on Zen 4. Zen 5 gains 5% with any family, and up to a third.
bool prefetches_near(const Variant& v, const Machine& machine) {
  return is_zen5(machine) || (machine.maker == Maker::intel && v.family != Family::tile);
}

// A tile then needs no bursts, which gains Zen 4 up to a third, Zen 5 a sixth, Emerald Rapids 5% and Sapphire
// Rapids nothing. With direct stores from 14 MiB, and on Zen 5 with any from 24, the Prefetcher's runs suit
// the memory better. Zen 3 gains a fifth in the mean if it streams its cells, but loses more than that where
// the input's rows are under a line, or conflict much.
bool prefetches_by_cells(const Match& m, const Situation& s, const Choice& choice) {
  if (backward_looks_ahead(m, s.machine)) return choice.prefetch != kPrefetchBoth;  // its cells leave dx out
  if (!can_look_ahead(m.variant)) return streams_and_looks_ahead(m, s.machine, choice);
  if (is_zen3(s.machine)) {
    return choice.store == kStreamedCells && m.size(kY) * m.variant.width >= kLineBytes &&
           conflict_on(s.machine, m, kIn) < 2048;
  }
  const bool gains =
      is_zen4(s.machine) || is_emerald(s.machine) || (is_zen5(s.machine) && !fills_last_level(s, 24));
  if (!gains || choice.store == kStreamed) return false;
  return choice.store == kStreamedCells || !fills_last_level(s, 14);
}

// Of an output that goes to memory. Reads gain more from order than streamed stores do. Zen 5's large pixel
// shuffles gain up to 1.5 times. Emerald Rapids loses 4% on weaves, and gains a tenth on unweaves, however
// they are stored. So does Sapphire Rapids. Neither family was timed on Zen 4 or Ice Lake.
bool follows_input(const Match& m, const Machine& machine, const Choice& choice) {
  const Variant& v = m.variant;
  if (is_emerald(machine) ? v.family == Family::unweave : is_rapids(machine) && unweaves_lines(m))
    return true;
  if (!is_streamed(choice.store)) return false;
  if (choice.store == kStreamedCells && follows_far_ways(m, machine)) return true;
  if (traits_of(v.family).ways != kNoAxis) return is_zen5(machine);
  return v.family == Family::tile || v.family == Family::rows;
}

// The order decides which loops a strip of short sides takes, and so how many runs it has in the two tensors.
// Where one order has a run less for each KiB, Zen 5 and Sapphire Rapids are up to 4 times as fast with it,
// and a fifth in the mean. Within its caches, Zen 5 gains only from the input's. Otherwise this gives 0.
int order_of_longer_runs(const Match& m, const Situation& s, Choice choice) {
  const Family family = m.variant.family;
  const bool has_short_side = traits_of(family).ways != kNoAxis || family == Family::block;
  if (!has_short_side || s.bytes <= 2 * kStripBytes) return 0;
  const Boxes boxes(m.nest.loops);
  const auto runs_in_kib = [&](int order) {
    choice.order = order;
    const BoxSteps strip = steps_in_strip(m.nest.loops, shape_strips(m, choice));
    const auto runs = [&](Operand side) {
      return ratio(1024, boxes.run_in(side, strip, 1).span * m.nest.width);
    };
    return runs(kIn) + runs(kOut);
  };
  const float saved = runs_in_kib(kOutputOrder) - runs_in_kib(kInputOrder);
  if (saved >= 1) return kInputOrder;
  return saved <= -1 && (s.machine.maker == Maker::intel || is_large(m, s)) ? kOutputOrder : 0;
}

// The stage's runs are emptied one by one. Under this length, prefetched direct stores are faster. Zen 3
// weaves and unweaves a fifth faster with direct stores at any length, and up to 1.7 times, except with five
// or more ways that lie far apart.
bool has_runs_to_stream(const Match& m, const Situation& s) {
  constexpr int64_t kLeastBytes = 256;
  const Family family = m.variant.family;
  if (!m.can_be_staged() || m.variant.is_strided()) return false;
  if (is_zen3(s.machine) && traits_of(family).ways != kNoAxis) {
    if (m.size(kX) < 5 || !follows_far_ways(m, s.machine)) return false;
  }
  if (family == Family::rows) return true;  // its y follows the output
  // So they are on Zen 4 for a tile off lines: by a quarter under 14 MiB, and by half if the stage cuts its
  // rows.
  if (is_zen4(s.machine) && family == Family::tile && !stores_on_lines(m, s)) {
    if (m.size(kX) * m.nest.width > 512 || !fills_last_level(s, 14)) return false;
  }
  const Group& y = m.grouping.axis[kY];
  int64_t run = m.size(kX);
  for (int i = 0; i < y.count && m.nest.loops[y.loops[i]].stride[kOut] == run; ++i)
    run *= m.nest.loops[y.loops[i]].extent;
  // Whole planes that follow each other are one run.
  const int next = run == m.size(kX) * y.size ? m.nest.loops.find(kOut, run) : -1;
  if (next >= 0 && m.nest.loops[next].stride[kIn] == run) return true;
  // In the input's order, Zen 5 unweaves rows of half that length up to 1.8 times as fast streamed.
  const bool is_enough_halved = family == Family::unweave && is_zen5(s.machine);
  return run * m.nest.width >= (is_enough_halved ? kLeastBytes / 2 : kLeastBytes);
}

// Of the output. Short rows are prefetched well only if a strip has several that follow each other in the
// input. Zen 3 moves them 10% faster with still more of those, and Zen 5 15% if they are under two lines.
// Zen 5 streams longer ones a tenth faster that way from 24 MiB.
int prefetched_run_of_rows(const Match& m, const Situation& s) {
  const Machine& machine = s.machine;
  const bool gains = is_zen3(machine) || (is_zen5(machine) && m.size(kX) * m.nest.width < 128);
  const bool gains_when_large = is_zen5(machine) && m.can_be_copied() && streams_cells(m, s);
  if ((gains && m.nest.number == Number::bits) || (gains_when_large && fills_last_level(s, 24))) return 1024;
  return static_cast<int>(std::clamp<int64_t>(32 * m.size(kX) * m.nest.width, 2048, kStripBytes));
}

// Of the output. If backward's row takes a new line of x or dy with each element, the rows that follow use
// the rest of those lines, which have to stay in the first-level cache. Zen 5 alone.
int run_across_lines(const Match& m) {
  const int64_t apart = widest_step(m);
  if (apart < kLineBytes) return kStripBytes;
  const int64_t conflict = std::max<int64_t>(apart & -apart, kLineBytes);
  return static_cast<int>(std::clamp<int64_t>(kRevisitedBytes / conflict, 16, 64) * m.nest.width);
}

// In bytes of the input: how far a tile may go down before the output's rows, which it comes back to, evict
// each other. Beyond that Zen 5 is 1.3 to 3 times as slow, and up to 5 times if it stores parts of lines.
// Whole lines 1 KiB apart evict each other later, and for some cells not measurably.
int64_t longest_run_down(const Match& m, const Situation& s) {
  const Variant& v = m.variant;
  const int64_t apart = conflict_on(s.machine, m, kOut);
  if (!v.down || !is_zen5(s.machine) || apart < 1024) return INT64_MAX;
  if (apart == 1024 && v.cell[kX] * v.width >= kLineBytes) {
    const bool gains = v.width == 8 || (v.width > 1 && v.cell[kY] > 8);
    return gains ? 256 : INT64_MAX;
  }
  return 2 * kRevisitedBytes / apart * v.width;
}

// Where no run avoids the output's conflicts, Zen 5 is up to twice as fast through the stage. Rows under a
// line take it two to four times as long there, as each is a call of memcpy.
bool stages_for_conflicts(const Match& m, const Situation& s) {
  if (m.variant.family != Family::tile || !is_zen5(s.machine) || !m.can_be_staged()) return false;
  if (m.size(kX) * m.nest.width < kLineBytes) return false;
  return m.variant.down ? longest_run_down(m, s) < kLineBytes : crowds_a_set(m, kOut, s.machine);
}

// The C library copies long rows with `rep movsb`. Past its first level, Zen 5 is then up to 1.3 times as
// fast, and a tenth faster with a reader in the loop. Ice Lake gains nothing.
bool copies_rows(const Match& m, const Situation& s) {
  if (!is_zen5(s.machine) || !m.can_be_copied() || s.bytes <= s.machine.first_level_bytes) return false;
  const int64_t least_row = s.bytes <= usable_last_level(s.machine) / 8 ? 4 << 10 : 8 << 10;
  return m.size(kX) * m.variant.width >= least_row;
}

// Of an output that stays in the caches.
StoreMode store_into_caches(const Match& m, const Situation& s) {
  if (copies_rows(m, s)) return kCopied;
  if (stages_for_conflicts(m, s)) return kStaged;
  return prefetches_stores(m, s) ? kPrefetched : kDirect;
}

// A wide stage holds a cell's rows whole up to 1 KiB, so that they stream as one run, and longer rows in
// strips that overlap. Such tiles gain up to 1.6 times on Zen 5, and 1.3 times on Zen 3 and on Sapphire and
// Emerald Rapids. No other processor was timed.
bool streams_widely(const Match& m, const Situation& s, const Choice& choice) {
  const bool gains = is_zen3(s.machine) || is_zen5(s.machine) || is_rapids(s.machine);
  return gains && choice.store == kStreamed && !m.nest.backward && !m.grouping.copies_slopes();
}

// Of a conversion's input and output.
int64_t mean_bytes(const Nest& nest) { return nest.loops.points() * (nest.width + nest.converted_width) / 2; }

// The last level of Zen 3 or Zen 5 holds both of a conversion's tensors, and answers a miss soon.
bool stays_near(const Nest& nest, const Machine& machine) {
  return (is_zen3(machine) || is_zen5(machine)) && mean_bytes(nest) < share_of_last_level(machine, 8);
}

// Of a tile. A few lines of each row are best, while that leaves a strip large enough to prefetch well.
void choose_runs_of_streamed_cells(const Match& m, const Situation& s, Choice& choice) {
  const int width = m.variant.width;
  // Zen 3 gains up to a half from long runs in the output, if its cells prefetch input rows that lie apart.
  if (is_zen3(s.machine) && choice.prefetch != kNoPrefetch && prefetches_by_cells(m, s, choice) &&
      std::abs(input_rows_apart(m)) >= 512) {
    const int64_t most_rows = std::min<int64_t>(256, kLongestTileRun / width);
    otherwise(choice.out_run, static_cast<int>(most_rows * width));
    otherwise(choice.in_run, static_cast<int>(2 * kStripBytes / std::min(m.size(kX), most_rows)));
    return;
  }
  // Zen 5 gains a tenth, and up to 1.4 times, from input rows that stay whole in a strip of 64 KiB. It gains
  // a tenth from 1 KiB of longer ones if they conflict, or hold single bytes.
  const int64_t row = m.first_loop(kY).extent * width;
  const bool stays_whole = row > 512 && row <= std::min(512 * width, 2048);
  const bool is_crowded =
      m.size(kY) * width >= 1024 && (width == 1 || conflict_on(s.machine, m, kIn) >= kConflictingStride);
  const int in = !is_zen5(s.machine) ? 512 : stays_whole ? 2048 : is_crowded ? 1024 : 512;
  // Half as many rows then suit it, unless wider elements than bytes conflict in the output. They gain Zen 4
  // 3% in any case.
  const bool has_room = width == 1 || conflict_on(s.machine, m, kOut) < kConflictingStride;
  const bool halves = is_zen4(s.machine) || (in > 512 && has_room);
  otherwise(choice.out_run, m.size(kY) <= 32 ? kLongestTileRun : halves ? 128 : 256);
  otherwise(choice.in_run, in);
}

// Longer runs are faster, as far as the tensor has strips enough for many threads, and a few strips fit the
// second-level cache.
void choose_tile_runs(const Match& m, const Situation& s, Choice& choice) {
  constexpr int64_t kLeastStrips = 32;
  const Variant& v = m.variant;
  const bool streams = is_streamed(choice.store);
  // On Intel's processors short runs stream best, unless they start within a line, which cannot be streamed.
  if (streams && s.machine.maker == Maker::intel && stores_on_lines(m, s)) {
    otherwise(choice.out_run, v.width == 8 ? 256 : 128);
    otherwise(choice.in_run, 512);
    return;
  }
  if (streams_widely(m, s, choice)) {
    otherwise(choice.out_run, kLongestTileRun);
    // Narrow elements would make a strip too large for the second level.
    const bool has_room = s.machine.maker == Maker::intel && m.size(kX) * v.width <= 512;
    otherwise(choice.in_run, v.width >= 4 || has_room ? 1024 : 512);
    return;
  }
  if (choice.store == kStreamedCells) return choose_runs_of_streamed_cells(m, s, choice);
  if (const int64_t longest = longest_run_down(m, s); longest != INT64_MAX && !streams) {
    const bool staged = choice.store == kStaged;
    otherwise(choice.out_run, staged ? 128 : kLongestTileRun);
    otherwise(choice.in_run, staged ? 1024 : static_cast<int>(std::max<int64_t>(longest, kLineBytes)));
    return;
  }
  // Four lines down are best for bytes, and within the second level.
  if (!streams && v.down && (v.width == 1 || fits_second_level(s)) && goes_down_off_lines(m, s)) {
    otherwise(choice.out_run, kLongestTileRun);
    otherwise(choice.in_run, 4 * kLineBytes);
    return;
  }
  int64_t most_out = kLongestTileRun;
  int64_t most_in = choice.prefetch == kNoPrefetch ? 2048 : 1024;
  if (!streams) {
    const int64_t apart = std::max<int64_t>(kLineBytes, conflict_on(s.machine, m, v.down ? kOut : kIn));
    int64_t& revisited = v.down && choice.prefetch == kNoPrefetch ? most_in : most_out;
    revisited = std::min(revisited, kRevisitedBytes / apart * v.width);
  }
  // Where both tensors' next strips are prefetched too, Zen 5 gains 6% from the smaller ones.
  const bool holds_next = is_zen4_or_later(s.machine) && choice.prefetch == kPrefetchBoth;
  const int64_t cached = s.machine.second_level_bytes / (streams ? 8 : holds_next ? 16 : 4);
  const int64_t shared = std::max(s.bytes / kLeastStrips, 2 * kStripBytes);
  const int64_t most_bytes = s.bytes < kLeastForThreads ? s.bytes : std::min(shared, cached);
  const auto fits = [&](int64_t out, int64_t in) {
    const int64_t longest = int64_t{table_length(v, kX)} * v.width;
    return std::min({m.size(kX) * v.width, out, longest}) * std::min({m.size(kY) * v.width, in, longest}) <=
           most_bytes * v.width;
  };
  // Streaming gains most from the output's length. So does Zen 5, by a third, if the rows are pages apart.
  const bool favours_output = streams || (is_zen5(s.machine) && conflict_on(s.machine, m, kOut) == 4096);
  int64_t out = favours_output ? 512 : v.width == 1 && most_out < 256 ? 128 : 256;
  int64_t in = favours_output ? 256 : 512;
  // Within its second level, Sapphire Rapids gains up to 1.7 times from fewer cuts within the output's lines,
  // and a tenth in the mean, even if the input's rows conflict.
  if (!streams && is_rapids(s.machine) && fits_second_level(s) && !m.starts_runs_on_lines()) {
    in = 128;
    while (out < kLongestTileRun && fits(2 * out, in)) out *= 2;
    while (in < most_in && fits(out, 2 * in)) in *= 2;
  }
  // Emerald Rapids gains an eighth if AVX-512's cell of one line of f32 goes down for only two lines of the
  // input. The other cells gain nothing in the mean, or lose up to a quarter on some shapes.
  const bool has_line_of_f32 = v.target == Target::avx512 && v.width == 4 && v.cell[kX] == 16;
  if (!streams && v.down && has_line_of_f32 && stays_in_emerald(m, s)) in = most_in = 128;
  for (int round = 0; round < 2; ++round) {
    if (out < most_out && fits(2 * out, in)) out *= 2;
    if (in < most_in && fits(out, 2 * in)) in *= 2;
  }
  otherwise(choice.out_run, static_cast<int>(out));
  otherwise(choice.in_run, static_cast<int>(in));
}

}  // namespace

// Shorter rows spend more on starting and on their overlapping last cell than on reading a copy of the
// slopes. Backward, which has five operands to look up, gains a fifth on Zen 4 with longer ones too, if they
// are many.
bool joins_alike_rows(const Nest& nest) {
  const int64_t row = nest.loops[0].extent;
  return row < 64 || (nest.backward && row <= 256 && nest.loops[1].extent >= 256);
}

// No vector fits a plane of 3x3. One of 7x7 gains only if the copy, and the folding of its sums, are shared.
bool joins_planes(int64_t plane, int64_t uses) {
  return plane < 16 || (plane < 64 && repays_slope_copy(uses));
}

// A row with one slope costs less to start than one with many, and its copy more to make.
bool is_short_row(Slope slope, int64_t row) {
  return slope == Slope::any || row < (slope == Slope::dense ? 256 : 32);
}

// Making a copy takes as long as several passes over it.
bool repays_slope_copy(int64_t uses) { return uses >= 8; }

// Starting a row costs as much as several elements.
bool is_short_gather(int64_t x) { return x < 16; }

// The output has a loop until its runs fill some cache lines, and then the input, whose reads gain more from
// length.
bool output_grows_first(int64_t x, int64_t y, int width) { return x <= (x * width < kLineBytes ? y : y / 4); }

// Zen 5 takes up to 5 times as long if it overlooks rows that are nearly a power of two apart, and twice as
// long if it overlooks the output's outer loops. The input's outer loops make no difference in the mean.
int conflict_stride(const Nest& nest, const Group& rows, Operand operand) {
  if (rows.size <= 8) return 0;
  const Loop& first = nest.loops[rows.loops[0]];
  const bool is_mixed = operand == kOut && rows.count > 1 && first.extent < 16 && nest.bytes() > kStripBytes;
  const int64_t apart = std::abs(first.stride[operand]) * nest.width;
  return static_cast<int>(is_mixed ? power_of_crowding(nest, rows)
                                   : power_between(apart, operand == kOut ? 260 : 512));
}

// A smaller tensor is moved in the time that a pattern, or a second kernel, takes to plan.
bool repays_planning(int64_t tensor_bytes) { return tensor_bytes >= 1024; }

// Longer runs waste less on their last vector, and take longer to plan.
int steps_in_pattern(int vector, const Nest& nest, const Grouping& g) {
  const Loop& y = nest.loops[g.axis[kX].count];
  const int64_t steps = g.axis[kY].size;
  int64_t x_span = 1;  // in the input
  for (int i = 0; i < g.axis[kX].count; ++i)
    x_span += (nest.loops[i].extent - 1) * std::abs(nest.loops[i].stride[kIn]);
  const int64_t bytes = std::clamp<int64_t>(nest.bytes() / 64, Permutes::kVector, 256);
  return static_cast<int>(vector == Permutes::kVector ? steps_for_permutes(y, steps, x_span, bytes)
                                                      : steps_for_shuffles(y.stride[kOut], steps, bytes));
}

// The fewest cycles, among the runs that nearly fill their vectors. A run with many more windows than vectors
// is for an input with gaps: Zen 5 takes every second pixel into planes up to twice as fast with one. On a
// dense input it mostly loses, by up to a half.
Repeat repeat_going_down(const Nest& nest, int most_loops) {
  const bool has_gaps = input_span(nest) >= nest.loops.points() * 3 / 2;
  Repeat best;
  float least = std::numeric_limits<float>::infinity();
  for (int loops = 0; loops <= most_loops; ++loops) {
    const Loop& y = nest.loops[loops];
    // Steps far apart read a little of many places in turn, at half a weave's speed past the second level.
    if (y.stride[kIn] > Pattern::kMaxBytes) continue;
    const SharedWindows shared(nest, loops);
    const int rows = shared.rows();
    if (rows == 0) continue;
    const int64_t pitch = y.stride[kOut];
    // Planning takes its time for each byte of the pattern.
    const int64_t most_room = std::min<int64_t>(Pattern::kMaxBytes / rows, nest.bytes() / 16 / rows);
    int steps = 0;
    for (int64_t room = round_up(pitch, Permutes::kVector); room <= most_room && steps < y.extent;
         room += Permutes::kVector) {
      steps = static_cast<int>(std::min(y.extent, room / pitch));
      const PatternSize size = shared.size(steps);
      const float cycles =
          permuting_cycles(size, 1) * overlap_of(y.extent, steps) / static_cast<float>(steps * pitch * rows) +
          start_of_block(y.extent * pitch, rows);
      if (size.vectors == 0 || cycles >= least || (size.windows > size.vectors + 2 && !has_gaps)) continue;
      best = {loops, steps, rows, true};
      least = cycles;
    }
  }
  return best;
}

Estimate estimate(const Match& m, const Situation& s) {
  Estimate whole = estimate_by_family(m, s);
  whole.cache *= unstreamed_factor(m, s) * woven_tile_factor(m, s) * last_cell_factor(m, s, whole.overlap);
  return whole;
}

float most_windows(const Variant& block, float cycles) { return cycles / window_cycles(block); }

// A call of the kernel costs 3% of a 16 KiB strip's time.
int64_t strip_bytes(int64_t tensor_bytes, const Choice& choice) {
  const bool few_to_share = tensor_bytes >= kLeastForThreads && tensor_bytes < 2 << 20;
  return few_to_share || choice.prefetch != kNoPrefetch ? kStripBytes : 2 * kStripBytes;
}

// Fewer calls gain Zen 4 5% in the mean, and Emerald Rapids 3% within its second level. A block that passes
// over each call's bytes several times would leave the first level.
bool repays_stacking(const Match& m) {
  return m.variant.cell[kX] != Permutes::kVector || m.pattern.windows <= Permutes::kWindowsInPass;
}

// Between two calls of the kernel the memory stands still, which costs Zen 4 up to an eighth with strips of
// 16 KiB. But threads need many strips, and above all many columns. A stack ends with its segment, and so
// takes from neither.
BackwardStrips backward_strips(const Match& m) {
  if (m.variant.is_strided()) return {kStripBytes, kStripBytes, kStripBytes};  // it comes back to its lines
  const int64_t tensor_bytes = m.nest.bytes();
  const auto share = [&](int64_t strips, int64_t most) {
    return tensor_bytes < kLeastForThreads ? most : std::clamp(tensor_bytes / strips, kStripBytes, most);
  };
  return {128 << 10, share(32, 64 << 10), share(64, 32 << 10)};
}

// With runs of 12 to 100 KB, Zen 5 is up to 1.3 times as fast if it looks into the next and not along this
// one.
int64_t backward_ahead(int64_t run, int64_t step) {
  if (run > 128 << 10 || std::abs(step) > Group::kMaxReach) return kBackwardLeadBytes;
  return step * std::max<int64_t>(1, (kBackwardLeadBytes + run / 2) / run);
}

// A tile gains from streaming even so. So does backward on Zen 5, once its inputs push dx out of the last
// level: a tenth, with its reader counted in, and as much if dy is broadcast.
bool stays_for_reader(const Variant& v, const Situation& s) {
  if (v.algorithm == Algorithm::backward && is_zen5(s.machine) && overflows_caches(s.bytes, s.machine))
    return false;
  return s.placement.read_next && v.family != Family::tile && s.bytes < kLeastStreamedForReader;
}

Prefetching complete_blocking(const Match& m, const Situation& s, Choice& choice) {
  const Variant& v = m.variant;
  const bool goes_to_memory = is_large(m, s) && gains_from_streaming(m, s);
  if (goes_to_memory && streams_cells(m, s)) otherwise(choice.store, kStreamedCells);
  otherwise(choice.store, goes_to_memory && has_runs_to_stream(m, s) ? kStreamed : store_into_caches(m, s));
  const bool always = choice.prefetch != 0 || (goes_to_memory && prefetches_memory(m, s, choice));
  const int64_t least_share = always ? 0 : least_share_to_prefetch(m, s, choice);
  const bool looks_ahead = backward_looks_ahead(m, s.machine);
  const PrefetchMode ahead = prefetches_output(v, choice) && !looks_ahead ? kPrefetchBoth : kPrefetchInput;
  const bool prefetches = s.bytes >= least_share && (looks_ahead || !s.placement.in_place);
  otherwise(choice.prefetch, prefetches ? ahead : kNoPrefetch);
  if (m.nest.backward && v.is_strided()) otherwise(choice.out_run, run_across_lines(m));
  if (choice.store == kStreamedCells && follows_few_places(m, s))
    otherwise(choice.out_run, run_of_followed_places(m));
  if (v.family == Family::rows && choice.prefetch != kNoPrefetch)
    otherwise(choice.out_run, prefetched_run_of_rows(m, s));
  if (v.family == Family::tile) choose_tile_runs(m, s, choice);
  const auto strip = static_cast<int>(strip_bytes(s.bytes, choice));
  otherwise(choice.out_run, strip);
  otherwise(choice.in_run, strip);
  if (stays_in_zen3(s) && crowds_its_ways(m, s.machine)) otherwise(choice.order, kOutputOrder);
  otherwise(choice.order, order_of_longer_runs(m, s, choice));
  // A weave's rows of a line or two are read in order, however they are stored.
  const bool short_reads = v.family == Family::weave && m.size(kY) * v.width <= int64_t{2} * kLineBytes;
  const bool leaves_caches = goes_to_memory || is_streamed(choice.store);
  const bool in_order = short_reads || reads_rows_in_order(m, s) ||
                        (!m.nest.backward && leaves_caches && follows_input(m, s.machine, choice));
  otherwise(choice.order, in_order ? kInputOrder : kOutputOrder);
  return {least_share, prefetches_near(v, s.machine), prefetches_by_cells(m, s, choice)};
}

bool differs_off_lines(const Choice& choice, const Situation& s) {
  const Variant& v = *choice.variant;
  const bool is_tile = v.family == Family::tile;
  if (choice.store == kStreamedCells || (is_tile && choice.store == kStreamed)) return true;
  const bool may_prefetch = s.machine.maker == Maker::intel && s.bytes > kStripBytes && fits_second_level(s);
  if (!may_prefetch || v.algorithm == Algorithm::backward) return false;
  return is_ice_lake(s.machine) || (is_tile && (v.width == 1 || v.down));
}

Staging staging_of(const Match& m, const Situation& s, const Choice& choice) {
  if (!streams_widely(m, s, choice)) return {stage_bytes(m.variant), false};
  return {kWideStageBytes, m.variant.family == Family::tile && !stores_on_lines(m, s)};
}

// The shared points are read and turned twice.
bool repays_overlap(int64_t chunk, int64_t overlap) { return 4 * overlap <= chunk; }

// Prefetches between direct stores come best in small bursts: 9% faster than with 8 KiB on Sapphire Rapids.
// Streaming spreads them itself, and then the stage's size is up to 15% faster than 2 KiB on Zen 5.
int64_t burst_bytes(const Program& p) {
  const Variant& v = p.variant();
  if (p.staged && v.family == Family::tile)
    return std::clamp<int64_t>(int64_t{p.most[kX]} * v.cell[kY] * v.width, kStageBytes, p.staging.bytes);
  return p.staged ? kStageBytes : 2 << 10;
}

// A tile that goes down does so for a whole line of the input.
int64_t rows_in_burst(const Variant& v, int cell_rows) {
  return v.down ? std::max(cell_rows, kLineBytes / v.width) : cell_rows;
}

// With fine segments, a training step of a face network in channels_last is 8% faster on 16 cores of Sapphire
// Rapids. A segment with many slopes is larger, so that finishing them stays cheap beside it.
int64_t segment_bytes(int64_t slopes, Placement placement) {
  return std::max<int64_t>(placement.fine_segments ? 32 << 10 : 256 << 10, 256 * slopes);
}

// The second visit to each byte, and the planning of each piece. From 4 MiB, Ice Lake hides a fused kernel's
// arithmetic behind its waits for memory, and gains a tenth where that decides. So does Zen 5 once a fused
// kernel streams, which a tandem cannot.
float tandem_cycles(int64_t bytes, int64_t pieces, const Machine& machine) {
  const bool waits =
      is_ice_lake(machine) ? bytes >= 4 << 20 : is_zen5(machine) && overflows_caches(bytes, machine);
  return (waits ? 0.15F : 0.03F) + ratio(kPlanningCycles * pieces, bytes);
}

bool may_repay_tandem(int64_t bytes, float fused_cycles) {
  return fused_cycles * static_cast<float>(bytes) >= 2 * kPlanningCycles;
}

// From AVX2's cell on, a row costs less than a mover or a copy of the parameters. Zen 5 alone.
bool converts_in_rows(int64_t row, int64_t longest) { return row >= std::min<int64_t>(32, longest); }

// Past the second level each run starts with a miss, which the prefetches hide only in part. Those of Zen 3
// and 5 are short while the last level holds the tensors. This was fitted on Zen 5, on drawn cases with a
// conversion each.
float piece_cycles(const Nest& nest, const Boxes& boxes, const BoxSteps& piece, const Machine& machine) {
  const bool is_cached = 2 * mean_bytes(nest) <= machine.second_level_bytes;
  const float start = is_cached ? 5.F : stays_near(nest, machine) ? 8.F : 20.F;
  const float line = is_cached ? 2 : 6;
  const auto of_runs = [&](Operand side, int width, float start_cycles) {
    const Boxes::Run run = boxes.run_in(side, piece, kLineBytes / width);
    return (start_cycles + line * ratio(run.span * width, kLineBytes)) / static_cast<float>(run.points);
  };
  return ratio(300, boxes.points_in(piece)) + of_runs(kIn, nest.width, start) +
         of_runs(kOut, nest.converted_width, 1.2F * start);
}

// Each row is then a call. With rows of about 200 pixels, that costs Zen 5 up to a third.
bool repays_joining_colours(int64_t row) { return row >= 512; }

// A kernel for any formula has branches in each cell. Three colours at once take Zen 5 two thirds of the
// time.
float row_cycles(const Variant& kernel, int64_t row) {
  const float vectors = std::max(1.F, ratio(int64_t{4} * kernel.cell[kX], vector_bytes(kernel.target)));
  const float of_one = kernel.cell[kY] == 1 ? 3 * vectors : 2 * vectors;
  const float cell = kernel.formulas == Formulas::one_conversion ? of_one : 5 * vectors + 6;
  return (8 + cell * static_cast<float>(divide_up(row, kernel.cell[kX]))) / static_cast<float>(row);
}

// Smaller ones may divide the tensor more evenly, which gains 6% on Ice Lake where they win.
bool repays_smaller_pieces(float overlap) { return overlap > 1.03F; }

// Past the second level, looking ahead in the input gains up to 3 times on Zen 5 and Sapphire Rapids. In the
// output it gains up to 5 times on Sapphire Rapids, and costs Zen 5 a fifth while its last level holds the
// tensors. Zen 4 gains 6% there from 3 MiB, as much where a tile's cells prefetch, and 1.3 times by streaming
// from 7. Zen 5 gains a tenth from those cells between 8 and 24 MiB, and Emerald Rapids only 1%. Under 8 MiB
// Zen 3 and 5 follow the input some 7% faster by themselves. With three colours at once Zen 5 gains up to 1.4
// times, where Sapphire Rapids draws level, or loses a fifth off lines.
ConvertingWays converting_ways(const Nest& nest, const Machine& machine, bool read_next) {
  const int64_t bytes = mean_bytes(nest);
  const bool leaves_second_level = 2 * bytes > machine.second_level_bytes;
  const auto fills = [&](int64_t share) { return bytes >= share_of_last_level(machine, share); };
  const bool prefetches_on_zen4 = is_zen4(machine) && fills(3);
  const bool is_large = overflows_caches(bytes, machine) || (is_zen4(machine) && fills(7));
  const bool streams = is_large && (!read_next || bytes >= kLeastStreamedForReader);
  return {{leaves_second_level && !stays_near(nest, machine),
           machine.maker == Maker::intel ? leaves_second_level : is_large || prefetches_on_zen4},
          prefetches_on_zen4 || (is_zen5(machine) && fills(8) && !fills(24)),
          is_large,
          is_zen5(machine),
          streams,
          streams ? kStreamedCells : cached_store(machine),
          !streams && machine.maker == Maker::amd};
}

// A narrow input's runs are a line or two in a piece that fits the stack. With larger pieces Zen 5 gains a
// sixth, and up to twice on transpositions. Wide inputs gain it and Zen 3 5% while the last level holds the
// tensors, and after that only Zen 5's tiles do, by a tenth. Sapphire Rapids gains nothing.
bool repays_loan(const Nest& nest, Family mover, const Machine& machine) {
  if (stays_near(nest, machine)) return mean_bytes(nest) >= 1 << 20;
  const bool gains = nest.width < nest.converted_width || (is_zen5(machine) && mover == Family::tile);
  return gains && mean_bytes(nest) >= share_of_last_level(machine, 8) &&
         machine.second_level_bytes >= 8 * kLentBytes;
}

// Filling a table takes Zen 4 as long as 4096 elements of the simplest formulas. Beyond that it gains up to
// twice with those, and 3 times with the others.
bool repays_byte_table(const Variant& kernel, int64_t uses) {
  return uses >= (kernel.formulas == Formulas::one_conversion ? 4096 : 2048);
}

// Each row is then a call of the kernel. Long ones are twice as fast streamed on Zen 5.
bool is_row_to_stream(int64_t row_bytes) { return row_bytes >= 1024; }

StoreMode cached_store(const Machine& machine) {
  return machine.maker == Maker::intel ? kPrefetched : kDirect;
}

bool repays_relayout(int64_t bytes) { return bytes >= 4096; }

bool fills_a_vector(int64_t row) { return row >= 4; }

// On such rows, starting each and adding up its sums take longer than a move. Fitted on Zen 5, on gradients
// of pads, concats, pools and sums. Planes that each have a slope fill a strip, and so need only fill a
// vector.
bool is_short_for_backward(const Nest& nest, int64_t row) {
  if (has_slope_for_each_row(nest)) return row * nest.width < 16;
  if (nest.loops[0].stride[kGrad] == 0) return row < 16;
  return row < (nest.width == 2 ? 64 : 32);
}

bool repays_joining(const Nest& nest, int64_t row, int64_t joined_row) {
  return is_short_for_backward(nest, row) && joined_row >= 2 * row;
}

}  // namespace riffle::detail::cpu
