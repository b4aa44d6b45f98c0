// The variants of CUDA and OpenCL. They were chosen on one device, which runs both, so the two share a list.
#include "schedules/gpu.h"

namespace riffle::schedules::gpu {
namespace {

using detail::kMaxDepth;

void add_fallbacks(Catalog& c, Target t) {
  for (const int width : {1, 2, 4, 8}) {
    c.add(gather(t, Width{width}, {.lanes = 1, .depth = kMaxDepth, .cost = 40}).as_fallback());
  }
  for (const Number number : kNumbers) {
    c.add(gather(t, Prelu{number, Slope::any}, {.lanes = 1, .depth = kMaxDepth, .cost = 40}).as_fallback());
    c.add(backward(t, number, {.lanes = 1, .depth = kMaxDepth}).as_fallback());
    c.add(backward(t, number, {.lanes = 1, .depth = kMaxDepth, .skips_sums = true}).as_fallback());
    c.add(sum(t, number).as_fallback());
    if (number == detail::accumulator_of(number)) c.add(sum(t, number, true).as_fallback());
  }
}

// Of a kernel that spends as long on each element as a copy does on `bytes` of its traffic.
float cost_of_instructions(int from, int to, float bytes) {
  return std::max(1.2F, bytes / static_cast<float>(from + to));
}

void add_conversions(Catalog& c, Target t, int from, int to) {
  const Convert any{from, to, Slope::any};
  c.add(gather(t, any, {.lanes = 1, .depth = kMaxDepth, .cost = 40}).as_fallback());
  const int lanes = std::min(8, 16 / std::max(from, to));
  // With bytes on one side, a gather that shares its branches among several rows is faster.
  const float of_rows = (from == 1) != (to == 1) ? cost_of_instructions(from, to, 4.4F) : 1;
  c.add(rows(t, Convert{from, to, Slope::uniform}, {.lanes = lanes, .cost = of_rows}));
  const float cost = cost_of_instructions(from, to, 8.5F);
  c.add(gather_rows(t, any, {.lanes = 4, .depth = 6, .cost = cost}));
  c.add(tile(t, any, {.x = 4, .y = 1, .block_x = 16, .block_y = 64, .threads = 256, .cost = cost}));
  c.add(tile(t, any, {.x = 1, .y = 1, .block_x = 32, .block_y = 32, .threads = 256, .cost = 2.2F * cost}));
}

// For one conversion between two widths, with a movement that no kernel below has. A thread decodes its
// offsets and takes its branches once for 8 to 32 elements.
void add_any_movement(Catalog& c, Target t, int from, int to) {
  const auto add = [&](const Declaration& d) { c.add(with_formulas(Formulas::one_conversion, d)); };
  const auto cost = [&](float bytes) { return cost_of_instructions(from, to, bytes); };
  const Convert any{from, to, Slope::any};
  add(gather(t, any, {.lanes = 4, .rows = 4, .depth = 7, .cost = cost(4.7F)}));
  const Convert single{from, to, Slope::none};
  const float of_brick = 1.1F * cost(5.9F);
  add(brick(t, single, {.points = 8, .threads = 128, .cost = of_brick}));
  const float of_words = (to == 4 ? 0.95F : 0.85F) * of_brick;
  if (from < 4) add(brick(t, single, {.points = 8 * from, .threads = 128, .cost = of_words, .words = true}));
  if (from == 1 || to == 1) add(brick(t, any, {.points = 4, .cost = cost(9)}));
  if (from + to == 3)
    add(gather(t, Convert{from, to, Slope::uniform},
               {.lanes = 4, .rows = 8, .depth = 7, .cost = cost(4.2F)}));
}

// A thread pays for each branch of the formula once, so these have large cells. They are the pairs of widths
// that pictures, weights and quantised activations take.
void add_hot_conversions(Catalog& c, Target t) {
  const auto add = [&](const Declaration& d) { c.add(with_formulas(Formulas::one_conversion, d)); };
  const auto uniform = [](int from, int to) { return Convert{from, to, Slope::uniform}; };
  for (const int to : {2, 4}) {
    for (const int gap : {0, 1}) add(unweave(t, uniform(1, to), {.ways = 3, .lanes = 16 / to, .gap = gap}));
    // Rows of pixels that fill no larger cell.
    add(unweave(t, uniform(1, to), {.ways = 3, .lanes = 2, .cost = to == 4 ? 1.15F : 2.17F, .depth = 6}));
  }
  // Four repeats are slower, and so are two of f32.
  add(unweave(t, uniform(1, 2), {.ways = 3, .lanes = 2, .cost = 1.3F, .depth = 6, .repeats = 2}));
  add(unweave(t, uniform(2, 4), {.ways = 2, .lanes = 4}));
  for (const int from : {2, 4}) {
    add(weave(t, uniform(from, 1), {.ways = 3, .lanes = 4}));
    add(weave(t, uniform(from, 1), {.ways = 12, .lanes = 2, .cost = 1.01F}));
  }
  // With one scale for the tensor, a cell needs a third of the registers.
  const auto single = [](int from, int to) { return Convert{from, to, Slope::none}; };
  add(weave(t, single(2, 1), {.ways = 12, .lanes = 4}));
  add(tile(t, single(2, 1), {.x = 4, .y = 4, .block_x = 32, .block_y = 16, .threads = 128, .cost = 1.05F}));
  add(tile(t, single(2, 1), {.x = 8, .y = 8, .block_x = 8, .block_y = 16}));
  add(tile(t, single(1, 2), {.x = 16, .y = 1, .block_x = 4, .block_y = 64, .cost = 1.3F}));
  add(tile(t, single(4, 1), {.x = 16, .y = 1, .block_x = 4, .block_y = 64}));
  add(tile(t, single(4, 2), {.x = 8, .y = 1, .block_x = 8, .block_y = 32}));
  // These load vectors too.
  add(tile(t, single(4, 1), {.x = 4, .y = 4, .block_x = 16, .block_y = 8, .cost = 0.97F}));
  add(tile(t, single(4, 2), {.x = 8, .y = 4, .block_x = 8, .block_y = 16, .cost = 0.97F}));
  add(tile(t, single(1, 4), {.x = 4, .y = 1, .block_x = 16, .block_y = 64, .threads = 256, .cost = 1.02F}));
  add(tile(t, single(1, 4), {.x = 4, .y = 1, .block_x = 32, .block_y = 32, .threads = 256}));
  add(tile(t, single(1, 4), {.x = 4, .y = 1, .block_x = 32, .block_y = 32, .threads = 128, .cost = 0.98F}));
  // These widen from words.
  add(tile(t, single(1, 2), {.x = 4, .y = 4, .block_x = 16, .block_y = 32, .threads = 128, .cost = 1.35F}));
  add(tile(t, single(1, 4), {.x = 4, .y = 4, .block_x = 16, .block_y = 32, .threads = 128, .cost = 0.95F}));
  add(tile(t, single(1, 4), {.x = 4, .y = 4, .block_x = 32, .block_y = 16, .threads = 128, .cost = 0.95F}));
  add(tile(t, single(2, 4), {.x = 2, .y = 2, .block_x = 32, .block_y = 32, .threads = 128, .cost = 1.1F}));
  c.add(rows(t, Convert{1, 1, Slope::dense}, {.lanes = 8}));
  c.add(with_formulas(Formulas::only_slopes_vary, rows(t, Convert{1, 1, Slope::dense},
                                                       {.lanes = 8, .rows = 4, .depth = 2, .cost = 0.98F})));
  c.add(with_formulas(Formulas::only_slopes_vary,
                      rows(t, Convert{1, 1, Slope::dense}, {.lanes = 16, .depth = 2})));
}

void add_flat(Catalog& c, Target t) {
  c.add(rows(t, Width{4}, {.lanes = 4, .depth = 6}));
  c.add(with_ways(OtherWays::second_input, rows(t, Width{4}, {.lanes = 4, .rows = 2})));
  for (const int width : {1, 2}) c.add(broadcast(t, Width{width}, {.lanes = 16 / width}));
  for (const int width : {1, 2, 4, 8}) {
    const auto bytes = static_cast<float>(width);
    c.add(gather(t, Width{width}, {.lanes = 1, .depth = 6, .cost = 1 + 2.5F / bytes}));
    c.add(gather(t, Width{width}, {.lanes = 1, .rows = 4, .cost = 1.02F + 0.45F / bytes}));
    if (width == 8) continue;
    // Odd rows and odd weaves: the stores are vectors, and the cache joins the loads.
    c.add(gather(t, Width{width}, {.lanes = 4, .cost = 1 + 0.6F / bytes / bytes}));
    const float of_rows = width == 4 ? 1.15F : 1.04F + 0.14F / bytes / bytes;
    c.add(gather(t, Width{width}, {.lanes = 4, .rows = 4, .depth = 6, .cost = of_rows}));
    for (const int ways : {2, 3, 4, 8}) {
      // A thread that stores much more than one vector leaves its warp's sectors half written.
      const int lanes = ways == 3 ? 8 / width : std::max(16 / width / ways, 4 / width);
      // NVIDIA's OpenCL reaches 0.3 of a copy with eight ways of bytes, and 0.53 with two bytes.
      const float cost = t == opencl && ways == 8 && width < 4 ? 3.5F / bytes : 1.01F;
      const Declaration woven = weave(t, Width{width}, {.ways = ways, .lanes = lanes, .cost = cost});
      Declaration alone = woven;
      if (ways == 8 && width == 4) alone.variant.cost = 1.14F;  // a gather is a tenth faster
      c.add(alone);
      if (ways != 3) c.add(with_ways(ways == 2 ? OtherWays::second_input : OtherWays::padding, woven));
      c.add(unweave(t, Width{width}, {.ways = ways, .lanes = 8 / width, .cost = 1.01F}));
    }
    c.add(unweave(t, Width{width}, {.ways = 6, .lanes = 8 / width, .cost = 1.01F}));  // RGB pixels in pairs
  }
  c.add(weave(t, Width{1}, {.ways = 5, .lanes = 4, .cost = 1.01F}));  // a gather or a brick reaches only 0.8
}

void add_tiles(Catalog& c, Target t) {
  // Words, transposed in registers on the way out of shared memory.
  c.add(tile(t, Width{1}, {.x = 4, .y = 4, .block_x = 32, .block_y = 32, .threads = 256, .cost = 1.04F}));
  c.add(tile(t, Width{2}, {.x = 2, .y = 2, .block_x = 32, .block_y = 32, .threads = 256, .cost = 1.02F}));
  // The same with no shared memory, for bytes with one short side.
  c.add(tile(t, Width{1}, {.x = 4, .y = 4, .block_x = 8, .block_y = 32, .cost = 1.15F}));
  c.add(tile(t, Width{1}, {.x = 4, .y = 4, .block_x = 32, .block_y = 8, .cost = 1.25F}));
  // Any extents and alignment.
  c.add(tile(t, Width{1}, {.x = 1, .y = 1, .block_x = 64, .block_y = 64, .threads = 256, .cost = 2.4F}));
  c.add(tile(t, Width{2}, {.x = 1, .y = 1, .block_x = 64, .block_y = 64, .threads = 256, .cost = 1.25F}));
  const int most = t == cuda ? 512 : 256;  // NVIDIA's OpenCL offers no more
  c.add(tile(t, Width{4}, {.x = 1, .y = 1, .block_x = 64, .block_y = 64, .threads = most, .cost = 1.02F}));
  c.add(tile(t, Width{4}, {.x = 1, .y = 1, .block_x = 32, .block_y = 32, .threads = 128, .cost = 1.06F}));
  c.add(tile(t, Width{8}, {.x = 1, .y = 1, .block_x = 32, .block_y = 32, .threads = 256, .cost = 1.02F}));
  // Vector stores whatever the input's rows, which may be as short as a few channels.
  for (const int width : {1, 2, 4}) {
    const int lanes = std::min(8, 16 / width);
    const float of_halves = t == cuda ? 1.16F : 1.11F;  // only CUDA's skewed tile beats it
    const float cost = width == 1 ? 1.6F : width == 2 ? of_halves : 1.04F;
    c.add(tile(t, Width{width}, {.x = lanes, .y = 1, .block_x = 8, .block_y = 32, .cost = cost}));
    c.add(tile(t, Width{width}, {.x = lanes, .y = 1, .block_x = 32, .block_y = 8, .cost = 1.2F * cost}));
  }
}

// For rows that start within a sector of the output, or within a word of the input.
void add_skewed_tiles(Catalog& c, Target t) {
  using enum Realigned;
  const auto add = [&](int width, Realigned realigned, Tile p) {
    c.add(skewed_tile(t, Width{width}, realigned, p));
  };
  add(1, output, {.x = 16, .y = 4, .block_x = 8, .block_y = 32, .threads = 256, .cost = 1.05F});
  add(1, output, {.x = 8, .y = 4, .block_x = 16, .block_y = 16, .threads = 128, .cost = 1.12F});
  add(1, both,
      {.x = 16, .y = 8, .block_x = 8, .block_y = 16, .threads = 128, .cost = 1.31F, .registers = 80});
  add(1, both, {.x = 16, .y = 8, .block_x = 8, .block_y = 8, .threads = 64, .cost = 1.36F, .registers = 80});
  add(2, output,
      {.x = 8, .y = 2, .block_x = 16, .block_y = 32, .threads = 256, .cost = 1.06F, .registers = 40});
  add(2, both, {.x = 8, .y = 4, .block_x = 8, .block_y = 16, .threads = 128, .cost = 1.15F});
  add(4, output,
      {.x = 4, .y = 1, .block_x = 16, .block_y = 64, .threads = 256, .cost = 1.06F, .registers = 40});
  add(4, output,
      {.x = 4, .y = 1, .block_x = 32, .block_y = 32, .threads = 256, .cost = 1.06F, .registers = 40});
}

// For short sides, which leave most of a tile idle.
void add_bricks(Catalog& c, Target t) {
  // NVIDIA's OpenCL needs more registers for the same kernel, and mostly does best with its own choice.
  const auto add = [&](int width, Brick p, int registers_in_opencl = 0) {
    if (t == opencl) p.registers = registers_in_opencl;
    c.add(brick(t, Width{width}, p));
  };
  // The cheapest come first, which often spares the planning of the others. Those of 256 threads have room
  // for longer runs.
  const bool is_cuda = t == cuda;
  add(1, {.points = 32, .threads = 128, .cost = is_cuda ? 1.18F : 1.25F, .words = true, .registers = 64}, 96);
  add(1, {.points = 32, .cost = is_cuda ? 1.29F : 1.55F, .words = true, .registers = 64});
  add(1, {.points = 16, .cost = is_cuda ? 1.53F : 1.6F, .words = true, .word_bytes = 2, .registers = 48});
  add(2, {.points = 16, .threads = 128, .cost = 1.09F, .words = true, .registers = 56});
  add(2, {.points = 16, .cost = 1.19F, .words = true, .registers = 64});

  add(1, {.points = 16, .threads = 128, .cost = 1.74F, .registers = 72}, 96);
  add(2, {.points = 16, .threads = 128, .cost = 1.27F, .registers = 80});
  add(4, {.points = 8, .cost = 1.09F, .registers = 48});

  // These two seldom win, but users' tuning files may name them.
  add(2, {.points = 8, .cost = 1.35F, .registers = 48});
  add(2, {.points = 8, .cost = 1.14F, .words = true});
}

void add_prelu(Catalog& c, Target t, Number number) {
  const int width = detail::width_of(number);
  const int lanes = 16 / width;
  const auto bytes = static_cast<float>(width);
  const Prelu any{number, Slope::any};
  const Prelu uniform{number, Slope::uniform};
  c.add(rows(t, uniform, {.lanes = lanes}));
  c.add(rows(t, any, {.lanes = lanes, .depth = 3, .cost = 1.01F}));
  c.add(gather(t, any, {.lanes = 1, .depth = 6, .cost = 1 + 3 / bytes}));
  c.add(backward(t, number, {.lanes = lanes, .rows = 4}));
  c.add(backward(t, number, {.lanes = lanes}));
  c.add(backward(t, number, {.lanes = lanes, .depth = 5, .one_sum = true}));
  c.add(backward(t, number, {.lanes = lanes, .skips_sums = true}));
  c.add(backward(t, number, {.lanes = 1}));
  c.add(block_sum(t, number));
  c.propose(backward(t, number, {.lanes = lanes, .rows = 2}));
  for (const int count : {1, 2, 4}) c.propose(backward(t, number, {.lanes = lanes / 2, .rows = count}));
  if (number == f64) return;
  // A tensor under about 64 MB has too few threads to hide a wait for each row. These wait once for several.
  c.add(backward(t, number, {.lanes = lanes / 2, .rows = 16}));
  c.add(backward(t, number, {.lanes = lanes, .rows = 4, .depth = 5, .one_sum = true}));
  for (const Gathered input : {Gathered::x, Gathered::dy})
    c.add(backward(t, number, {.lanes = lanes, .depth = 5, .gathered = input}));
  c.add(gather(t, any, {.lanes = 4, .cost = 1 + 0.4F / bytes}));
  c.add(weave(t, uniform, {.ways = 2, .lanes = lanes / 2, .cost = 1.01F}));
  c.add(unweave(t, uniform, {.ways = 4, .lanes = lanes / 2, .cost = 1.01F}));
  c.add(unweave(t, Prelu{number, Slope::dense}, {.ways = 4, .lanes = lanes / 2, .cost = 1.02F}));
  c.add(tile(t, any,
             {.x = 4 / width, .y = 4 / width, .block_x = 32, .block_y = 32, .threads = 128, .cost = 1.1F}));
}

void propose_tiles(Catalog& c, Target t, int width) {
  const int word = std::max(1, 4 / width);
  for (const bool down : {false, true}) {
    const auto propose = [&](int x, int y, int block_x, int block_y, int threads) {
      c.propose(tile(t, Width{width}, {x, y, block_x, block_y, threads, down}));
    };
    for (const int cell : {8 / width, 16 / width}) {
      if (cell > 8) continue;
      for (const int block : {8, 16}) propose(cell, cell, block, block, 0);
      propose(cell, cell, 16, 16, 128);
    }
    propose(word, word, 32, 32, 256);
    propose(word, word, 32, 32, 128);
    propose(1, 1, 64, 64, 256);
    propose(1, 1, 64, 64, 512);
    if (width < 4) propose(word, 1, 32, 64, 256);
    if (width < 4) propose(1, word, 64, 32, 256);
    if (width < 8) propose(16 / width, 1, 8, 32, 0);
    if (width < 8) propose(1, 16 / width, 32, 8, 0);
    if (width < 8) propose(16 / width, 1, 16, 16, 0);
  }
}

void propose_movement(Catalog& c, Target t) {
  c.propose(rows(t, Width{4}, {.lanes = 4, .rows = 2}));
  for (const int width : {1, 2, 4, 8}) {
    propose_tiles(c, t, width);
    for (const int bytes : {4, 8, 16}) {
      if (bytes < width) continue;
      for (const int count : {1, 2, 4, 8}) {
        if (bytes * count <= 32) c.propose(gather(t, Width{width}, {.lanes = bytes / width, .rows = count}));
      }
      for (const int ways : {2, 3, 4}) {
        if (width == 8) continue;
        c.propose(weave(t, Width{width}, {.ways = ways, .lanes = bytes / width}));
        c.propose(unweave(t, Width{width}, {.ways = ways, .lanes = bytes / width}));
      }
    }
  }
}

void add_all(Catalog& c) {
  for (const Target t : {cuda, opencl}) {
    add_fallbacks(c, t);
    add_flat(c, t);
    add_tiles(c, t);
    add_skewed_tiles(c, t);
    add_bricks(c, t);
    for (const Number number : kNumbers) add_prelu(c, t, number);
    for (const int from : kConvertedWidths) {
      for (const int to : kConvertedWidths) {
        add_conversions(c, t, from, to);
        if (from != to) add_any_movement(c, t, from, to);
      }
    }
    add_hot_conversions(c, t);
    propose_movement(c, t);
  }
}

const Registration kGpu(add_all, Author::riffle);

}  // namespace
}  // namespace riffle::schedules::gpu
