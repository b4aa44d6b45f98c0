// Quantised PReLU by single products: where they are exact they serve, and the results are the same anyhow.
#include <cmath>
#include <random>

#include "cpu/converter_rows.h"
#include "fixture.h"
#include "machines.h"
#include "planning/simplify.h"

namespace riffle::test {
namespace {

using namespace detail;

struct Layer {
  bool is_signed = true, is_result_signed = true;
  float scale = 0.047F, zero = -5, result_scale = 0.031F, result_zero = 12;
  std::vector<float> slopes;

  uint8_t expected(uint8_t stored, size_t channel) const {
    const float x = (static_cast<float>(is_signed ? static_cast<int8_t>(stored) : stored) - zero) * scale;
    const float whole = std::nearbyint((x > 0 ? x : slopes[channel] * x) / result_scale) + result_zero;
    const float least = is_result_signed ? -128 : 0;
    return std::isnan(whole) ? 0 : static_cast<uint8_t>(std::lrint(std::clamp(whole, least, least + 255)));
  }
};

class Int8Prelu : public testing::Test {
 protected:
  void SetUp() override {
    if (!machine.permutes_bytes || machine.highest != Target::avx512) GTEST_SKIP() << "it needs AVX-512 VBMI";
  }

  // Checks the result of each byte in each channel, and gives whether products served.
  bool runs_by_products(const Layer& layer) const {
    const size_t channels = layer.slopes.size();
    constexpr size_t kPixels = 5003;
    const Case item = parse_case(std::string("dequantize type=f32 arrays=scale,zero_point dtype=") +
                                 (layer.is_signed ? "i8" : "u8") + " shape=1," + std::to_string(kPixels) +
                                 "," + std::to_string(channels) +
                                 " | prelu layout=nhwc | quantize arrays=scale,zero_point type=" +
                                 (layer.is_result_signed ? "i8" : "u8"));
    Description description;
    require(describe(item.problem(), description));
    simplify(description);
    cpu::Converter converter;
    require(cpu::plan_converter(description.parts[0], {}, machine, false, cpu::kBufferBytes, converter));

    std::vector<uint8_t> in(kPixels * channels);
    std::vector<uint8_t> expected(in.size());
    for (size_t i = 0; i < in.size(); ++i) {
      in[i] = static_cast<uint8_t>(i / channels + 7 * (i % channels));
      expected[i] = layer.expected(in[i], i % channels);
    }
    std::vector<uint8_t> out(in.size());
    const ConstMemory extras[] = {&layer.scale, &layer.zero, layer.slopes.data(), &layer.result_scale,
                                  &layer.result_zero};
    Arguments arguments{{in.data(), out.data()}};
    arguments.extras = extras;
    require(cpu::run_converter(converter, nullptr, arguments, Cpu{1}));
    EXPECT_TRUE(out == expected) << channels << " channels, the scale " << layer.scale;

    cpu::RowCaller kernel(converter, arguments);
    return converter.pieces >= converter.least_pieces_to_try &&
           cpu::RowProducts(converter, kernel).is_exact();
  }

  const Machine& machine = cpu::this_machine();
};

TEST_F(Int8Prelu, TakesSingleProductsForNearlyAllTrainedParameters) {
  std::mt19937 random(5);  // NOLINT(cert-msc32-c,cert-msc51-cpp): seeded to be repeatable
  const auto between = [&](float low, float high) {
    return std::uniform_real_distribution(low, high)(random);
  };
  int served = 0;
  for (const int channels : {10, 64, 100, 128, 255, 384}) {
    for (const int signs : {0, 1, 2, 3}) {
      Layer layer{(signs & 1) != 0, (signs & 2) != 0};
      layer.scale = between(0.01F, 0.1F);
      layer.result_scale = between(0.01F, 0.1F);
      layer.zero = std::floor(between(0, 256)) - (layer.is_signed ? 128.F : 0.F);
      layer.result_zero = std::floor(between(0, 256)) - (layer.is_result_signed ? 128.F : 0.F);
      for (int i = 0; i < channels; ++i) layer.slopes.push_back(between(-1, 1));
      served += runs_by_products(layer) ? 1 : 0;
    }
  }
  EXPECT_GE(served, 20);
}

TEST_F(Int8Prelu, LeavesToTheKernelWhatOneProductGetsWrong) {
  Layer usual;
  for (int i = 0; i < 96; ++i) usual.slopes.push_back(std::sin(static_cast<float>(i)));
  ASSERT_TRUE(runs_by_products(usual));
  const auto serves_with = [&](float Layer::*parameter, float value) {
    Layer layer = usual;
    layer.*parameter = value;
    return runs_by_products(layer);
  };
  EXPECT_FALSE(serves_with(&Layer::scale, -0.047F));
  EXPECT_FALSE(serves_with(&Layer::zero, 0.5F));
  EXPECT_FALSE(serves_with(&Layer::zero, 128));
  EXPECT_FALSE(serves_with(&Layer::result_zero, NAN));
  EXPECT_TRUE(serves_with(&Layer::zero, -128));
  EXPECT_TRUE(serves_with(&Layer::zero, 127));
  // With equal scales, the first of these slopes gives ties.
  for (const float slope : {0.1F, 1e4F, INFINITY, NAN}) {
    Layer layer = usual;
    layer.result_scale = layer.scale;
    ASSERT_TRUE(runs_by_products(layer));
    layer.slopes.back() = slope;
    EXPECT_FALSE(runs_by_products(layer)) << slope;
  }
}

TEST_F(Int8Prelu, TakesSingleProductsOnlyWhereEveryRowHasTheSameSlopesAndTheyAreUsedOften) {
  const Opened cpu = open_device(Backend::cpu);
  for (const auto& [shape, steps, has_products] : std::vector<std::tuple<const char*, const char*, bool>>{
           {"1,40,41,96", "prelu layout=nhwc", true},
           {"1,96,40,41", "transpose perm=0,2,3,1 | prelu layout=nhwc", true},
           {"3,40,41,96", "flip axis=1 | prelu layout=nhwc", true},
           {"1,40,41,96", "prelu layout=nhwc | flip axis=3", true},
           {"1,7,7,96", "prelu layout=nhwc", false},
           {"1,40,41,500", "prelu layout=nhwc", false},
       }) {
    const Case item = parse_case(std::string("dequantize dtype=i8 type=f32 shape=") + shape + " | " + steps +
                                 " | quantize type=u8");
    const PlanPointer plan = value_of(make_plan(item.problem(), Cpu{}));
    EXPECT_EQ(plan->outline.blocking.find("single products") != std::string::npos, has_products)
        << plan->description;
    EXPECT_EQ(Trial(item, *cpu.device).check(*plan, Cpu{1}), "") << plan->description;
  }
}

}  // namespace
}  // namespace riffle::test
