// Planning, with no device.
#include <sstream>

#include "cpu/choose.h"
#include "cpu/tandem.h"
#include "cpu/walk.h"
#include "machines.h"
#include "planning/boxes.h"
#include "planning/simplify.h"
#if RIFFLE_HAS_CUDA
#include "gpu/decoding.h"
#include "gpu/launcher.h"
#include "gpu/packed_text.h"
#include "gpu/program.h"
#include "kernels/registry.h"
#endif

namespace riffle::test {
namespace {

using namespace detail;

std::string loops_of(const std::string& line) { return tuning_key(parse_case(line).problem()); }

Nest nest_of(const std::string& line) {
  Description description;
  require(describe(parse_case(line).problem(), description));
  simplify(description.nest);
  return description.nest;
}

int store_of(const std::string& line, cpu::Placement placement, const Machine& machine = kZen5,
             const Choice& choice = {}) {
  const auto program = std::make_unique<cpu::Program>();
  require(cpu::make_program(nest_of(line), choice, at_this_level(machine), placement, *program));
  return program->choice.store;
}

TEST(CpuStores, ArePrefetchedOnIntelPastTheFirstLevelUnlessInPlace) {
  if (!has_kernels(Target::baseline)) GTEST_SKIP() << "only x86 kernels prefetch their stores";
  const std::string kib_256 = "transpose dtype=f32 shape=4,64,256 perm=1,0,2";
  EXPECT_EQ(store_of(kib_256, {}, kSapphire), kPrefetched);
  EXPECT_EQ(store_of(kib_256, {}, kZen5), kDirect);
  EXPECT_EQ(store_of("transpose dtype=f32 shape=4,2,256 perm=1,0,2", {}, kSapphire), kDirect);
  EXPECT_EQ(store_of("prelu dtype=f32 shape=4,64,256", {true}, kSapphire), kDirect);
}

TEST(CpuStores, AreStreamedOnZen4OnlyWhereATilesRowsAreWholeLinesOrShort) {
  const cpu::Placement misaligned{false, true};
  EXPECT_TRUE(is_streamed(store_of("transpose dtype=f32 shape=2048,1024", {}, kZen4)));
  EXPECT_EQ(store_of("transpose dtype=f32 shape=2048,1024", misaligned, kZen4), kDirect);
  EXPECT_EQ(store_of("transpose dtype=f32 shape=2049,1024", {}, kZen4), kDirect);
  EXPECT_EQ(store_of("transpose dtype=f32 shape=101,20000", {}, kZen4), kDirect) << "the last level holds it";
  EXPECT_EQ(store_of("transpose dtype=f32 shape=101,40000", {}, kZen4), kStreamed);
}

TEST(CpuStores, AreStreamedEarlierOnZen5IfTheInputHasGaps) {
  if (!has_kernels(Target::avx2)) GTEST_SKIP() << "this build lacks the kernels";
  const std::string mib_8 = "transpose dtype=f32 perm=0,1 shape=2048,1024 strides=4096,";
  EXPECT_EQ(store_of(mib_8 + "2", {}), kStreamedCells);
  EXPECT_EQ(store_of(mib_8 + "1", {}), kDirect);
}

TEST(CpuPlanner, TakesNoBlockOnZen5WhereAWeaveOrAnUnweaveIsFaster) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  const auto family_of = [](const char* line) {
    return outline_on(kZen5, parse_case(line)).choice.variant->family;
  };
  EXPECT_EQ(family_of("pixel_unshuffle dtype=f32 shape=1,6,160,40 factor=2"), Family::unweave);
  EXPECT_EQ(family_of("pixel_shuffle dtype=u8 shape=2,64,28,112 factor=8"), Family::weave);
}

TEST(CpuPlanner, DealsShortRowsInTheInputsOrderUnlessTheirPlacesCrowdACacheSet) {
  for (const Machine& machine : {kZen4, kZen5, kIceLake, kEmerald}) {
    const auto order_with = [&](const std::string& tokens) {
      const Case item = parse_case("transpose dtype=f16 shape=1," + tokens + ",32,40 perm=0,2,1,3");
      return outline_on(at_this_level(machine), item).choice.order;
    };
    EXPECT_EQ(order_with("1001"), kInputOrder);
    EXPECT_EQ(order_with("1024"), kOutputOrder);
  }
}

TEST(CpuPlanner, StoresWholeLinesOnZen4WhereSuchATileFits) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  const Case item = parse_case("transpose dtype=f32 shape=8,49,2048 perm=0,2,1");
  EXPECT_EQ(outline_on(kZen4, item).choice.variant->cell[kX], 16);
  Machine baseline = kZen4;
  baseline.highest = Target::baseline;
  EXPECT_EQ(outline_on(baseline, parse_case("transpose dtype=f32 shape=2048,1024")).choice.variant->family,
            Family::tile);
}

TEST(CpuPlanner, PrefetchesOnZen4WhatAFullLastLevelWouldSlowDown) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  for (const auto& [line, prefetches] : {
           std::pair("transpose dtype=u8 shape=1080,1920,3 perm=1,0,2", true),
           std::pair("transpose dtype=u8 shape=720,1280,3 perm=1,0,2", false),
           std::pair("transpose dtype=f32 shape=540,960,3 strides=11520,6,1 perm=2,0,1", true),
           std::pair("transpose dtype=f64 shape=1080,961 strides=1922,2 perm=0,1 out_strides=970,1", true),
           std::pair("transpose dtype=f64 shape=1080,960 strides=1920,2 perm=0,1", false),  // it streams
           std::pair("transpose dtype=f32 shape=96,96,368 perm=1,0,2", true),
           std::pair("prelu_backward dtype=f32 shape=64,32,28,28 mode=element", true),
           std::pair("prelu_backward dtype=f32 shape=64,32,28,28", false),
       }) {
    EXPECT_EQ(outline_on(kZen4, parse_case(line)).choice.prefetch != kNoPrefetch, prefetches) << line;
  }
}

TEST(CpuStores, AreStreamedUnlessTheOutputIsInPlaceOrReadNext) {
  const cpu::Placement in_place{true};
  const cpu::Placement read_next{false, false, true};
  const std::string mib_32 = "prelu dtype=f32 shape=1,8,1024,1024";
  const std::string mib_128 = "prelu dtype=f32 shape=4,8,1024,1024";
  EXPECT_TRUE(is_streamed(store_of(mib_32, {})));
  EXPECT_EQ(store_of(mib_32, {false, true}), kStreamed) << "off its cache lines, it takes the stage";
  EXPECT_EQ(store_of(mib_32, read_next), kDirect);
  EXPECT_TRUE(is_streamed(store_of(mib_128, read_next)));
  EXPECT_EQ(store_of(mib_128, in_place), kDirect);
  EXPECT_TRUE(is_streamed(store_of("transpose dtype=f32 shape=2048,4096", read_next)));
}

TEST(CpuStores, OfZen5sLargeBackwardStreamPastAReaderButNotOffLines) {
  if (at_this_level(kZen5).highest != Target::avx512) GTEST_SKIP() << "this machine lacks AVX-512";
  const cpu::Placement off_lines{false, true};
  const cpu::Placement read_next{false, false, true};
  const std::string mib_32 = "prelu_backward dtype=f32 shape=1,8,1024,1024";
  EXPECT_EQ(store_of(mib_32, read_next), kStreamedCells);
  EXPECT_EQ(store_of("prelu_backward dtype=f32 shape=1,2,1024,1024", read_next), kDirect);
  EXPECT_EQ(store_of(mib_32, off_lines), kDirect);
  EXPECT_EQ(store_of("prelu_backward dtype=f32 shape=12,64,56,56", {}), kStreamedCells);
  EXPECT_EQ(store_of("prelu_backward dtype=f32 shape=12,64,56,56 dy_strides=0,0,0,0", {}), kDirect)
      << "two tensors still fit the cache";
  EXPECT_EQ(store_of("prelu_backward dtype=f32 shape=64,128,32,32", off_lines), kStreamed)
      << "it takes images in turns, which gain from the stage's prefetches";
}

TEST(CpuStores, AreNotStreamedPastAReaderEvenIfTunedSo) {
  const std::string line = "transpose dtype=f32 shape=8,1024,1024 perm=1,0,2";
  Choice tuned;
  tuned.store = kStreamed;
  EXPECT_EQ(store_of(line, {}, kZen5, tuned), kStreamed);
  EXPECT_EQ(store_of(line, {false, false, true}, kZen5, tuned), kDirect);
}

TEST(CpuBackward, CutsItsSumsFinerOnlyOnRequest) {
  const auto segments_of = [](bool fine_segments) {
    const auto program = std::make_unique<cpu::Program>();
    const Nest nest = nest_of("prelu_backward dtype=f32 shape=1,16,32,128 layout=nhwc");
    require(cpu::make_program(nest, {}, cpu::this_machine(), {false, false, false, fine_segments}, *program));
    return program->reduction.segments;
  };
  EXPECT_EQ(segments_of(false), 1);  // so a one-shot call of this size needs no workspace
  EXPECT_EQ(segments_of(true), 8);
}

TEST(Simplify, DropsSortsAndMerges) {
  EXPECT_EQ(loops_of("transpose dtype=f32 shape=1,64,7,7 perm=0,2,3,1"), "bits32 64:49:1 49:1:64");
  EXPECT_EQ(loops_of("pixel_shuffle dtype=u8 shape=2,3,4,5 factor=1"), "bits8 120:1:1");
  EXPECT_EQ(loops_of("channel_shuffle dtype=u8 shape=1,6 groups=2 | channel_unshuffle groups=2"),
            "bits8 6:1:1");
  EXPECT_EQ(loops_of("prelu dtype=f16 shape=2,3,4,5"), "f16 20:1:1:0 3:20:20:1 2:60:60:0");
}

TEST(Simplify, TurnsABackwardOutputAround) {
  EXPECT_EQ(loops_of("transpose dtype=f32 shape=9 strides=-1 out_strides=-1"), "bits32 9:1:1");
}

TEST(Simplify, FoldsAShortRowIntoAWiderElement) {
  Nest nest = nest_of("transpose dtype=u8 shape=5,7,4 perm=1,0,2");
  ASSERT_EQ(widest_element(nest, 8), 4);
  change_width(nest, 4);
  EXPECT_EQ(to_text(nest), "bits32 5:7:1 7:1:5");
  EXPECT_EQ(widest_element(nest_of("transpose dtype=u8 shape=5,7,4 strides=30,4,1 perm=1,0,2"), 8), 2);
}

struct Typical {
  const char* line;
  Family family;
};
constexpr Typical kTypical[] = {
    {"transpose dtype=f16 shape=64,1024,16,64 perm=0,2,1,3", Family::rows},
    {"prelu dtype=f32 shape=128,64,112,112", Family::rows},
    {"transpose dtype=f32 shape=7001,5003", Family::tile},
    {"transpose dtype=i8 shape=128,256,56,56 perm=0,2,3,1", Family::tile},
    {"pixel_shuffle dtype=f16 shape=2,256,270,480 factor=2", Family::weave},
    {"pixel_unshuffle dtype=f16 shape=16,3,1080,1920 factor=2", Family::unweave},
    {"transpose dtype=f32 shape=1000,1000 strides=80000,30 out_strides=40000,20 perm=0,1", Family::gather},
};

PlanPointer untuned_plan(const std::string& line) {
  const Choice untuned;
  return value_of(make_plan(parse_case(line).problem(), Cpu{}, &untuned));
}

TEST(CpuPlanner, PicksTheFamilyThatSuitsTheLoops) {
  for (const auto& [line, family] : kTypical) {
    const Variant* variant = untuned_plan(line)->outline.choice.variant;
    EXPECT_EQ(variant->family, family == Family::gather ? Family::strided : family)
        << line << ": " << variant->name;
    EXPECT_TRUE(cpu::this_machine().runs(*variant));
  }
}

TEST(CpuPlanner, JoinsShortRowsBeforeItConvertsThemAndConvertsLongOnesWhereTheyLie) {
  const auto has_mover = [](const std::string& row) {
    const PlanPointer plan =
        untuned_plan("transpose dtype=u8 perm=1,0,2 shape=100,6," + row + " | cast type=f32");
    return plan->outline.blocking.find("moves each") != std::string::npos;
  };
  EXPECT_TRUE(has_mover("20"));
  EXPECT_FALSE(has_mover("4096"));
}

TEST(Boxes, FitTheirRoomCutAtMostTwoLoopsAndIncludeOneThatOverlapsLittle) {
  const Nest nest = nest_of("transpose dtype=u8 shape=11,133,7,144 perm=3,0,2,1");
  const Boxes boxes(nest.loops);
  float least_overlap = 2;
  boxes.for_each(16384, 64, [&](const BoxSteps& box) {
    EXPECT_LE(boxes.points_in(box), 16384);
    int cuts = 0;
    for (int i = 0; i < nest.loops.size(); ++i) cuts += box[i] > 1 && box[i] < nest.loops[i].extent ? 1 : 0;
    EXPECT_LE(cuts, 2);
    if (boxes.points_in(box) > 8192) least_overlap = std::min(least_overlap, boxes.overlap_of(box));
  });
  EXPECT_LT(least_overlap, 1.05);
}

TEST(Boxes, AreOrderedByEveryLoopThatIsNotWholeWithTheCutOnesFirst) {
  const Nest nest = nest_of("transpose dtype=u8 shape=5,11,133,7,144 perm=4,1,0,3,2");
  const Boxes boxes(nest.loops);
  int cut_twice = 0;
  boxes.for_each(2048, 4, [&](const BoxSteps& box) {
    const std::vector<int> order = boxes.order_of_boxes(box);
    int cuts = 0;
    for (int i = 0; i < nest.loops.size(); ++i) {
      const bool is_whole = box[i] == nest.loops[i].extent;
      EXPECT_EQ(std::count(order.begin(), order.end(), i), is_whole ? 0 : 1);
      if (is_whole || box[i] == 1) continue;
      EXPECT_LT(std::find(order.begin(), order.end(), i) - order.begin(), 2);
      ++cuts;
    }
    cut_twice += cuts == 2 ? 1 : 0;
  });
  EXPECT_GT(cut_twice, 0);
}

TEST(Boxes, FollowTheLoopWithFewerChunksFirstAndThenTheShorterRun) {
  const auto order_of = [](const std::string& line, const BoxSteps& box) {
    return Boxes(nest_of(line).loops).order_of_boxes(box);
  };
  // The loops are in the output's order.
  EXPECT_EQ(order_of("transpose dtype=u8 shape=90000,170", {128, 16}), (std::vector{1, 0}));
  EXPECT_EQ(order_of("transpose dtype=u8 shape=170,90000", {16, 128}), (std::vector{0, 1}));
  EXPECT_EQ(order_of("transpose dtype=u8 shape=400,9,5,40 perm=3,2,1,0", {50, 1, 1, 4}),
            (std::vector{0, 3, 2, 1}));
}

TEST(CpuPlanner, FinishesTheLinesOfTheSideWhoseRowsConflictInTheCache) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  for (const Machine& machine : {kZen5, kZen3, kIceLake}) {
    for (const std::string dtype : {"u8", "f16", "f32", "f64"}) {
      const auto kernel = [&](const char* shape) {
        return outline_on(machine, parse_case("transpose dtype=" + dtype + " shape=" + shape)).choice.variant;
      };
      const Variant* input = kernel("97,1024");
      EXPECT_TRUE(input->down || input->cell[kY] * input->width == 64) << input->name;
      EXPECT_FALSE(kernel("1024,97")->down) << kernel("1024,97")->name;
    }
  }
}

TEST(CpuPlanner, StoresAPixelsColoursTogetherBesideAnAlpha) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  const Case item = parse_case("transpose dtype=u8 shape=3,480,640 perm=1,2,0 out_strides=2560,4,1");
  EXPECT_EQ(outline_on(kZen3, item).choice.variant->cell[kY], 3);
  EXPECT_EQ(outline_on(kZen5, item).choice.variant->family, Family::block);
}

TEST(CpuPlanner, StreamsTheCellsOfZen3UnlessTheirRowsConflict) {
  if (!has_kernels(Target::avx2)) GTEST_SKIP() << "this build lacks the kernels";
  const auto store_of = [](const std::string& shape) {
    return outline_on(kZen3, parse_case("transpose dtype=f32 shape=" + shape)).choice.store;
  };
  EXPECT_EQ(store_of("2064,4000"), kStreamedCells);
  EXPECT_EQ(store_of("2048,4000"), kStreamed);
}

TEST(CpuPlanner, StreamsNoLineOfAShortRowTwiceOnZen3) {
  if (!has_kernels(Target::avx2)) GTEST_SKIP() << "this build lacks the kernels";
  const Choice choice =
      outline_on(kZen3, parse_case("transpose dtype=f32 shape=31,257,12,80 perm=0,2,1,3")).choice;
  EXPECT_EQ(choice.store, kStreamedCells);
  EXPECT_EQ(320 % choice.variant->cell[kX], 0) << choice.variant->name;
}

TEST(CpuPlanner, GoesDownOnLaterXeonsWhereTheInputsRowsCrowdTheCache) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  for (const bool is_emerald : {false, true}) {
    const Machine& machine = is_emerald ? kEmerald : kSapphire;
    const auto goes_down = [&](const std::string& shape) {
      return outline_on(machine, parse_case("transpose dtype=f32 shape=" + shape)).choice.variant->down;
    };
    EXPECT_TRUE(goes_down("96,1024"));
    EXPECT_TRUE(goes_down("97,1024"));
    EXPECT_FALSE(goes_down("49,1024"));  // rows of a few lines
    EXPECT_TRUE(goes_down("976,1024"));
    EXPECT_TRUE(goes_down("96,1056"));
    EXPECT_FALSE(goes_down("97,1056"));  // off lines, so little crowding does not repay it
    EXPECT_EQ(goes_down("976,1056"), is_emerald);
    EXPECT_FALSE(goes_down("976,1040"));
  }
}

TEST(CpuPlanner, MultipliesF16AsItIsOnlyWithTheExtensionAndItsLevel) {
  if (!has_kernels(Target::avx512_fp16)) GTEST_SKIP() << "this build lacks the kernels";
  const auto level_on = [](const Machine& machine) {
    return outline_on(machine, parse_case("prelu dtype=f16 shape=1,64,56,56")).choice.variant->target;
  };
  Machine capped = kSapphire;
  capped.highest = Target::avx2;
  EXPECT_EQ(level_on(kSapphire), Target::avx512_fp16);
  EXPECT_EQ(level_on(kZen5), Target::avx512);
  EXPECT_EQ(level_on(capped), Target::avx2);
}

TEST(CpuPlanner, SaysWhyItsKernelWon) {
  const PlanPointer plan = untuned_plan("transpose dtype=f32 shape=640,480");
  float own = 0;
  float rival = 0;
  const std::string why = plan->description.substr(plan->description.find("\nwhy: estimated at "));
  std::istringstream(why.substr(why.find(" at ") + 4)) >> own;
  std::istringstream(why.substr(why.rfind(" at ") + 4)) >> rival;
  EXPECT_NE(why.find(", against "), std::string::npos) << why;
  EXPECT_GT(own, 0) << why;
  EXPECT_LE(own, rival) << why;
}

TEST(CpuMatch, TurnsAReversedInputAroundAndGroupsLoopsIntoLongAxes) {
  const cpu::Forms reversed(nest_of("transpose dtype=f32 shape=30,40 strides=40,-1"));
  EXPECT_EQ(to_text(reversed.elements()), "bits32 30:40:1 40:1:-30");
  EXPECT_TRUE(reversed.grouping(Family::tile).valid);
  const cpu::Forms grouped(nest_of("transpose dtype=f32 shape=5,6,7,8 perm=3,2,1,0"));
  EXPECT_EQ(grouped.grouping(Family::tile).axis[kX].size, 5 * 6);
  EXPECT_EQ(grouped.grouping(Family::tile).axis[kY].size, 7 * 8);
  EXPECT_FALSE(grouped.grouping(Family::rows).valid);
}

TEST(CpuMatch, SeesRowsThatCrowdASet) {
  const auto conflict_of = [](const std::string& rest, Operand side) {
    return cpu::Forms(nest_of("transpose dtype=f32 " + rest)).grouping(Family::tile).conflict[side];
  };
  for (const std::string length : {"1023", "1024", "1025"}) {
    EXPECT_EQ(conflict_of("shape=" + length + ",300", kOut), 4096) << length;
    EXPECT_EQ(conflict_of("shape=300," + length, kIn), 4096) << length;
  }
  EXPECT_EQ(conflict_of("shape=513,300", kOut), 2048);
  EXPECT_EQ(conflict_of("shape=1040,300", kOut), 64);
  EXPECT_EQ(conflict_of("shape=1024,8", kOut), 0);
  // Four neighbouring rows, and then the next four in the same sets.
  EXPECT_EQ(conflict_of("shape=256,64,4 perm=1,2,0 out_strides=2048,272,1", kOut), 1024);
}

TEST(CpuCut, GivesBurstsThatCoverEachPointOnce) {
  for (const char* line : {"transpose dtype=u8 shape=701,333", "prelu_backward dtype=f32 shape=3,5,9001",
                           "pixel_shuffle dtype=f16 shape=2,12,33,701 factor=2",
                           "pixel_shuffle dtype=u8 shape=2,33,701,48 factor=4 layout=nhwc"}) {
    const Nest nest = nest_of(line);
    Choice streamed;
    streamed.store = kStreamed;
    const auto program = std::make_unique<cpu::Program>();
    require(cpu::make_program(nest, streamed, cpu::this_machine(), {}, *program));
    int64_t points = 0;
    cpu::Cursor cursor(*program, {}, 0);
    for (int64_t i = 0; i < program->strips; ++i, cursor.advance()) {
      const cpu::Strip strip = cursor.strip();
      if (!strip.ends_rows) points -= int64_t{program->strip_overlap} * strip.extent[kY] * strip.extent[kZ];
      for_each_burst(*program, strip, [&](const cpu::Burst& burst) {
        points += burst.points() / burst.extent[kY] * (burst.extent[kY] - burst.repeated_rows);
        for (const Axis axis : {kX, kY}) EXPECT_GE(burst.extent[axis], program->cell[axis]) << line;
        EXPECT_EQ(burst.extent[kZ] % program->cell[kZ], 0) << line;
      });
    }
    EXPECT_GT(program->strips, 1) << line;
    EXPECT_EQ(points * program->variant().width, nest.bytes()) << line;
  }
}

// Pieces of rows would end within lines, which cannot be streamed.
TEST(CpuCut, StagesATilesRowsWholeEvenIfItsLastCellsOverlap) {
  for (int rows = 17; rows < 130; ++rows) {
    const Nest nest = nest_of("transpose dtype=u8 shape=4000,301," + std::to_string(rows) + " perm=0,2,1");
    Choice streamed;
    streamed.store = kStreamed;
    const auto program = std::make_unique<cpu::Program>();
    require(cpu::make_program(nest, streamed, at_this_level(kZen5), {}, *program));
    ASSERT_EQ(program->variant().family, Family::tile) << rows;
    EXPECT_EQ(program->burst[kX], 301) << rows;
  }
}

TEST(CpuCut, StacksNoStripThatIsOutOfAKernelsReach) {
  const auto stacked = [](const std::string& apart) {
    const Nest nest = nest_of("transpose dtype=u8 shape=60,20000 perm=0,1 strides=" + apart + ",1");
    const auto program = std::make_unique<cpu::Program>();
    require(
        cpu::make_program(nest, {nullptr, 0, 0, 0, kDirect, kNoPrefetch}, cpu::this_machine(), {}, *program));
    EXPECT_GT(program->span[kIn], 0);
    return program->stacking.most * program->counters[0].step[kIn];
  };
  EXPECT_GT(stacked("40000"), 40000);
  EXPECT_LE(stacked("100000000"), int64_t{1} << 29);
}

TEST(CpuCut, PointsBackwardsPrefetchesAtWhatItReadsNext) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  using Ahead = std::pair<int64_t, int64_t>;  // in x and dy
  const auto ahead = [](const std::string& rest) {
    const auto program = std::make_unique<cpu::Program>();
    require(cpu::make_program(nest_of("prelu_backward dtype=f32 " + rest), {}, kZen5, {}, *program));
    EXPECT_TRUE(program->prefetching.by_cells && program->choice.prefetch == kPrefetchInput) << rest;
    return program->choice.prefetch == kPrefetchInput ? Ahead(program->in_ahead, program->grad_ahead)
                                                      : Ahead();
  };
  constexpr int64_t kImage = int64_t{4} * 512 * 7 * 7;
  EXPECT_EQ(ahead("shape=64,56,56,64 layout=nhwc"), Ahead(4096, 4096));
  EXPECT_EQ(ahead("shape=64,512,7,7"), Ahead(kImage, kImage));
  EXPECT_EQ(ahead("shape=64,256,14,14"), Ahead(2 * kImage, 2 * kImage));
  EXPECT_EQ(ahead("shape=1024,3000 dy_strides=4000,1"), Ahead(12000, 16000));
  // Eight rows make up the lead.
  EXPECT_EQ(ahead("shape=90000,128 strides=256,1 dy_strides=128,1"), Ahead(8 * 1024, 4096));
}

TEST(CpuCut, StacksTheWholeChunksOfBackwardsLongRows) {
  for (const std::string rest : {"shape=2,3,90001", "shape=2,3,64512", "shape=40001,10 layout=nhwc"}) {
    const Nest nest = nest_of("prelu_backward dtype=f32 " + rest);
    const auto program = std::make_unique<cpu::Program>();
    require(cpu::make_program(nest, {}, cpu::this_machine(), {}, *program));
    ASSERT_GT(program->stacking.most, 1) << rest;
    int64_t points = 0;
    int64_t stacks = 0;
    cpu::Cursor cursor(*program, {}, 0);
    for (int64_t left = program->strips; left > 0; ++stacks) {
      const cpu::Strip stack = cursor.stack(left);
      EXPECT_TRUE(stack.extent[kY] == 1 || stack.extent[kX] == program->extent[kX]) << rest;
      points += int64_t{stack.extent[kX]} * stack.extent[kY];
      cursor.pass(stack);
      left -= stack.stacked;
    }
    EXPECT_EQ(points * nest.width, nest.bytes()) << rest;
    EXPECT_LT(8 * stacks, program->strips) << rest;
  }
}

TEST(CpuPlanner, ShufflesBytesWhereNoCellFits) {
  if (cpu::this_machine().highest == Target::baseline) GTEST_SKIP() << "SSE2 has no byte shuffle";
  for (const char* line : {"channel_shuffle dtype=u8 shape=8,28,28,24 groups=2 layout=nhwc",
                           "pixel_shuffle dtype=f32 shape=1,90,160,12 factor=2 layout=nhwc",
                           "transpose dtype=f16 shape=5000,3,3 perm=0,2,1"}) {
    EXPECT_EQ(untuned_plan(line)->outline.choice.variant->family, Family::block) << line;
  }
}

TEST(CpuPlanner, LoadsABlocksInputOnceForAllTheRowsThatItFills) {
  const Variant* down = find_variant("avx512/block/8/64x1-down");
  if (down == nullptr) GTEST_SKIP() << "this build lacks the kernel";
  const char* line = "pixel_shuffle dtype=u8 shape=1,90,160,48 factor=4 layout=nhwc";
  EXPECT_EQ(outline_on(kZen5, parse_case(line)).choice.variant, down);
  const cpu::Forms forms(nest_of(line));
  const cpu::Match match = forms.match(*down).value();
  EXPECT_EQ(match.repeat.rows, 4);
  EXPECT_EQ(match.repeat.steps, 5);  // pixels, which give each row 60 bytes
  EXPECT_EQ(match.pattern.windows, 4);
  EXPECT_EQ(match.pattern.vectors, 4);
}

TEST(CpuPlanner, SharesManyWindowsOnlyWhereTheInputHasGaps) {
  const Variant* down = find_variant("avx512/block/8/64x1-down");
  if (down == nullptr) GTEST_SKIP() << "this build lacks the kernel";
  const char* sparse = "transpose dtype=f32 shape=60,160,3 strides=1920,6,1 perm=2,0,1";
  EXPECT_EQ(outline_on(kZen5, parse_case(sparse)).choice.variant, down);
  const cpu::Forms forms(nest_of(sparse));
  const cpu::PatternSize size = forms.match(*down).value().pattern;
  EXPECT_EQ(size.windows, 6);
  EXPECT_EQ(size.vectors, 3);
  const char* dense = "pixel_shuffle dtype=f32 shape=3,16,128,20 factor=2 order=dcr";
  EXPECT_NE(outline_on(kZen5, parse_case(dense)).choice.variant, down);
}

TEST(CpuPlanner, MakesASecondProgramOffLinesOnlyWhereThatChangesTheChoice) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  const Nest nest = nest_of("transpose dtype=f32 shape=192,200");
  const auto aligned = std::make_unique<cpu::Program>();
  const auto misaligned = std::make_unique<cpu::Program>();
  for (const auto& [machine, differs] : {std::pair(kIceLake, true), {kSapphire, false}, {kZen5, false}}) {
    require(cpu::make_program(nest, {}, machine, {}, *aligned));
    require(cpu::make_program(nest, {}, machine, {false, true}, *misaligned));
    EXPECT_EQ(aligned->differs_off_lines, differs);
    EXPECT_EQ(aligned->choice.store != misaligned->choice.store, differs);
  }
}

TEST(CpuPlanner, TransposesInputsWithStepsInTiles) {
  const bool is_x86 = has_kernels(Target::avx2);
  if (!is_x86 && !has_kernels(Target::neon)) GTEST_SKIP() << "this build lacks the kernels";
  const std::pair<const char*, int> cases[] = {
      {"dtype=u8 shape=240,320 strides=1280,2", 2},
      {"dtype=f16 shape=240,320 strides=1280,-2", 2},
      {"dtype=f32 shape=2,64,56,56 strides=802816,12544,224,2 perm=0,2,3,1", 2},
      {"dtype=u8 shape=240,320 strides=960,3", 3},
      {"dtype=u8 shape=240,320 strides=1280,-4", 4},
      {"dtype=u8 shape=240,320 strides=2240,7", kAnyStep},
      {"dtype=f16 shape=540,40,3 strides=1920,48,-16 perm=1,2,0", kAnyStep}};
  for (const auto& [tensor, step] : cases) {
    const Case item = parse_case(std::string("transpose ") + tensor);
    const Variant& v = *outline_on(is_x86 ? kZen3 : kNeoverse, item).choice.variant;
    EXPECT_EQ(v.family, Family::tile) << tensor;
    EXPECT_FALSE(v.moves_pixels()) << tensor;
    EXPECT_EQ(v.step, step) << tensor;
  }
}

TEST(CpuPlanner, BroadcastsAlongTheOutputsRowsWithNoTransposition) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  for (const char* line : {"transpose dtype=f32 shape=821,40 strides=0,-1",
                           "transpose dtype=f32 shape=540,24,3 strides=12,0,4 perm=0,2,1"}) {
    EXPECT_EQ(outline_on(kZen5, parse_case(line)).choice.variant->step, 0) << line;
  }
}

TEST(CpuPlanner, TransposesPixelsOfThreeChannelsInTiles) {
  if (!has_kernels(Target::avx2)) GTEST_SKIP() << "this build lacks the kernels";
  for (const char* line : {"transpose dtype=u8 shape=480,640,3 perm=1,0,2",
                           "flip axis=1 dtype=u8 shape=480,640,3 | transpose perm=1,0,2",
                           "flip axis=0 dtype=f16 shape=480,640,3 | transpose perm=1,0,2"}) {
    EXPECT_TRUE(outline_on(kZen3, parse_case(line)).choice.variant->moves_pixels()) << line;
  }
}

TEST(CpuPlanner, KeepsBackwardInVectorsWhateverTheLayoutsOfXAndDy) {
  const char* const layouts[] = {"25088,784,28,1", "25088,1,896,32", "50176,1568,56,2", "25088,784,28,-1"};
  for (const std::string x : layouts) {
    for (const std::string dy : layouts) {
      for (const char* gradients : {"both", "dslope"}) {
        std::string line = "prelu_backward dtype=f32 shape=2,32,28,28 strides=" + x;
        line.append(" dy_strides=").append(dy).append(" gradients=").append(gradients);
        const PlanPointer plan = untuned_plan(line);
        for (const Variant* kernel : plan->outline.kernels)
          EXPECT_FALSE(kernel->algorithm == Algorithm::backward && kernel->family == Family::gather) << line;
      }
    }
  }
}

TEST(CpuPlanner, TakesTwoKernelsOnlyWhereNoFusedOneSuits) {
  const auto kernels = [](const char* text) { return untuned_plan(text)->outline.kernels; };
  EXPECT_EQ(kernels("prelu dtype=f32 shape=8,64,56,56 | channel_shuffle groups=2").size(), 1U);
  const char* line = "channel_shuffle dtype=f16 shape=8,28,28,272 groups=4 layout=nhwc | prelu layout=nhwc";
  const auto two = kernels(line);
  ASSERT_EQ(two.size(), 2U);
  EXPECT_EQ(two[0]->number, Number::bits);
  EXPECT_EQ(two[1]->number, Number::f16);
  // Which family moves depends on the processor.
  const auto on_zen5 = cpu::plan_tandem(nest_of(line), {}, at_this_level(kZen5));
  if (!on_zen5) FAIL() << "one kernel was chosen";
  EXPECT_EQ(on_zen5->choices[cpu::kMover].variant->family, Family::weave);
}

#if RIFFLE_HAS_CUDA
gpu::Program program_of(const std::string& line, const gpu::Limits& limits = {}) {
  gpu::Program program;
  require(gpu::make_program(nest_of(line), limits, {}, program));
  return program;
}

const Variant& kernel_of(const std::string& line) { return *program_of(line).choice.variant; }

TEST(CudaPlanner, PicksTheFamilyThatSuitsTheLoops) {
  for (const auto& [line, family] : kTypical) {
    const gpu::Program program = program_of(line);
    EXPECT_EQ(program.choice.variant->family, family) << line << ": " << program.choice.variant->name;
    EXPECT_EQ(program.launches.size(), 1U) << line;
  }
}

TEST(CudaPlanner, TakesBricksForShortSidesUnlessTheTensorIsSmall) {
  const auto family_for = [](const std::string& batch) {
    return program_of("transpose dtype=f16 perm=0,2,4,1,3 shape=" + batch + ",14,119,18,4")
        .choice.variant->family;
  };
  EXPECT_EQ(family_for("440"), Family::brick);
  EXPECT_NE(family_for("2"), Family::brick);
}

TEST(CudaPlanner, MovesABricksWordsOnlyIfBothTensorsHaveThem) {
  const std::string line = "transpose dtype=u8 perm=0,2,1 shape=2000,21,";
  const auto bytes_at_once = [&](const std::string& rest, int alignment = kVectorBytes) {
    const Variant& v = *program_of(line + rest, {Target::cuda, alignment}).choice.variant;
    return v.moves_words ? v.word_bytes : 1;
  };
  EXPECT_EQ(bytes_at_once("1024"), 4);
  EXPECT_EQ(bytes_at_once("1022"), 2);
  EXPECT_EQ(bytes_at_once("1021"), 1);
  EXPECT_EQ(bytes_at_once("1024 strides=21506,1024,1"), 2);
  EXPECT_EQ(bytes_at_once("1024 strides=21505,1024,1"), 1);
  EXPECT_EQ(bytes_at_once("1024 out_strides=22528,22,1"), 1);
  EXPECT_EQ(bytes_at_once("1024", 2), 2);
  EXPECT_EQ(bytes_at_once("1024", 1), 1);
}

TEST(CudaPlanner, AvoidsBricksThatShareManySectorsOfTheOutput) {
  EXPECT_EQ(kernel_of("transpose dtype=f16 shape=1690,1952,61 perm=0,2,1").family, Family::brick);
  EXPECT_EQ(kernel_of("transpose dtype=f16 shape=1690,1954,61 perm=0,2,1").family, Family::tile);
}

TEST(CudaPlanner, SkewsATileThatLeavesHalfItsRowsIdle) {
  EXPECT_TRUE(kernel_of("transpose dtype=u8 shape=1119,2005,31 perm=0,2,1").is_skewed());
}

TEST(CudaPlanner, SkewsNoRowsThatAreOnlyAFewSectorsLong) {
  EXPECT_FALSE(kernel_of("transpose dtype=f16 shape=144,10,5,2,27,122 perm=5,0,2,1,4,3").is_skewed());
}

TEST(CudaKernels, TellTheCompilerTheirRegistersOnlyIfTheVariantNamesAny) {
  int told = 0;
  for (const Variant& v : all_variants()) {
    if (v.target != Target::cuda) continue;
    const std::string ptx =
        gpu::unpack(gpu::source_of({&v, std::vector<int32_t>(scalar_count(v)), {}}).source);
    const std::string wanted =
        v.registers == 0 ? ".maxnreg" : ".maxnreg " + std::to_string(v.registers) + "\n";
    EXPECT_EQ(ptx.find(wanted) != std::string::npos, v.registers != 0) << v.name;
    told += v.registers != 0 ? 1 : 0;
  }
  EXPECT_GT(told, 0);
}

TEST(CudaPlanner, GathersShortRunsOnlyIfTheCacheJoinsTheirSectors) {
  const auto family_for = [](const std::string& line) { return program_of(line).choice.variant->family; };
  EXPECT_EQ(family_for("pixel_shuffle dtype=u8 shape=16,360,641,27 factor=3 layout=nhwc order=dcr"),
            Family::gather);
  EXPECT_NE(family_for("transpose dtype=u8 shape=100000,64,9 perm=1,0,2"), Family::gather);
}

TEST(CudaPlanner, NeverUsesVectorsWiderThanTheAlignment) {
  for (const auto& [line, family] : kTypical) {
    const int width = nest_of(line).width;
    for (const gpu::Launch& launch : program_of(line, {Target::cuda, width}).launches) {
      for (const Operand operand : {kIn, kOut})
        EXPECT_EQ(vector_of(*launch.variant, operand) * launch.variant->width, width) << line;
    }
  }
}

TEST(CudaPlanner, CutsATensorIntoLaunchesThatCountIn32Bits) {
  int64_t bytes = 0;
  for (const gpu::Launch& launch : program_of("transpose dtype=u8 shape=65537,65539").launches) {
    bytes += int64_t{launch.scalars[kX]} * launch.scalars[kY] * launch.scalars[kZ] * launch.variant->width;
    for (const Operand operand : {kIn, kOut}) {
      int64_t reach = 0;  // of a matrix, whose axes have one loop each
      for (const Axis axis : {kX, kY}) {
        const int stride = first_scalar_of(*launch.variant, axis) + kFirstCoefficient + operand;
        reach += int64_t{launch.scalars[axis] - 1} * launch.scalars[stride];
      }
      EXPECT_GT(reach, 0);
      EXPECT_LT(reach, gpu::kMaxSpan);
    }
  }
  EXPECT_EQ(bytes, int64_t{65537} * 65539);
}

TEST(CudaPlanner, FitsASmallDevice) {
  const gpu::Program program =
      program_of("transpose dtype=f32 shape=7001,5003", {Target::cuda, 16, 32, 1024});
  EXPECT_LE(std::max(program.choice.group, program.choice.variant->threads), 32);
  EXPECT_LE(program.choice.variant->shared_bytes, 1024);
}

TEST(CudaPlanner, RealignsOnlyTheTensorsWhoseRowsNeedIt) {
  EXPECT_EQ(kernel_of("transpose dtype=f16 shape=4096,4096").realigned, Realigned::none);
  EXPECT_EQ(kernel_of("transpose dtype=f16 shape=4095,4096").realigned, Realigned::output);
  EXPECT_EQ(kernel_of("transpose dtype=f16 shape=4095,4097").realigned, Realigned::both);
}

TEST(CudaPlanner, MovesNoWordsWhereOneMayStartBeforeTheInput) {
  gpu::Limits unaligned;
  unaligned.alignment = 1;
  EXPECT_TRUE(kernel_of("transpose dtype=u8 shape=4094,4097").is_skewed());
  EXPECT_FALSE(program_of("transpose dtype=u8 shape=4094,4097", unaligned).choice.variant->is_skewed());
  EXPECT_FALSE(kernel_of("transpose dtype=u8 shape=4094,4097 strides=-4097,1").is_skewed());
}

TEST(CudaPlanner, StartsASkewedTilesInputOnAWord) {
  const gpu::Launch launch =
      program_of("slice dtype=u8 shape=4095,4097 axis=1 start=7 | transpose").launches[0];
  ASSERT_TRUE(launch.variant->is_skewed());
  EXPECT_EQ(launch.bindings[kIn].offset, 4);
  EXPECT_EQ(launch.scalars[kFirstBase + kIn], 3);
  EXPECT_EQ(launch.scalars[first_formula_scalar(*launch.variant) + kInputLength], 4095 * 4097 - 4);
}

TEST(CudaPlanner, GivesASkewedRowNoBlockForItsEndsAlone) {
  const gpu::Launch launch = program_of("transpose dtype=u8 shape=249,127,2974 perm=0,2,1").launches[0];
  ASSERT_TRUE(launch.variant->is_skewed());
  ASSERT_EQ(launch.variant->cell[kX] * launch.variant->block[kX], 128);
  EXPECT_EQ(launch.scalars[first_formula_scalar(*launch.variant) + kBlocksInRow], 1);
}

TEST(CudaPlanner, TakesNoWeaveForScatteredVectors) {
  EXPECT_EQ(kernel_of("transpose dtype=f32 shape=8,126,43,96,4 perm=0,3,2,1,4").family, Family::brick);
}

TEST(CudaPlanner, TakesABrickForShortRowsWhoseNeighboursWouldLeaveTheCache) {
  EXPECT_EQ(kernel_of("transpose dtype=f32 shape=719,444,7,10 perm=2,1,0,3").family, Family::brick);
  EXPECT_EQ(kernel_of("transpose dtype=f32 shape=719,444,7,10 perm=0,2,1,3").family, Family::gather);
  EXPECT_EQ(kernel_of("transpose dtype=f32 shape=719,444,7,16 perm=2,1,0,3").family, Family::rows);
}

TEST(CudaPlanner, GathersOnlyTheInputOfBackwardThatHasAnotherLayout) {
  const std::string layer = "prelu_backward dtype=f16 shape=128,64,56,56";
  EXPECT_EQ(kernel_of(layer).gathered, Gathered::none);
  EXPECT_EQ(kernel_of(layer + " strides=200704,1,3584,64").gathered, Gathered::x);
  EXPECT_EQ(kernel_of(layer + " dy_strides=200704,1,3584,64").gathered, Gathered::dy);
  EXPECT_EQ(kernel_of(layer + " dy_strides=0,0,0,0").gathered, Gathered::dy);
}

TEST(CudaPlanner, AddsAVectorIntoOneSumOnlyIfItHasOneSlope) {
  const auto has_one_sum = [](const std::string& rest) {
    return kernel_of("prelu_backward dtype=f16 " + rest).slope == Slope::uniform;
  };
  EXPECT_TRUE(has_one_sum("shape=32,64,56,56"));
  EXPECT_TRUE(has_one_sum("shape=32,56,56,64 mode=scalar layout=nhwc"));
  EXPECT_FALSE(has_one_sum("shape=32,56,56,64 layout=nhwc"));
  EXPECT_FALSE(has_one_sum("shape=32,64,7,7"));
  EXPECT_FALSE(has_one_sum("shape=32,64,56,56 gradients=dx"));
}

TEST(CudaPlanner, KeepsManyRowsOfBackwardInFlightUnlessMostWouldBeIdle) {
  const auto rows_in_flight = [](const std::string& rest) {
    return kernel_of("prelu_backward dtype=f16 " + rest).cell[kY];
  };
  EXPECT_EQ(rows_in_flight("shape=37,53,47,24 layout=nhwc"), 16);
  EXPECT_EQ(rows_in_flight("shape=32,64,56,56"), 4);
  EXPECT_EQ(rows_in_flight("shape=4,64,56,56 mode=element"), 4);
  EXPECT_EQ(rows_in_flight("shape=1,64,56,56 mode=element"), 1);
}

TEST(CudaPlanner, BringsTheRowsOfLargeBackwardNear) {
  const auto elements_between_rows = [](const std::string& rest) {
    const gpu::Launch launch = program_of("prelu_backward dtype=f32 " + rest).launches[0];
    return launch.scalars[first_scalar_of(*launch.variant, kY) + kFirstCoefficient + kIn];
  };
  EXPECT_EQ(elements_between_rows("shape=1,1048576 mode=scalar"), 8192);
  EXPECT_EQ(elements_between_rows("shape=65531,10 layout=nhwc"), 10240);
  EXPECT_EQ(elements_between_rows("shape=512,32,28,28 mode=element"), 32 * 28 * 28);
}

TEST(CudaPlanner, RepeatsTheUnweaveOfPatchesWhoseRowsFillNoLargerCell) {
  const auto kernel = [](const std::string& patches) {
    return kernel_of("normalize dtype=u8 shape=64,224,224,3 type=f16 axis=3 | reshape to=64," + patches +
                     "," + patches + ",3 | transpose perm=0,1,3,5,2,4");
  };
  EXPECT_EQ(kernel("16,14").repeats, 2);
  EXPECT_EQ(kernel("14,16").repeats, 1);
}

TEST(CudaPlanner, TakesNoGatherWhoseLoadsTouchManyLines) {
  const std::string shuffle = "pixel_shuffle dtype=f16 shape=31,224,14,800 factor=5 layout=nhwc";
  EXPECT_EQ(kernel_of(shuffle).family, Family::brick);
}

TEST(CudaPlanner, ServesATunedBackwardKernelByItsSuccessorWithOneSum) {
  const Variant& tuned = kernel_of("prelu_backward dtype=f16 shape=128,56,56,64 layout=nhwc");
  gpu::Program program;
  require(gpu::make_program(nest_of("prelu_backward dtype=f16 shape=128,64,56,56"), {}, {&tuned}, program));
  EXPECT_EQ(program.choice.variant->slope, Slope::uniform);
}

TEST(CudaPlanner, LeavesNoTileOfSingleBytesHalfIdle) {
  EXPECT_EQ(kernel_of("transpose dtype=u8 shape=15,34,33,55,3,93 perm=2,3,1,5,0,4").family, Family::brick);
}

TEST(CudaPlanner, LoadsABroadcastElementOnceForACell) {
  EXPECT_EQ(kernel_of("transpose dtype=u8 shape=4096,4096 strides=4096,0 perm=0,1").step, 0);
}

TEST(Divisor, IsExactWhereRoundingIsClosest) {
  constexpr int64_t kLast = (int64_t{1} << 31) - 1;
  for (const int64_t d :
       std::initializer_list<int64_t>{1, 2, 3, 7, 49, 641, 65535, 65537, (1 << 30) - 1, 1 << 30, kLast}) {
    const gpu::Divisor divisor(d);
    for (const int64_t n : {int64_t{0}, d - 1, d, kLast / d * d - 1, kLast / d * d, kLast}) {
      EXPECT_EQ(static_cast<uint64_t>(n) * divisor.magic >> (31 + divisor.shift),
                static_cast<uint64_t>(n / d));
    }
  }
}

TEST(Divisor, NeedsNoShiftAlongASmallAxis) {
  constexpr int64_t kLast = detail::kMostSmallPoints - 1;
  for (int64_t d = 2; d <= detail::kMostSmallPoints; ++d) {
    for (const int64_t n : {d - 1, std::max(d, kLast / d * d) - 1, kLast / d * d, kLast})
      ASSERT_EQ(n * gpu::small_magic(d) >> 32, n / d) << n << " over " << d;
  }
}
#endif

}  // namespace
}  // namespace riffle::test
