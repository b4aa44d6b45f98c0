// The AArch64 variants. neon-f16 also runs those of neon, so it lists only what its f16 instructions speed
// up.
#include "schedules/cpu.h"

namespace riffle::schedules::cpu {
namespace {

// A core that issues in order waits out each vector's arithmetic, unless a cell has several.
void add_prelu_with_long_cells(Catalog& c, Target target, Number number) {
  add_prelu(c, target, number, 16);
  for (const Slope slope : {Slope::uniform, Slope::dense})
    c.add(rows(target, Prelu{number, slope}, {.lanes = 64 / detail::width_of(number)}));
  if (number != f32 && target != neon_f16) return;  // the arithmetic of the others hides what these gain
  const Prelu uniform{number, Slope::uniform};
  const int lanes = 32 / detail::width_of(number);
  c.add(tile(target, uniform, {.x = lanes / 2, .y = lanes}));
  c.add(weave(target, uniform, {.ways = 2, .lanes = lanes}));
  for (const int ways : {2, 4}) c.add(unweave(target, uniform, {.ways = ways, .lanes = lanes}));
}

void add_neon(Catalog& c) {
  add_fallbacks(c, neon);
  add_short_rows(c, neon);
  c.add(rows(neon, Width{1}, {.lanes = 32, .cells = 2}));
  c.add(rows(neon, Width{1}, {.lanes = 32}));
  c.add(rows(neon, Width{1}, {.lanes = 64}));  // two ldp and two stp: a cache line
  // 16 vectors and their transposed copies fill the 32 registers.
  c.add(tile(neon, Width{1}, {.x = 16, .y = 16}));
  c.add(tile(neon, Width{2}, {.x = 16, .y = 8}));
  c.add(tile(neon, Width{4}, {.x = 8, .y = 8}));
  c.add(tile(neon, Width{8}, {.x = 4, .y = 4}));
  // For short loops.
  c.add(tile(neon, Width{1}, {.x = 8, .y = 8}));
  c.add(tile(neon, Width{1}, {.x = 16, .y = 4}));
  c.add(tile(neon, Width{1}, {.x = 4, .y = 16}));
  c.add(tile(neon, Width{2}, {.x = 8, .y = 8}));
  c.add(tile(neon, Width{2}, {.x = 4, .y = 4}));
  c.add(tile(neon, Width{4}, {.x = 4, .y = 4}));
  c.add(tile(neon, Width{8}, {.x = 2, .y = 2}));
  // For one short side. A cell that is twice as long on the other takes up to half the cycles for a byte.
  for (const auto [width, side] : {std::pair{1, 8}, {2, 4}, {8, 2}}) {
    c.add(tile(neon, Width{width}, {.x = side, .y = 2 * side}));
    c.add(tile(neon, Width{width}, {.x = 2 * side, .y = side}));
  }
  c.add(tile(neon, Width{2}, {.x = 16, .y = 4}));  // bytes with a side of 4 gain nothing from longer cells
  for (const int width : {1, 2, 4}) {
    for (const int ways : {2, 3, 4}) {  // one of ld2 to ld4, or of st2 to st4
      c.add(weave(neon, Width{width}, {.ways = ways, .lanes = 16 / width}));
      c.add(unweave(neon, Width{width}, {.ways = ways, .lanes = 16 / width}));
    }
  }
  // The other steps and widths take about as many cycles as a gathering tile.
  for (const int step : {2, 3, 4}) c.add(tile(neon, Width{1}, {.x = 8, .y = 16, .step = step}));
  for (const int width : {2, 4})
    c.add(tile(neon, Width{width}, {.x = 16 / width, .y = 16 / width, .step = 2}));
  add_gathering_tiles(c, neon);
  add_stepped_rows(c, neon, 16);
  add_strided_rows(c, neon);
  add_conversions(c, neon, 16);
  add_joined_weaves(c, neon, 16);
  c.add(block(neon, {.lanes = 16, .bias = 1.5F}));
  for (const Number number : kNumbers) {
    add_prelu_with_long_cells(c, neon, number);
    add_strided_backward(c, neon, number, number == f64 ? 2 : 4);
    add_strided_prelu(c, neon, number, number == f64 ? 2 : 4);
  }
}

void add_all(Catalog& c) {
  add_neon(c);
  add_prelu_with_long_cells(c, neon_f16, f16);
}

const Registration kArm(add_all, Author::riffle);

}  // namespace
}  // namespace riffle::schedules::cpu
