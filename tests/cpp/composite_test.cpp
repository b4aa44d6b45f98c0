// Chains that pad, concatenate or convert.
#include <cfloat>
#include <cmath>
#include <cstring>
#include <numeric>

#include "cpu/machine.h"
#include "fixture.h"
#include "random_cases.h"

namespace riffle::test {
namespace {

using namespace detail;

constexpr DType kConvertible[] = {u8, i8, u16, i16, f8e4m3, f8e5m2, f16, bf16, f32};

RIFFLE_ON_EVERY_BACKEND(Composite);

TEST_P(Composite, RandomChainsEqualTheirStepsOneByOne) {
  RandomCases random(14);
  const int wanted = GetParam() == Backend::cpu ? 4000 : 150;
  int single_passes = 0;
  for (int round = 0; round < wanted; ++round) {
    const std::string line = random.composite();
    const Case item = parse_case(line);
    const auto planned = make_plan(item.problem(), device);
    if (planned.status().code() == Code::unsupported) continue;
    ASSERT_TRUE(succeeds(planned.status())) << line;
    ++single_passes;
    const TrialOptions options{static_cast<size_t>(random.one_in(3) ? random.between(1, 63) : 0), false,
                               random.one_in(2)};
    ASSERT_EQ(Trial(item, *hardware, options).check(**planned, device), "") << line << "\n"
                                                                            << (*planned)->description;
    EXPECT_EQ(tuning_key(parse_case(print_case(item.problem())).problem()), tuning_key(item.problem()))
        << line;
  }
  EXPECT_GT(single_passes, wanted * 3 / 4);
}

// Every value of a narrow type. Of f32, every upper half with the lower halves at and around each rounding's
// tie.
Bytes telling_values(DType dtype) {
  const size_t size = element_size(dtype);
  std::vector<uint32_t> values(size == 1 ? 1 << 8 : 1 << 16);
  std::iota(values.begin(), values.end(), 0);
  Bytes bytes;
  for (const uint32_t value : values) {
    for (const uint32_t low : {0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff}) {
      const uint32_t bits = size == 4 ? value << 16 | low : value;
      bytes.resize(bytes.size() + size);
      std::memcpy(&bytes[bytes.size() - size], &bits, size);
      if (size < 4) break;
    }
  }
  return bytes;
}

TEST_P(Composite, EveryValueGoesThroughEveryConversion) {
  for (const DType from : kConvertible) {
    const Bytes values = telling_values(from);
    const Buffer input = upload(values);
    const size_t count = values.size() / element_size(from);
    for (const DType to : kConvertible) {
      const Buffer output = hardware->allocate(count * element_size(to));
      for (const char* step :
           {"cast", "cast rounding=half_up saturate=0", "cast rounding=truncate", "cast terms=scale,shift",
            "cast terms=clamp", "normalize", "quantize", "dequantize"}) {
        const std::string line = step + (" dtype=" + std::string(name_of(from))) + " type=" + name_of(to) +
                                 " shape=" + std::to_string(count);
        const Case item = parse_case(line);
        ASSERT_TRUE(
            succeeds(value_of(make_plan(item.problem(), device))->run({{input.at(), output.at()}}, device)));
        const Bytes found = download<uint8_t>(output);
        Bytes expected(found.size());
        reference(item.problem(), {values.data()}, expected.data());
        for (size_t at = 0, size = element_size(to); at < found.size(); at += size) {
          if (!same_number(to, &found[at], &expected[at])) {
            FAIL() << line << ": " << load_number(from, &values[at / size * element_size(from)]) << " gives "
                   << load_number(to, &found[at]) << "; expected " << load_number(to, &expected[at]);
          }
        }
      }
    }
  }
}

// A known divisor becomes a reciprocal and a correction. These dividends are at and beside the ties.
TEST_P(Composite, DivisionsAreExactForAnyScale) {
  RandomCases random(41);
  constexpr int64_t kPixels = 256;
  Bytes pixels(3 * kPixels);
  std::iota(pixels.begin(), pixels.end(), 0);
  const Buffer picture = upload(pixels);
  const Buffer output = hardware->allocate(3 * kPixels * sizeof(float));
  const auto draw = [&] {  // some lie past the range in which the shortcut is taken
    const auto significand =
        static_cast<float>(random.one_in(9) ? (1 << 24) - 1 : random.between(1 << 23, (1 << 24) - 1));
    return std::ldexp(significand, static_cast<int>(random.between(-60, 12)));
  };
  for (int round = 0; round < (GetParam() == Backend::cpu ? 2000 : 100); ++round) {
    const float scale = draw();
    const float mean = random.one_in(4) ? 0 : draw();
    const Plan normalize =
        value_of(Chain({u8, {kPixels, 3}}).transpose({}).normalize(f32, mean, scale).plan(device));
    ASSERT_TRUE(succeeds(normalize.run(picture.at(), output.at(), device)));
    const std::vector<float> normalized = download<float>(output);
    for (int64_t i = 0; i < 3 * kPixels; ++i)
      ASSERT_EQ(normalized[i], (static_cast<float>(pixels[i % kPixels * 3 + i / kPixels]) - mean) / scale)
          << scale;

    std::vector<float> x;
    for (int whole = -128; whole < 128; ++whole) {
      const float tie = (static_cast<float>(whole) + 0.5F) * scale;
      x.insert(x.end(), {std::nextafter(tie, -INFINITY), tie, std::nextafter(tie, INFINITY)});
    }
    const Buffer input = upload(x);
    const Plan quantize = value_of(Chain({f32, {16, 48}}).transpose({}).quantize(i8, scale, 3).plan(device));
    ASSERT_TRUE(succeeds(quantize.run(input.at(), output.at(), device)));
    const std::vector<int8_t> quantized = download<int8_t>(output);
    for (size_t i = 0; i < x.size(); ++i)
      ASSERT_EQ(quantized[i], std::min(std::nearbyint(x[i % 16 * 48 + i / 16] / scale) + 3, 127.F)) << scale;
  }
}

TEST_P(Composite, QuantisationSaturatesForAnyScaleAndZeroPoint) {
  RandomCases random(43);
  for (const auto& [type, low, high] :
       {std::tuple{u8, 0, 255}, {i8, -128, 127}, {u16, 0, 65535}, {i16, -32768, 32767}}) {
    for (int round = 0; round < (GetParam() == Backend::cpu ? 200 : 5); ++round) {
      const float scale = std::ldexp(static_cast<float>(random.between(1 << 23, (1 << 24) - 1)),
                                     static_cast<int>(random.between(-55, 8)));
      const auto zero = static_cast<float>(random.between(low, high));
      std::vector<float> x{NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, -0.F};
      for (const int end : {low, high}) {
        for (int eighths = -16; eighths <= 16; ++eighths)
          x.push_back((static_cast<float>(end) - zero + static_cast<float>(eighths) / 8) * scale);
      }
      const Buffer input = upload(x);
      const Buffer output = hardware->allocate(x.size() * element_size(type));
      const Plan plan =
          value_of(Chain({f32, {static_cast<int64_t>(x.size())}}).quantize(type, scale, zero).plan(device));
      ASSERT_TRUE(succeeds(plan.run(input.at(), output.at(), device)));
      const Bytes found = download<uint8_t>(output);
      for (size_t i = 0; i < x.size(); ++i) {
        const double expected =
            std::isnan(x[i]) ? 0 : std::clamp<double>(std::nearbyint(x[i] / scale) + zero, low, high);
        ASSERT_EQ(load_number(type, &found[i * element_size(type)]), expected)
            << x[i] << " / " << scale << " + " << zero;
      }
    }
  }
}

TEST_P(Composite, PartsThatAlternateAreWovenAtOnce) {
  if (GetParam() == Backend::cpu && cpu::this_machine().highest == Target::baseline)
    GTEST_SKIP() << "SSE2 has no such weaves";
  for (const auto& [line, kind] :
       {std::pair("pack_channels dtype=f32 shape=2,3,16,16 block=4", "-padded"),
        {"pad dtype=u8 shape=2,3,16,16 axis=1 after=1 value=255 | transpose perm=0,2,3,1", "-padded"},
        {"concat dtype=f16 shape=2,8,8,58 axis=3 count=2 | channel_shuffle groups=2 layout=nhwc",
         "-joined"}}) {
    const std::string kernel = value_of(make_plan(parse_case(line).problem(), device))->outline.kernel_name;
    EXPECT_NE(kernel.find(kind), std::string::npos) << line << ": " << kernel;
    for (const size_t misalign : {0, 4}) expect_right(line, {misalign});
  }
}

TEST_P(Composite, TwoInputsWhoseRowsGoAlikeTakeOneLaunch) {
  if (GetParam() == Backend::cpu) GTEST_SKIP() << "a CPU has no launches";
  for (const auto& [line, launches] :
       {std::pair("concat dtype=f32 shape=2,58,28,28 axis=1 count=2 | channel_shuffle groups=2", "1 launch "),
        {"concat dtype=f16 shape=3,5,7,16 axis=3 count=2", "1 launch "},
        {"concat dtype=u8 shape=4,96 axis=0 count=5", "3 launches"},
        {"concat dtype=f32 shape=2,58,7,7 axis=1 count=2", "2 launches"}}) {  // no whole vectors
    const std::string blocking = value_of(make_plan(parse_case(line).problem(), device))->outline.blocking;
    EXPECT_EQ(blocking.rfind(launches, 0), 0U) << line << ": " << blocking;
    for (const size_t misalign : {0, 4}) expect_right(line, {misalign});
  }
}

TEST_P(Composite, WaysAndTheLoopOutsideThemAreNotTakenForMoreWays) {
  expect_right("pad dtype=f32 shape=50,1,2 strides=3,2,1 axis=1 after=1 value=7 | transpose perm=0,2,1");
  expect_right("pack_channels dtype=f32 shape=50,3,2 block=4");
}

TEST_P(Composite, ReadsNoAlphaPastTheEndOfItsTensor) {
  if (GetParam() == Backend::cpu) GTEST_SKIP() << "a CPU's kernels never read the alpha after the last pixel";
  const auto kernel_of = [&](const std::string& pixels) {
    const Case item = parse_case(pixels + " | transpose perm=1,0 | cast type=f16");
    return value_of(make_plan(item.problem(), device))->outline.kernel_name;
  };
  EXPECT_NE(kernel_of("slice dtype=u8 shape=1024,4 axis=1 stop=3").find("-gap1"), std::string::npos);
  EXPECT_EQ(kernel_of("slice dtype=u8 shape=1024,3 strides=4,1 axis=1").find("-gap1"), std::string::npos);
}

TEST_P(Composite, LargeChainsAreOnePass) {
  for (const char* line : {
           "pad dtype=u8 shape=1,180,320,3 axis=1 before=70 after=70 value=114 | flip axis=3 | transpose "
           "perm=0,3,1,2 | normalize type=f32 axis=1",
           "normalize dtype=u8 shape=1,448,448,3 type=bf16 axis=3 | reshape to=1,16,2,14,16,2,14,3 | "
           "transpose perm=0,1,4,2,5,7,3,6",
           "pixel_shuffle dtype=f32 shape=1,48,90,161 factor=4 | cast type=u8 terms=scale | transpose "
           "perm=0,2,3,1 | flip axis=3",
           "cast dtype=bf16 shape=1000,1030 type=f8e4m3 terms=scale arrays=scale | transpose perm=1,0",
           "dequantize dtype=i8 shape=2,28,28,1500 type=f32 axis=3 | prelu layout=nhwc | quantize type=i8 "
           "axis=3",
           // These overflow the caches, with rows that start on cache lines and anywhere.
           "transpose dtype=u8 shape=1,2048,2048,3 perm=0,3,1,2 | normalize type=f32 axis=1",
           "transpose dtype=u8 shape=1,2047,2049,3 perm=0,3,1,2 | normalize type=f32 axis=1",
           "cast dtype=f32 shape=2560,4096 type=f16 | transpose perm=1,0",
           "pack_channels dtype=f32 shape=4,58,28,28 block=8",
           "pack_channels dtype=f32 shape=2,3,224,224 block=4",
           "unpack_channels dtype=f16 shape=4,6,40,40,16 channels=85",
           "concat dtype=f32 shape=8,28,28,58 axis=3 count=2 | channel_shuffle groups=2 layout=nhwc",
           "pixel_shuffle dtype=f16 shape=1,12,100,100 factor=2 | pad axis=2 before=1 after=2 | pad axis=3 "
           "before=3 after=1 value=5",
       })
    expect_right(line);
}

TEST_P(Composite, TakesItsInputsAndArraysInTheOrderOfTheSteps) {
  const Buffer a = upload(std::vector<int8_t>{-4, 8});
  const Buffer b = upload(std::vector<int8_t>{-10, 20});
  const Buffer scale = upload(std::vector<float>{1, 2, 3});
  const Buffer slope = upload(std::vector<float>{0.5F});
  const Buffer y = upload(std::vector<int16_t>(6));
  const Plan plan = value_of(Chain::concat({{i8, {2, 1}}, {i8, {2, 1}}}, 1)
                                 .pad(1, 1, 0, -2)
                                 .dequantize(f32, Values::array(3))
                                 .prelu({f32, {1}})
                                 .quantize(i16, 0.5F, {100, 200, 300})
                                 .plan(device));
  ASSERT_TRUE(succeeds(plan.run_with({a.at(), b.at(), scale.at(), slope.at()}, y.at(), device)));
  const std::vector<int16_t> expected{98, 192, 270, 98, 232, 420};
  EXPECT_EQ(download<int16_t>(y), expected);

  EXPECT_TRUE(fails_with(plan.run(a.at(), y.at(), device), "1 tensors are given to read; expected 4"));
  EXPECT_TRUE(
      fails_with(plan.run_with({a.at(), b.at(), nullptr, slope.at()}, y.at(), device), "scale is null"));
  EXPECT_TRUE(fails_with(plan.run_with({a.at(), y.at(), scale.at(), slope.at()}, y.at(), device),
                         "the output overlaps input 2"));
  EXPECT_TRUE(fails_with(plan.run_with({a.at(), b.at(), scale.at(1), slope.at()}, y.at(), device),
                         "scale is misaligned"));
  EXPECT_EQ(download<int16_t>(y), expected);
}

TEST_P(Composite, PadsAnEmptyTensor) {
  const Buffer y = upload(std::vector<double>(4));
  const Plan plan = value_of(Chain({f64, {2, 0}}).pad(1, 1, 1, 0.1).plan(device));
  ASSERT_TRUE(succeeds(plan.run(nullptr, y.at(), device)));
  EXPECT_EQ(download<double>(y), std::vector<double>(4, 0.1));
}

TEST(CompositeErrors, NameTheArgumentAndTheCause) {
  const auto image = [] { return Chain({u8, {1, 3, 4, 4}}); };
  const auto refuses = [](const Chain& chain, const char* words, Code code = Code::invalid_argument) {
    EXPECT_TRUE(fails_with(chain.plan().status(), words, code));
  };
  refuses(image().cast(f64), "cast: dtype is f64; expected u8");
  refuses(Chain({f8, {4}}).cast(f32), "the input has type f8; expected u8");
  refuses(image().normalize(f32, {1, 2}, 1), "mean has 2 values; expected 1, or the 3 of axis 1");
  refuses(image().normalize(f32, {1, 2, 3}, 1, 4), "axis is 4, which is out of range");
  refuses(image().normalize(f32, 0, {}), "std is absent");
  refuses(image().quantize(i8, {1, 2, 3, 4, 5}), "scale has 5 numbers; more than 4 have to be an array");
  refuses(image().quantize(f8e4m3, 1, 3), "zero_point is given, and f8e4m3 has none");
  refuses(image().cast(f32, {{}, {}, 1, 2, 1}), "clamp is from 2 to 1");
  refuses(image().cast(f32, {{}, {}, 1, 0, 1, Rounding{3}}), "rounding 3 is unknown");
  refuses(image().pad(2, 1, -1), "pad: after is -1");
  refuses(image().pad(2, 1, INT64_MAX), "the size of the result overflows");
  for (const double value : {256., -1., 0.5, std::nan("")})
    refuses(image().pad(2, 1, 1, value), "which the type u8 cannot hold");
  refuses(image().cast(f16).pad(2, 1, 1, 65520),
          "step 2 (pad): value is 65520, which the type f16 cannot hold");
  refuses(image().pack_channels(0), "block is 0");
  refuses(image().unpack_channels(8), "channels is 8, which does not pack into 3 blocks of 4");
  refuses(Chain::concat({}, 0), "there are no inputs");
  refuses(Chain::concat(std::vector<TensorDesc>(9, {u8, {2}}).data(), 9, 0),
          "there are 9 inputs; the most is 8");
  refuses(Chain::concat({{u8, {2, 3}}, {i8, {2, 3}}}, 0), "input 2 has type i8; expected u8");
  refuses(Chain::concat({{u8, {2, 3}}, {u8, {5, 4}}}, 0), "input 2 has shape [5, 4]; expected [5, 3]");
  refuses(image().cast(f16).cast(f32), "step 2 (cast): one pass holds", Code::unsupported);
  refuses(image().normalize(f32, {1, 2, 3}, 1).quantize(i8, {1, 2, 3, 4}, {}, 2), "lie along one axis",
          Code::unsupported);
}

}  // namespace
}  // namespace riffle::test
