// bf16 to fp8 by tables: they serve any usual scale, and the results are the kernel's anyhow.
#include <cmath>
#include <numeric>
#include <random>

#include "cpu/converter_rows.h"
#include "fixture.h"
#include "machines.h"
#include "planning/simplify.h"

namespace riffle::test {
namespace {

using namespace detail;

class Fp8Tables : public testing::Test {
 protected:
  void SetUp() override {
    if (!machine.permutes_bytes || machine.highest != Target::avx512) GTEST_SKIP() << "it needs AVX-512 VBMI";
  }

  // Checks the result of every value, and gives whether tables served. `numbers` are the step's arrays.
  bool runs_by_tables(const std::string& step, const std::vector<float>& numbers) const {
    std::vector<uint16_t> in(65536 + 37);
    std::iota(in.begin(), in.end(), 0);
    const Case item = parse_case(step + " dtype=bf16 shape=" + std::to_string(in.size()));
    Description description;
    require(describe(item.problem(), description));
    simplify(description);
    std::vector<ConstMemory> extras;
    extras.reserve(numbers.size());
    for (const float& number : numbers) extras.emplace_back(&number);
    std::vector<uint8_t> out(in.size());
    Arguments arguments{{in.data(), out.data()}};
    arguments.extras = extras.data();
    const auto run = [&](const Choice& choice, cpu::Converter& converter) {
      require(
          cpu::plan_converter(description.parts[0], choice, machine, false, cpu::kBufferBytes, converter));
      std::fill(out.begin(), out.end(), 0xa5);
      require(cpu::run_converter(converter, nullptr, arguments, Cpu{1}));
      return out;
    };
    cpu::Converter usual;
    cpu::Converter by_kernel;
    const std::vector<uint8_t> found = run({}, usual);
    EXPECT_TRUE(found == run({usual.kernel}, by_kernel)) << step << " " << testing::PrintToString(numbers);
    EXPECT_LT(by_kernel.pieces, by_kernel.least_pieces_to_try);

    cpu::RowCaller kernel(usual, arguments);
    return usual.pieces >= usual.least_pieces_to_try && cpu::RowsToFp8(usual, kernel).is_exact();
  }

  const Machine& machine = cpu::this_machine();
};

TEST_F(Fp8Tables, ServeEveryUsualScale) {
  std::mt19937 random(8);  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded to be repeatable
  for (const char* options : {"f8e4m3", "f8e4m3 saturate=0", "f8e5m2", "f8e5m2 saturate=0"}) {
    const std::string step = std::string("cast type=") + options;
    EXPECT_TRUE(runs_by_tables(step, {})) << step;
    for (int round = 0; round < 100; ++round) {
      // A short significand gives ties.
      const int bits = round % 2 == 0 ? 23 : 3;
      const auto significand = static_cast<float>((1U << bits) + random() % (1U << bits));
      const float scale = std::ldexp(significand, static_cast<int>(random() % 160) - 80 - bits);
      EXPECT_TRUE(runs_by_tables(step + " terms=scale arrays=scale", {scale})) << step << " " << scale;
    }
  }
}

TEST_F(Fp8Tables, LeaveToTheKernelWhatTheyCannotHold) {
  const std::string step = "dequantize type=f8e4m3 arrays=scale,zero_point";
  EXPECT_TRUE(runs_by_tables(step, {0.3F, 0}));
  for (const float offset : {-0.F, 1.F, NAN}) EXPECT_FALSE(runs_by_tables(step, {0.3F, offset})) << offset;
  for (const float scale : {-0.3F, 0.F, 1e-44F, 1e-32F, 1e36F, INFINITY, NAN})
    EXPECT_FALSE(runs_by_tables(step, {scale, 0})) << scale;
  EXPECT_FALSE(runs_by_tables("cast type=f8e4m3 terms=scale,shift arrays=scale,shift", {0.3F, 1}));
  int served = 0;
  for (int exponent = -149; exponent <= 127; ++exponent)
    served += runs_by_tables(step, {std::ldexp(1.3F, exponent), 0}) ? 1 : 0;
  EXPECT_GT(served, 200);
}

TEST_F(Fp8Tables, GoWithAnyMovementUnlessTheScaleVariesOrTheTensorIsSmall) {
  const Opened cpu = open_device(Backend::cpu);
  for (const auto& [rest, looks_up] : std::vector<std::pair<std::string, bool>>{
           {"shape=301,517", true},
           {"shape=301,517 strides=600,1 out_strides=530,1", true},
           {"shape=301,517 | transpose perm=1,0", true},
           {"shape=301,517 | flip axis=0", true},
           {"shape=4099,4096 | flip axis=0", true},
           {"shape=301,517 axis=0", false},
           {"shape=30,517", false},
       }) {
    const Case item = parse_case("cast dtype=bf16 type=f8e4m3 terms=scale " + rest);
    const PlanPointer plan = value_of(make_plan(item.problem(), Cpu{}));
    EXPECT_EQ(plan->outline.blocking.find("looked up") != std::string::npos, looks_up) << plan->description;
    EXPECT_EQ(Trial(item, *cpu.device).check(*plan, Cpu{1}), "") << plan->description;
  }
}

}  // namespace
}  // namespace riffle::test
