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
  }
}

void add_movement(Catalog& c, Target t) {
  c.add(rows(t, Width{4}, {.lanes = 4, .depth = 6}));
  c.add(rows(t, Width{4}, {.lanes = 2, .rows = 2, .cost = 1.05F}));
  for (const int width : {1, 2, 4, 8}) {
    const float bytes = static_cast<float>(width);
    c.add(gather(t, Width{width}, {.lanes = 1, .depth = 6, .cost = 1 + 6 / bytes}));
    c.add(gather(t, Width{width}, {.lanes = 1, .rows = 4, .cost = 1.05F + 1.2F / bytes}));
    if (width == 8) continue;
    c.add(gather(t, Width{width}, {.lanes = 4, .cost = 1 + 1 / bytes}));
    c.add(gather(t, Width{width}, {.lanes = 4, .rows = 4, .cost = 1.05F + 0.3F / bytes}));
    for (const int ways : {2, 3, 4, 8}) {
      const int lanes = 16 / width;
      c.add(weave(t, Width{width}, {.ways = ways, .lanes = ways == 3 ? lanes : std::max(lanes / ways, 4 / width), .cost = 1.03F}));
      c.add(unweave(t, Width{width}, {.ways = ways, .lanes = ways < 4 ? lanes : lanes / 2, .cost = 1.03F}));
    }
  }
  c.add(tile(t, Width{1}, {.x = 4, .y = 4, .block_x = 32, .block_y = 32, .threads = 256, .cost = 1.04F}));
  c.add(tile(t, Width{1}, {.x = 1, .y = 1, .block_x = 64, .block_y = 64, .threads = 256, .cost = 1.5F}));
  c.add(tile(t, Width{2}, {.x = 2, .y = 2, .block_x = 32, .block_y = 32, .threads = 256, .cost = 1.04F}));
  c.add(tile(t, Width{2}, {.x = 1, .y = 1, .block_x = 64, .block_y = 64, .threads = 256, .cost = 1.15F}));
  c.add(tile(t, Width{4}, {.x = 4, .y = 4, .block_x = 8, .block_y = 8, .cost = 1.05F}));
  c.add(tile(t, Width{4}, {.x = 1, .y = 1, .block_x = 64, .block_y = 64, .threads = 256, .cost = 1.06F}));
  c.add(tile(t, Width{4}, {.x = 1, .y = 1, .block_x = 32, .block_y = 32, .threads = 128, .cost = 1.1F}));
  c.add(tile(t, Width{8}, {.x = 1, .y = 1, .block_x = 32, .block_y = 32, .threads = 256, .cost = 1.06F}));
}

void add_prelu(Catalog& c, Target t, Number number) {
  const int width = detail::width_of(number);
  const int lanes = 16 / width;
  const Prelu any{number, Slope::any};
  c.add(rows(t, Prelu{number, Slope::uniform}, {.lanes = lanes}));
  c.add(rows(t, Prelu{number, Slope::dense}, {.lanes = lanes, .cost = 1.02F}));
  c.add(rows(t, any, {.lanes = lanes, .depth = 3, .cost = 1.1F}));
  c.add(gather(t, any, {.lanes = 1, .depth = 6, .cost = 1 + 8.F / static_cast<float>(width)}));
  for (const bool skips_sums : {false, true}) c.add(backward(t, number, {.lanes = lanes, .skips_sums = skips_sums}));
  c.add(backward(t, number, {.lanes = 1}));
  if (number == f64) return;
  c.add(gather(t, any, {.lanes = 4, .cost = 1 + 1.5F / static_cast<float>(width)}));
  c.add(weave(t, Prelu{number, Slope::uniform}, {.ways = 2, .lanes = lanes / 2, .cost = 1.03F}));
  c.add(unweave(t, Prelu{number, Slope::uniform}, {.ways = 4, .lanes = lanes / 2, .cost = 1.03F}));
  c.add(unweave(t, Prelu{number, Slope::dense}, {.ways = 4, .lanes = lanes / 2, .cost = 1.04F}));
  c.add(tile(t, any, {.x = 4 / width, .y = 4 / width, .block_x = 32, .block_y = 32, .threads = 256, .cost = 1.1F}));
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

const Registration kGpu([](Catalog& c) {
  for (const Target t : {cuda, opencl}) {
    add_fallbacks(c, t);
    add_movement(c, t);
    for (const Number number : kNumbers) add_prelu(c, t, number);
    propose_movement(c, t);
  }
});

}  // namespace
}  // namespace riffle::schedules::gpu
