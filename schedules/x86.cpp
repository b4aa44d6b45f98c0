// The x86 variants. A level also runs those of the levels below it, so it lists only what it does better.
#include "schedules/cpu.h"

namespace riffle::schedules::cpu {
namespace {

void add_baseline(Catalog& c) {
  add_fallbacks(c, baseline);
  add_short_rows(c, baseline);
  c.add(rows(baseline, Width{1}, {.lanes = 32}));
  c.add(tile(baseline, Width{1}, {.x = 16, .y = 16}));
  c.add(tile(baseline, Width{1}, {.x = 8, .y = 8}));
  c.add(tile(baseline, Width{1}, {.x = 16, .y = 4}));  // 5 to 7 planes
  c.add(tile(baseline, Width{1}, {.x = 4, .y = 16}));
  c.add(tile(baseline, Width{2}, {.x = 8, .y = 8}));
  c.add(tile(baseline, Width{2}, {.x = 4, .y = 4}));
  c.add(tile(baseline, Width{4}, {.x = 4, .y = 4}));
  c.add(tile(baseline, Width{8}, {.x = 2, .y = 2, .bias = 1.5F}));  // so small a cell is mostly loop
  add_stepped_rows(c, baseline, 16);
  add_strided_rows(c, baseline);
  add_conversions(c, baseline, 8);
  for (const int width : {1, 2, 4}) {
    for (const int ways : {2, 4}) {
      c.add(weave(baseline, Width{width}, {.ways = ways, .lanes = 16 / width}));
      c.add(unweave(baseline, Width{width}, {.ways = ways, .lanes = 16 / width}));
    }
  }
  for (const Number number : kNumbers) {
    for (const Slope slope : {Slope::uniform, Slope::dense}) {
      c.add(rows(baseline, Prelu{number, slope}, {.lanes = 16 / detail::width_of(number)}));
      for (const int dy_step : {1, 0})
        c.add(backward(baseline, {number, slope}, number == f64 ? 2 : 4, dy_step));
    }
    add_strided_backward(c, baseline, number, number == f64 ? 2 : 4);
    add_strided_prelu(c, baseline, number, number == f64 ? 2 : 4);
  }
}

void add_weaves(Catalog& c, Target target, int bytes) {
  for (const int width : {1, 2, 4, 8}) {
    for (int ways = 2; ways <= 8; ++ways) {
      if (width == 8 && ways == 8) continue;  // a tile's cell fits
      // Only AVX-512 permutes such elements across a vector, and it has no such instruction for bytes. Odd
      // ways need none, but AVX-512's bytes mostly have the block kernel.
      const bool is_narrow = width < (target == avx512 ? 2 : 4);
      if (is_narrow && ways > 4 && ways < 8 && (ways == 6 || target == avx512)) continue;
      c.add(streaming(weave(target, Width{width}, {.ways = ways, .lanes = bytes / width})));
      c.add(streaming(unweave(target, Width{width}, {.ways = ways, .lanes = bytes / width})));
    }
  }
}

void add_avx2(Catalog& c) {
  c.add(rows(avx2, Width{1}, {.lanes = 32, .cells = 2}));
  c.add(rows(avx2, Width{1}, {.lanes = 64, .cells = 2}));
  c.add(rows(avx2, Width{1}, {.lanes = 32, .cells = 1}));
  c.add(rows(avx2, Width{1}, {.lanes = 64, .cells = 1}));
  for (const int cells : {5, 6, 7}) c.add(rows(avx2, Width{1}, {.lanes = 32, .cells = cells}));  // 7x7 floats
  c.add(streaming(rows(avx2, Width{1}, {.lanes = 32})));
  c.add(streaming(rows(avx2, Width{1}, {.lanes = 128})));
  for (const int width : {1, 2, 4, 8}) {
    c.add(tile(avx2, Width{width}, {.x = 32 / width, .y = 16 / width}));
    c.add(tile(avx2, Width{width}, {.x = 32 / width, .y = 16 / width, .down = true}));
  }
  // A full line for each store.
  c.add(streaming(tile(avx2, Width{2}, {.x = 32, .y = 8})));  // going down, it is slower than 16x8
  c.add(streaming(tile(avx2, Width{8}, {.x = 8, .y = 2})));
  for (const bool down : {false, true}) {
    c.add(streaming(tile(avx2, Width{4}, {.x = 16, .y = 4, .down = down})));
    c.add(streaming(tile(avx2, Width{8}, {.x = 8, .y = 4, .down = down})));
  }
  // Loads of 32 bytes, for a short x and for rows that start anywhere.
  for (const int width : {1, 2, 4, 8}) {
    for (const int x : {16, 32}) {
      if (x / width > 2 && x / width < 32) c.add(tile(avx2, Width{width}, {.x = x / width, .y = 32 / width}));
    }
  }
  c.add(tile(avx2, Width{1}, {.x = 8, .y = 32}));
  c.add(tile(avx2, Width{1}, {.x = 32, .y = 8}));  // for an output whose rows all fall into one set
  for (const bool down : {false, true}) {
    c.add(streaming(tile(avx2, Width{4}, {.x = 16, .y = 8, .down = down})));
    c.add(streaming(tile(avx2, Width{8}, {.x = 8, .y = 8, .down = down})));
  }
  add_stepped_rows(c, avx2, 32);
  add_stepped_rows(c, avx2, 64);  // with one vector in a cell, the loop takes longer than a broadcast's store
  // Every second element. With wide ones, Zen 5 gains a third from a square.
  for (const int width : {1, 2, 4, 8})
    c.add(tile(avx2, Width{width}, {.x = 32 / width, .y = (width < 4 ? 16 : 32) / width, .step = 2}));
  // One channel of pixels. With 8 bytes these gain little over a gathering tile.
  for (const int width : {1, 2}) {
    c.add(tile(avx2, Width{width}, {.x = 16 / width, .y = 32 / width, .step = 3}));
    c.add(tile(avx2, Width{width}, {.x = 32 / width, .y = 16 / width, .step = 4}));
  }
  for (const int step : {3, 4})
    c.add(tile(avx2, Width{4}, {.x = 8, .y = 8, .down = step == 4, .step = step}));
  add_gathering_tiles(c, avx2);
  add_weaves(c, avx2, 32);
  add_conversions(c, avx2, 32);
  add_hot_conversions(c, avx2, 32);
  add_joined_weaves(c, avx2, 32);
  // Short rows of threes, and 5 to 7 ways of narrow elements, need a byte shuffle, which the baseline lacks.
  for (const int width : {1, 2, 4}) {
    for (const int ways : {3, 5, 6, 7}) {
      if (width == 4 && ways != 3) continue;
      const Weave cell{.ways = ways, .lanes = 16 / width, .bias = ways == 3 ? 1.F : 1.5F};
      const bool block_wins = width == 1 && (ways == 5 || ways == 7);
      if (!block_wins) c.add(weave(avx2, Width{width}, cell));
      c.add(unweave(avx2, Width{width}, cell));
    }
  }
  c.add(weave(avx2, Width{1}, {.ways = 12, .lanes = 16}));  // RGB pixels in fours, as an upscaler gives them
  for (const int ways : {10, 12}) c.add(weave(avx2, Width{2}, {.ways = ways, .lanes = 8}));
  for (const int width : {1, 2}) c.add(pixel_tile(avx2, Width{width}, {.x = 16 / width, .y = 16 / width}));
  for (const Number number : kNumbers) {
    add_prelu(c, avx2, number, 32);
    add_strided_backward(c, avx2, number, number == f64 ? 4 : 8);
    add_strided_prelu(c, avx2, number, number == f64 ? 4 : 8);
  }
  c.add(streaming(rows_with_wide_slopes(avx2, 16)));
  c.add(block(avx2, {.lanes = 16}));
  c.add(block(avx2, {.lanes = 32, .bias = 1.35F}));
  c.add(gather(avx2, Prelu{f16, Slope::any}));  // the baseline's converts in software
  c.add(backward(avx2, {f16, Slope::any}, 1));
  // Planes as small as 2x2.
  for (const Number number : {f16, bf16}) {
    for (const int lanes : {4, 8}) c.add(rows(avx2, Prelu{number, Slope::uniform}, {.lanes = lanes}));
  }
}

// Plain rows stay with AVX2: 64-byte moves were never faster, even with aligned stores.
void add_avx512(Catalog& c) {
  for (const bool down : {false, true}) {
    c.add(streaming(tile(avx512, Width{1}, {.x = 64, .y = 16, .down = down})));
    c.add(streaming(tile(avx512, Width{1}, {.x = 64, .y = 32, .down = down})));
    c.add(streaming(tile(avx512, Width{2}, {.x = 32, .y = 8, .down = down})));
    c.add(streaming(tile(avx512, Width{2}, {.x = 32, .y = 16, .down = down})));
    c.add(streaming(tile(avx512, Width{4}, {.x = 32, .y = 8, .down = down})));
    c.add(streaming(tile(avx512, Width{8}, {.x = 16, .y = 4, .down = down})));
    c.add(streaming(tile(avx512, Width{4}, {.x = 16, .y = 8, .down = down})));
    // Whole cache lines on both sides. For narrower elements such a cell spills, and is no faster than a band
    // of the cells above that goes down.
    c.add(streaming(tile(avx512, Width{4}, {.x = 16, .y = 16, .down = down})));
    c.add(streaming(tile(avx512, Width{8}, {.x = 8, .y = 8, .down = down})));
  }
  // Whole lines of a few rows: for a short x, and for rows that fall into few sets of the cache.
  c.add(tile(avx512, Width{1}, {.x = 16, .y = 64}));
  c.add(tile(avx512, Width{2}, {.x = 8, .y = 32}));
  c.add(tile(avx512, Width{4}, {.x = 8, .y = 16}));
  c.add(tile(avx512, Width{8}, {.x = 4, .y = 8}));
  c.add(streaming(tile(avx512, Width{4}, {.x = 16, .y = 4})));
  c.add(streaming(tile(avx512, Width{8}, {.x = 8, .y = 4})));
  add_weaves(c, avx512, 64);
  // A tile's cells would overlap by up to a half. Bytes would need VBMI.
  for (const int width : {2, 4}) {
    for (const int ways : {9, 10, 12}) {
      c.add(streaming(weave(avx512, Width{width}, {.ways = ways, .lanes = 64 / width})));
      if (ways == 12) continue;  // a tile is about as fast
      c.add(streaming(unweave(avx512, Width{width}, {.ways = ways, .lanes = 64 / width})));
    }
  }
  add_conversions(c, avx512, 64);
  add_hot_conversions(c, avx512, 64);
  c.add(block(avx512, {.lanes = 64}));
  c.add(block(avx512, {.lanes = 64, .bias = 0.97F, .down = true}));  // it wins where the two draw level
  for (const Number number : kNumbers) add_prelu(c, avx512, number, 64);
  c.add(streaming(rows_with_wide_slopes(avx512, 32)));
  // Widening f16 takes Sapphire Rapids as long as moving it within the second-level cache.
  for (const Slope slope : {Slope::uniform, Slope::dense})
    c.add(streaming(rows(avx512_fp16, Prelu{f16, slope}, {.lanes = 32})));
}

void propose(Catalog& c, Target target, int bytes) {
  for (const int width : {1, 2, 4, 8}) {
    for (const int x : {bytes / 2, bytes, bytes * 2}) {
      for (const int y : {16, 32}) {
        if (x / width > 64 || x * y / width > 1024) continue;
        for (const bool down : {false, true})
          c.propose(tile(target, Width{width}, {x / width, y / width, down}));
      }
    }
    for (const int ways : {2, 3, 4, 8}) {
      for (const int lanes : {bytes / 2 / width, bytes * 2 / width}) {
        c.propose(weave(target, Width{width}, {ways, lanes}));
        c.propose(unweave(target, Width{width}, {ways, lanes}));
      }
    }
  }
  for (const int vectors : {2, 4, 8}) c.propose(rows(target, Width{1}, {.lanes = bytes * vectors}));
}

void add_all(Catalog& c) {
  propose(c, avx2, 32);
  propose(c, avx512, 64);
  add_baseline(c);
  add_avx2(c);
  add_avx512(c);
}

const Registration kX86(add_all, Author::riffle);

}  // namespace
}  // namespace riffle::schedules::cpu
