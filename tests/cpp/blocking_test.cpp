// The CPU's ways of running, on tensors of many strips and bursts.
#include <map>

#include "cpu/machine.h"
#include "fixture.h"
#include "kernels/registry.h"
#include "machines.h"
#include "random_cases.h"

namespace riffle::test {
namespace {

using namespace detail;

class CpuBlocking : public DeviceTest {
 protected:
  void SetUp() override { open(Backend::cpu); }
};

TEST_F(CpuBlocking, StreamsStagesAndPrefetchesRunsThatStartAndEndAnywhere) {
  RandomCases random(22);
  for (const char* line :
       {"transpose dtype=u8 shape=1301,707", "transpose dtype=f32 shape=3,333,301 perm=0,2,1",
        "transpose dtype=f64 shape=300,45 out_strides=307,1",
        "transpose dtype=f16 shape=40,37,9,21 perm=0,2,1,3", "transpose dtype=u8 shape=100003",
        "pixel_unshuffle dtype=f16 shape=1,3,62,2002 factor=2",
        "pixel_shuffle dtype=u8 shape=1,31,701,48 factor=4 layout=nhwc", "prelu dtype=bf16 shape=3,5,9001",
        "prelu_backward dtype=f32 shape=3,5,9001", "prelu_backward dtype=f16 shape=701,131 layout=nhwc"}) {
    const Case item = parse_case(line);
    for (const int store : {kStaged, kStreamed, kPrefetched}) {
      Choice choice;
      choice.store = store;
      choice.prefetch = kPrefetchBoth;
      const PlanPointer plan = value_of(make_plan(item.problem(), device, &choice));
      // SSE2 has no block kernel, and a gather has no runs to stream.
      if (cpu::this_machine().highest == Target::baseline && plan->outline.choice.variant->is_scalar())
        continue;
      if (store == kPrefetched && !can_prefetch_stores(*plan->outline.choice.variant)) continue;
      ASSERT_EQ(plan->outline.choice.store, store) << line;
      const size_t misalign = random.between(0, 63);
      const bool in_place = plan->footprint.may_run_in_place && store == kStreamed;
      EXPECT_EQ(Trial(item, *hardware, {misalign, in_place, true}).check(*plan, Cpu{2}), "")
          << line << "\n"
          << plan->description;
    }
  }
}

TEST_F(CpuBlocking, StreamsEveryByteOfATileWhoseStripsOverlap) {
  RandomCases random(23);
  int overlapping = 0;
  for (int round = 0; round < 150; ++round) {
    const auto number = [&](int64_t least, int64_t most) {
      return std::to_string(random.between(least, most));
    };
    const std::string bits = " dtype=u" + std::to_string(random.pick({8, 16, 32, 64}));
    const std::string line = random.pick<std::string>({
        "transpose" + bits + " shape=" + number(130, 2100) + "," + number(17, 40),
        "transpose" + bits + " perm=2,1,0 shape=" + number(2, 30) + "," + number(30, 90) + ",19",
        "transpose" + bits + " shape=" + number(130, 1100) + ",21 out_strides=" + number(1100, 1200) + ",1",
        "transpose" + bits + " perm=1,0,2 shape=" + number(100, 700) + ",19,3",
        "prelu dtype=f16 shape=1," + number(300, 1300) + ",37 | transpose perm=0,2,1",
    });
    const Case item = parse_case(line);
    const Choice choice{nullptr, 0, random.pick({0, 0, 256, 600, 4096}), 0, kStreamed};
    const MachinePlan plan = plan_on(at_this_level(kZen5), item, choice);
    if (plan.outline.blocking.find("overlapping") != std::string::npos) ++overlapping;
    const auto run = [&](const Arguments& arguments) { return plan.executable->run(arguments, Cpu{2}); };
    const size_t misalign = random.between(0, 63);
    ASSERT_EQ(Trial(item, *hardware, {misalign}).check(run), "") << line << "\n" << plan.outline.blocking;
  }
  EXPECT_GE(overlapping, 60);
}

TEST_F(CpuBlocking, CopiesPlainRowsAndNoOthers) {
  for (const auto& [line, is_plain] : {
           std::pair("channel_shuffle dtype=f32 shape=3,12,28,29 groups=3", true),
           std::pair("transpose dtype=u8 shape=100003", true),
           std::pair("transpose dtype=f16 shape=5,7,3,301 perm=2,1,0,3", true),
           std::pair("transpose dtype=f64 shape=30,450 perm=0,1 strides=-500,1 out_strides=457,1", true),
           std::pair("transpose dtype=u8 shape=40,1000 perm=0,1 strides=0,1", true),
           std::pair("transpose dtype=f32 shape=30,450 perm=0,1 strides=450,-1", false),
           std::pair("transpose dtype=f32 shape=30,450 perm=0,1 strides=1000,2", false),
           std::pair("transpose dtype=f32 shape=30,450 perm=0,1 strides=1,0", false),
           std::pair("transpose dtype=f32 shape=30,450 perm=0,1 out_strides=1000,2", false),
           std::pair("transpose dtype=f32 shape=64,450", false),
           std::pair("prelu dtype=f32 shape=3,5,901", false),
           std::pair("prelu_backward dtype=f32 shape=3,5,901", false),
       }) {
    const Case item = parse_case(line);
    for (const int prefetch : {kNoPrefetch, kPrefetchBoth}) {  // the second goes in bursts
      const Choice choice{nullptr, 0, 0, 0, kCopied, prefetch};
      const PlanPointer plan = value_of(make_plan(item.problem(), device, &choice));
      EXPECT_EQ(plan->outline.choice.store == kCopied, is_plain) << line;
      EXPECT_EQ(Trial(item, *hardware, {16, false, true}).check(*plan, Cpu{2}), "") << line;
    }
  }
}

// For a kernel, with runs of the output that are whole cache lines, and that are not.
std::vector<std::string> cases_with_runs(const Variant& v) {
  const std::string type = " dtype=u" + std::to_string(8 * v.width);
  const std::string ways = std::to_string(v.cell[v.family == Family::weave ? kX : kY]);
  const auto with_run = [&](const std::string& run) {
    if (v.other_ways != OtherWays::none) {
      const std::string step = v.other_ways == OtherWays::padding
                                   ? "pad after=" + std::to_string(v.cell[kX] - 1)
                                   : "concat count=2";
      return step + type + " axis=0 shape=1," + run + " | transpose";
    }
    if (v.wide_slopes) return "prelu dtype=f16 layout=nhwc shape=3,5," + run;
    if (v.number != Number::bits) {
      const std::string step = std::string("prelu dtype=") + kNumberNames[static_cast<int>(v.number)] +
                               (v.slope == Slope::dense ? " mode=element" : "");
      if (v.family == Family::rows) return step + " shape=3,5," + run;
      return step + " shape=3," + ways + "," + run + " | transpose perm=0,2,1";
    }
    if (v.step != 1)
      return "transpose perm=0,1 shape=15," + run + " strides=1000," + std::to_string(v.step) + type;
    if (v.family == Family::rows) return "transpose perm=1,0,2 shape=3,5," + run + type;
    if (v.family == Family::weave) return "transpose shape=" + ways + "," + run + type;
    return "transpose shape=" + run + "," + (v.family == Family::tile ? "37" : ways) + type;
  };
  if (v.family != Family::tile) return {with_run("192"), with_run("200")};
  // A run of two loops is cut anywhere.
  return {with_run("192"), with_run("200"), with_run("64,3"), with_run("32,6")};
}

// A non-temporal store to a misaligned address would end the process.
TEST_F(CpuBlocking, StreamsCellsOnlyWhereTheyAreWholeLines) {
  bool has_kernels = false;
  for (const Variant& v : all_variants()) {
    if (!v.streams_cells || v.algorithm != Algorithm::move || !cpu::this_machine().runs(v)) continue;
    has_kernels = true;
    bool streamed = false;
    for (const std::string& line : cases_with_runs(v)) {
      const Case item = parse_case(line);
      for (const int out_run : {0, 100}) {
        const Choice choice{&v, 0, out_run, 0, kStreamedCells};
        const auto plan = make_plan(item.problem(), device, &choice);
        if (!plan.ok()) continue;
        streamed = streamed || (*plan)->outline.choice.store == kStreamedCells;
        for (const size_t misalign : {0, 32})
          EXPECT_EQ(Trial(item, *hardware, {misalign}).check(**plan, Cpu{2}), "") << (*plan)->description;
        if (!(*plan)->footprint.may_run_in_place) continue;
        EXPECT_EQ(Trial(item, *hardware, {0, true}).check(**plan, Cpu{2}), "") << (*plan)->description;
      }
    }
    EXPECT_TRUE(streamed) << v.name;
  }
  if (!has_kernels) GTEST_SKIP() << "only AVX2 and AVX-512 kernels stream their cells";
}

TEST_F(CpuBlocking, StreamsConvertedRowsWhereverTheyStart) {
  cpu::Machine small = cpu::this_machine();
  small.maker = cpu::Maker::amd;
  small.last_level_bytes = 4 << 10;
  int kernels = 0;
  for (const Variant& v : all_variants()) {
    if (!v.streams_cells || v.algorithm != Algorithm::convert || !small.runs(v)) continue;
    ++kernels;
    // Rows that are too short for the stage stream only if they are whole cache lines.
    for (const auto& [rows, streams] : {std::pair("1,1,6400,", true), std::pair("1,1,6401,", true),
                                        std::pair("3,7,128,", true), std::pair("3,7,129,", false)}) {
      for (const char* step : {"cast terms=scale,shift", "normalize", "dequantize"}) {
        const Case item = parse_case("transpose perm=1,3,0,2 dtype=u" + std::to_string(8 * v.width) +
                                     " shape=" + rows + std::to_string(v.step) + " | " + step +
                                     " axis=2 type=f" + std::to_string(8 * v.converted_width));
        const MachinePlan plan = plan_on(small, item, {&v});
        ASSERT_EQ(plan.outline.blocking.find("streamed") != std::string::npos, streams)
            << v.name << " " << rows;
        const auto run = [&](const Arguments& arguments) { return plan.executable->run(arguments, Cpu{2}); };
        for (const size_t misalign : {0, 16, 32})
          EXPECT_EQ(Trial(item, *hardware, {misalign}).check(run), "") << v.name << " " << rows;
      }
    }
  }
  if (kernels == 0) GTEST_SKIP() << "only AVX2 and AVX-512 kernels stream their cells";
}

TEST_F(CpuBlocking, LooksUpTheResultsOfBytesThatShareTheirParameters) {
  cpu::Machine small = cpu::this_machine();
  if (!small.permutes_bytes || small.highest != Target::avx512) GTEST_SKIP() << "it needs AVX-512 VBMI";
  small.maker = cpu::Maker::amd;
  small.last_level_bytes = 4 << 10;  // so that it streams
  const std::string planes = " | transpose perm=2,0,1 | ";
  for (const auto& [line, looks_up] : std::vector<std::pair<std::string, bool>>{
           {"flip dtype=u8 shape=71,97,3 axis=2" + planes + "normalize type=f16 axis=0", true},
           {"slice dtype=u8 shape=64,96,4 axis=2 start=1 stop=4" + planes + "cast type=bf16 terms=scale",
            true},
           {"slice dtype=u8 shape=65,91,4 axis=2 start=0 stop=3 | flip axis=2" + planes +
                "normalize type=bf16 axis=0",
            true},
           {"flip dtype=u8 shape=70,99,3 axis=0" + planes + "normalize type=f16 axis=0", true},
           {"flip dtype=i8 shape=3,4099 axis=0 | dequantize type=f16 axis=0", true},
           {"dequantize dtype=f8e4m3 shape=9,4099 type=bf16 axis=0", true},
           {"dequantize dtype=i8 shape=2,7,2049 type=f32 | prelu | quantize type=u8", true},
           {"cast dtype=f8e5m2 shape=131,173 type=i16 | transpose", true},
           {"cast dtype=u8 shape=9,4,500,5 type=f8e4m3 terms=scale axis=1 | transpose perm=1,2,0,3", true},
           {"dequantize dtype=i8 shape=90,500 type=f16 axis=0", false},
           {"dequantize dtype=i8 shape=9,4099 type=f32 axis=0", false},
       }) {
    const Case item = parse_case(line);
    for (const cpu::Machine& machine : {cpu::this_machine(), small}) {
      const MachinePlan plan = plan_on(machine, item);
      EXPECT_EQ(plan.outline.blocking.find("looked up") != std::string::npos, looks_up) << line;
      const auto run = [&](const Arguments& arguments) { return plan.executable->run(arguments, Cpu{2}); };
      for (const size_t misalign : {0, 16})
        EXPECT_EQ(Trial(item, *hardware, {misalign}).check(run), "") << line;
    }
  }
}

TEST_F(CpuBlocking, ConvertsThreeColoursAtOnceUnlessTheyStreamOrHaveShortRows) {
  const cpu::Machine usual = at_this_level(kZen5);
  if (usual.highest != Target::avx2 && usual.highest != Target::avx512)
    GTEST_SKIP() << "only AVX2 and AVX-512 kernels convert a channel of pixels";
  cpu::Machine small = usual;
  small.last_level_bytes = 4 << 10;
  const std::string planes = " | transpose perm=2,0,1 | normalize type=f32 axis=0";
  for (const auto& [line, joins] : std::vector<std::pair<std::string, bool>>{
           {"flip dtype=u8 shape=71,97,3 axis=2" + planes, true},
           {"flip dtype=u8 shape=19,601,3 axis=0" + planes, true},
           {"slice dtype=u8 shape=65,91,4 axis=2 start=1 stop=4 | flip axis=2" + planes, true},
           {"slice dtype=u8 shape=65,91,4 axis=2 start=1 stop=3" + planes, false},
           {"flip dtype=u8 shape=3,97,3 axis=2" + planes, false},
       }) {
    const Case item = parse_case(line);
    const MachinePlan plan = plan_on(usual, item);
    EXPECT_EQ(plan.outline.choice.variant->cell[kY], joins ? 3 : 1) << line;
    EXPECT_EQ(outline_on(small, item).choice.variant->cell[kY], 1) << line;
    const auto run = [&](const Arguments& arguments) { return plan.executable->run(arguments, Cpu{2}); };
    EXPECT_EQ(Trial(item, *hardware, {16}).check(run), "") << line;
  }
}

TEST_F(CpuBlocking, JoinsThePixelsOfPatchesBeforeItConvertsThem) {
  int kernels = 0;
  for (const Variant& v : all_variants()) {
    if (v.algorithm != Algorithm::convert || v.step == 1 || !cpu::this_machine().runs(v)) continue;
    if (v.cell[kY] > 1 && v.cell[kY] != v.step) continue;  // it has no use for a fourth channel
    ++kernels;
    const Case item =
        parse_case("normalize dtype=u8 shape=5,14,9,14," + std::to_string(v.step) + " axis=4 type=f" +
                   std::to_string(8 * v.converted_width) + " | transpose perm=0,2,4,1,3");
    const Choice choice{&v};
    const PlanPointer plan = value_of(make_plan(item.problem(), device, &choice));
    EXPECT_NE(plan->outline.blocking.find("into the cache"), std::string::npos) << v.name;
    EXPECT_EQ(Trial(item, *hardware).check(*plan, Cpu{2}), "") << plan->description;
  }
  if (kernels == 0) GTEST_SKIP() << "only AVX2 and AVX-512 kernels convert a channel of pixels";
}

TEST_F(CpuBlocking, IsRightWhereAConversionsTilesPrefetchTheNextPiece) {
  cpu::Machine small = at_this_level(kZen4);
  small.last_level_bytes = 4 << 10;
  for (const char* line : {"cast dtype=u8 shape=300,411 type=f32 | transpose",
                           "cast dtype=f32 shape=320,411 type=u8 | transpose"}) {
    const Case item = parse_case(line);
    const MachinePlan plan = plan_on(small, item);
    EXPECT_NE(plan.outline.blocking.find("/tile/"), std::string::npos) << line;
    const auto run = [&](const Arguments& arguments) { return plan.executable->run(arguments, Cpu{2}); };
    for (const size_t misalign : {0, 16})
      EXPECT_EQ(Trial(item, *hardware, {misalign}).check(run), "") << line;
  }
}

TEST_F(CpuBlocking, GivesTheSameSumsInPlace) {
  for (const char* rest :
       {"shape=3,7,6013", "shape=3,7,6016", "shape=4001,131 layout=nhwc", "shape=4,3,400000"}) {
    const Case item = parse_case(std::string("prelu_backward dtype=f32 ") + rest);
    const PlanPointer plan = value_of(make_plan(item.problem(), device));
    Trial apart(item, *hardware);
    Trial in_place(item, *hardware, {0, true});
    ASSERT_EQ(apart.check(*plan, device) + in_place.check(*plan, device), "") << rest;
    EXPECT_EQ(apart.found(kSums), in_place.found(kSums)) << rest;
  }
}

TEST_F(CpuBlocking, IsRightWhereForwardStripsAreStacked) {
  for (const char* line : {
           "transpose dtype=f32 shape=7,2,29,785 perm=0,2,1,3",
           "transpose dtype=u8 shape=301,2000 strides=-2000,1 perm=0,1",
           "transpose dtype=f32 shape=9,3,20011 perm=0,2,1",
           "transpose dtype=u16 shape=5,40013,2 perm=0,2,1",
           "transpose dtype=f32 shape=4100,37",
           "transpose dtype=u8 shape=90001,2,3,2 perm=0,2,1,3",
           "prelu dtype=f32 shape=3,50,33,33",
           "prelu dtype=f16 shape=30001,10 layout=nhwc",
       }) {
    const Case item = parse_case(line);
    const Choice choice{nullptr, 0, 0, 0, kDirect, kNoPrefetch};
    const PlanPointer plan = value_of(make_plan(item.problem(), device, &choice));
    SCOPED_TRACE(plan->description);
    EXPECT_NE(plan->outline.blocking.find("in stacks"), std::string::npos);
    // Each task starts and ends its stacks where its share does.
    const auto in_turn = [](void* /*context*/, int tasks, void (*task)(void*, int), void* data) {
      for (int i = 0; i < tasks; ++i) task(data, i);
    };
    for (const int threads : {1, 3})
      EXPECT_EQ(Trial(item, *hardware).check(*plan, Cpu{threads, in_turn}), "");
  }
}

TEST_F(CpuBlocking, GivesTheSameSumsHoweverBackwardStores) {
  for (const Variant& v : all_variants()) {
    if (v.algorithm != Algorithm::backward || v.family != Family::rows || v.step != 1) continue;
    if (!cpu::this_machine().runs(v)) continue;
    const std::string step = std::string("prelu_backward dtype=") + kNumberNames[static_cast<int>(v.number)];
    // Both are stacked, and end in a shorter strip.
    const Case item =
        parse_case(step + (v.slope == Slope::dense ? " shape=353,70 layout=nhwc" : " shape=1,2,12352"));
    std::map<size_t, Bytes> sums;  // by misalignment
    for (const int store : {kDirect, kStaged, kStreamed, kStreamedCells}) {
      const Choice choice{&v, 0, 0, 0, store, store == kDirect ? kNoPrefetch : kPrefetchBoth};
      const PlanPointer plan = value_of(make_plan(item.problem(), device, &choice));
      SCOPED_TRACE(plan->description);
      ASSERT_NE(plan->outline.blocking.find("in stacks"), std::string::npos);
      const bool streams = store == kStreamedCells && v.streams_cells;
      if (v.slope == Slope::uniform) {
        EXPECT_EQ(plan->outline.choice.store == kStreamedCells, streams);
      }
      for (const size_t misalign : {0, 32}) {
        Trial trial(item, *hardware, {misalign});
        ASSERT_EQ(trial.check(*plan, Cpu{2}), "");
        sums.try_emplace(misalign, trial.found(kSums));
        EXPECT_EQ(trial.found(kSums), sums[misalign]);
      }
    }
  }
}

TEST_F(CpuBlocking, IsRightWhereTheCellsPrefetchTheNextStrip) {
  int kernels = 0;
  for (const Variant& v : all_variants()) {
    if (!can_look_ahead(v) || v.number != Number::bits || !cpu::this_machine().runs(v)) continue;
    ++kernels;
    const std::string strides = std::to_string(201 * v.step) + "," + std::to_string(v.step);
    const std::string tensor =
        v.moves_pixels() ? " shape=150,201,3 perm=1,0,2" : " shape=150,201 strides=" + strides;
    const Case item = parse_case("transpose dtype=u" + std::to_string(8 * v.width) + tensor);
    const Choice choice{&v, 128, 128, 0, kDirect, kPrefetchBoth};
    const MachinePlan plan = plan_on(kZen4, item, choice);
    ASSERT_NE(plan.outline.blocking.find("prefetch by cells"), std::string::npos) << v.name;
    const auto run = [&](const Arguments& arguments) { return plan.executable->run(arguments, Cpu{1}); };
    EXPECT_EQ(Trial(item, *hardware).check(run), "") << v.name;
  }
  if (kernels == 0) GTEST_SKIP() << "only the tiles of AVX2 and AVX-512 look ahead";
}

TEST_F(CpuBlocking, IsRightWhereCellsThatStreamLookAhead) {
  int kernels = 0;
  for (const Variant& v : all_variants()) {
    if (!can_look_ahead_streaming(v) || v.number != Number::bits || !cpu::this_machine().runs(v)) continue;
    ++kernels;
    const std::string shape = v.family == Family::rows    ? "9,40,256 perm=1,0,2"
                              : v.family == Family::weave ? std::to_string(v.cell[kX]) + ",32768"
                                                          : "32768," + std::to_string(v.cell[kY]);
    const Case item = parse_case("transpose dtype=u" + std::to_string(8 * v.width) + " shape=" + shape);
    const MachinePlan plan = plan_on(kZen5, item, {&v, 0, 0, 0, kStreamedCells, kPrefetchInput});
    ASSERT_NE(plan.outline.blocking.find("prefetch by cells"), std::string::npos) << v.name;
    const auto run = [&](const Arguments& arguments) { return plan.executable->run(arguments, Cpu{1}); };
    EXPECT_EQ(Trial(item, *hardware).check(run), "") << v.name;
  }
  if (kernels == 0) GTEST_SKIP() << "only AVX2 and AVX-512 stream their cells";
}

TEST_F(CpuBlocking, GivesTheSameSumsWhereBackwardLooksAhead) {
  int kernels = 0;
  for (const Variant& v : all_variants()) {
    if (!can_look_ahead_backward(v) || !cpu::this_machine().runs(v)) continue;
    ++kernels;
    const Case item =
        parse_case(std::string("prelu_backward dtype=") + kNumberNames[static_cast<int>(v.number)] +
                   (v.slope == Slope::dense ? " shape=9,2112" : " shape=5,40,14,14"));
    std::optional<Bytes> sums;
    for (const int store : {kDirect, kPrefetched, kStreamed, kStreamedCells}) {
      for (const int prefetch : {kNoPrefetch, kPrefetchInput}) {
        const MachinePlan plan = plan_on(kZen5, item, {&v, 0, 0, 0, store, prefetch});
        SCOPED_TRACE(plan.outline.kernel_name + ", " + plan.outline.blocking);
        ASSERT_EQ(plan.outline.blocking.find("by cells") != std::string::npos, prefetch == kPrefetchInput);
        Trial trial(item, *hardware);
        const auto run = [&](const Arguments& arguments) { return plan.executable->run(arguments, Cpu{1}); };
        ASSERT_EQ(trial.check(run, plan.outline.workspace_size), "");
        if (!sums) sums = trial.found(kSums);
        EXPECT_EQ(trial.found(kSums), *sums);
      }
    }
  }
  if (kernels == 0) GTEST_SKIP() << "only the backward of AVX2 and AVX-512 looks ahead";
}

TEST_F(CpuBlocking, TakesBackwardInAnyLayoutOffTheScalarKernels) {
  const std::string channels_last = "2520,1,240,24";
  for (const std::string& strides :
       {" dy_strides=" + channels_last, " strides=" + channels_last + " dy_strides=0,0,0,0",
        " strides=" + channels_last, std::string(" dy_strides=24,1,0,0")}) {
    for (const char* dtype : {"dtype=f16", "dtype=f32"}) {
      const Case item = parse_case(std::string("prelu_backward shape=3,24,10,10 ") + dtype + strides);
      const PlanPointer plan = value_of(make_plan(item.problem(), device));
      SCOPED_TRACE(plan->description);
      EXPECT_EQ(plan->outline.choice.variant->family, Family::rows);
      for (const bool in_place : {false, plan->footprint.may_run_in_place}) {
        Trial trial(item, *hardware, {4, in_place});
        EXPECT_EQ(trial.check(*plan, device), "");
        const auto once = [&](const Arguments& arguments) {
          return run_once(item.problem(), arguments, device);
        };
        EXPECT_EQ(trial.check(once, plan->outline.workspace_size), "");
      }
    }
  }
}

// Images of three channels, whose rows are shorter than any vector.
TEST_F(CpuBlocking, TakesBackwardWithShortRowsInVectors) {
  const std::string pixels = "2100,1,75,3", planes = "2100,700,25,1", of_four = "2800,1,100,4";
  for (const auto& [x, dy, dx, family] : {
           std::tuple(pixels, planes, pixels, Family::rows),
           std::tuple(pixels, of_four, pixels, Family::rows),
           std::tuple(of_four, pixels, pixels, Family::rows),
           std::tuple(pixels, std::string("3,1,0,0"), pixels, Family::rows),
           std::tuple(planes, planes, pixels, Family::strided),
           std::tuple(of_four, of_four, of_four, Family::strided),
           std::tuple(pixels, planes, std::string("4200,1400,50,2"), Family::strided),
       }) {
    for (const char* rest : {" dtype=f32", " dtype=bf16", " dtype=f32 mode=scalar"}) {
      std::string line = "prelu_backward shape=5,3,28,25 strides=" + x;
      const Case item =
          parse_case(line.append(" dy_strides=").append(dy).append(" out_strides=").append(dx).append(rest));
      const PlanPointer plan = value_of(make_plan(item.problem(), device));
      SCOPED_TRACE(line + "\n" + plan->description);
      EXPECT_EQ(plan->outline.choice.variant->family, family);
      for (const bool in_place : {false, plan->footprint.may_run_in_place}) {
        Trial trial(item, *hardware, {4, in_place});
        EXPECT_EQ(trial.check(*plan, Cpu{2}), "");
        const auto once = [&](const Arguments& arguments) {
          return run_once(item.problem(), arguments, device);
        };
        EXPECT_EQ(trial.check(once, plan->outline.workspace_size), "");
      }
    }
  }
}

// A row of 203 leaves the last cell an overlap, which in place must not be rectified twice.
TEST_F(CpuBlocking, RectifiesInVectorsWhereTheOutputHasGaps) {
  for (const char* line :
       {"prelu shape=3,5,203 strides=2100,410,2 out_strides=2100,410,2",
        "prelu shape=3,203 strides=700,3 out_strides=700,3", "prelu shape=203,3 strides=4,1 out_strides=4,1",
        "prelu_backward shape=3,5,203 dy_strides=2100,410,2 out_strides=2100,410,2"}) {
    for (const char* dtype : {" dtype=f16", " dtype=bf16", " dtype=f32"}) {
      const Case item = parse_case(std::string(line) + dtype);
      const PlanPointer plan = value_of(make_plan(item.problem(), device));
      SCOPED_TRACE(std::string(line) + dtype + "\n" + plan->description);
      EXPECT_EQ(plan->outline.choice.variant->family, Family::strided);
      ASSERT_TRUE(plan->footprint.may_run_in_place);
      for (const bool in_place : {false, true})
        EXPECT_EQ(Trial(item, *hardware, {4, in_place}).check(*plan, device), "");
    }
  }
}

// For the tiles, the planner turns the input's reversed loop around, and the slopes then run backwards.
TEST_F(CpuBlocking, GivesEveryKernelItsSlopesWhereALoopIsTurnedAround) {
  const Case item =
      parse_case("prelu dtype=f32 shape=1,3,61 mode=element strides=183,61,-1 out_strides=183,1,3");
  int kernels = 0;
  for (const Variant& v : all_variants()) {
    const Choice choice{&v};
    if (v.number != Number::f32 || v.algorithm != Algorithm::move || !cpu::this_machine().runs(v)) continue;
    const auto plan = make_plan(item.problem(), device, &choice);
    if (!plan.ok()) continue;
    ++kernels;
    EXPECT_EQ(Trial(item, *hardware).check(**plan, device), "") << v.name;
  }
  EXPECT_GT(kernels, 0);
}

// A tuning file may name a kernel that serves the short rows, but not the rows that a move would join.
TEST_F(CpuBlocking, KeepsAChosenKernelOfShortRows) {
  const Case item = parse_case("prelu_backward dtype=bf16 shape=40,24,2,2 dy_strides=4,0,2,1");
  int kernels = 0;
  for (const Variant& v : all_variants()) {
    const bool takes_planes = v.algorithm == Algorithm::backward && v.number == Number::bf16 &&
                              v.family == Family::rows && v.slope == Slope::uniform && v.cell[kX] == 4;
    if (!takes_planes || v.step != 1 || !cpu::this_machine().runs(v)) continue;
    ++kernels;
    const Choice choice{&v};
    const PlanPointer plan = value_of(make_plan(item.problem(), device, &choice));
    EXPECT_EQ(plan->outline.choice.variant, &v);
    EXPECT_EQ(Trial(item, *hardware).check(*plan, device), "") << v.name;
  }
  EXPECT_GT(kernels, 0);
}

// Released programs make such calls with no workspace.
TEST_F(CpuBlocking, AddsUpManySlopesWithTooSmallAWorkspace) {
  for (const std::string rest : {"shape=32,16,28,28 strides=12544,1,448,16",
                                 "shape=4,64,28,28 strides=50176,1,1792,64 dy_strides=50176,1,1792,64",
                                 "shape=4,56,56,16 layout=nhwc", "shape=32,2,72,72"}) {
    const Case item = parse_case("prelu_backward dtype=f32 " + rest);
    const PlanPointer plan = value_of(make_plan(item.problem(), Cpu{}));
    EXPECT_GT(plan->outline.workspace_size, 0U) << rest;
    const auto planned = [&](const Arguments& call) { return plan->run(call, Cpu{2}); };
    const auto once = [&](const Arguments& call) { return run_once(item.problem(), call, Cpu{2}); };
    for (const size_t bytes : {0, 16}) {
      EXPECT_EQ(Trial(item, *hardware).check(planned, bytes), "") << rest;
      EXPECT_EQ(Trial(item, *hardware).check(once, bytes), "") << rest;
    }
  }
}

}  // namespace
}  // namespace riffle::test
