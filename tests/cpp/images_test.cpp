// OpenCL images. Trial puts NaNs into an input's lanes past C, and expects zeros in an output's.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "fixture.h"

namespace riffle::test {
namespace {

constexpr const char* kBoth = " storage=image out_storage=image";

class OpenClImages : public DeviceTest {
 protected:
  void SetUp() override {
    open(Backend::opencl);
    if (!IsSkipped() && hardware->images() == nullptr) GTEST_SKIP() << "the device has no images";
  }
};

TEST_F(OpenClImages, TransposeInAll24Ways) {
  std::string perm = "0123";
  do {
    expect_right(std::string("transpose dtype=f32 shape=2,3,4,5 perm=") + perm[0] + "," + perm[1] + "," +
                 perm[2] + "," + perm[3] + kBoth);
  } while (std::next_permutation(perm.begin(), perm.end()));
}

TEST_F(OpenClImages, TakeEveryOperatorWithABufferOnEitherSide) {
  for (const char* line :
       {"transpose dtype=f16 shape=2,3,2,7,5,3 perm=4,2,0,5,1,3", "transpose dtype=f32 shape=37,150",
        "transpose dtype=f16 shape=2,10,9,70 perm=0,1,2,3",
        "channel_shuffle dtype=f16 shape=2,18,5,7 groups=3",
        "pixel_shuffle dtype=f32 shape=2,20,3,5 factor=2",
        "pixel_unshuffle dtype=f16 shape=1,4,6,3 factor=2 layout=nhwc order=dcr",
        "prelu dtype=f16 shape=2,6,5,7"}) {
    for (const char* sides : {kBoth, " storage=image", " out_storage=image"})
      expect_right(std::string(line) + sides, {4, false, true});
  }
}

TEST_F(OpenClImages, TakeChainsStridesAndSlopesInImages) {
  expect_right(std::string("pixel_shuffle dtype=f32 shape=1,24,3,5 factor=2") + kBoth + " | prelu",
               {0, false, true});
  expect_right(std::string("reshape dtype=f32 shape=2,3,5,7 to=7,5,3,2") + kBoth);
  expect_right(std::string("prelu dtype=f32 shape=2,6,5,7 mode=element slope_storage=image") + kBoth);
  expect_right("transpose dtype=f32 shape=2,6,5 storage=image out_strides=-20,3,1");
  expect_right("transpose dtype=f16 shape=2,6,5 strides=0,-1,7 out_storage=image");
  expect_right(std::string("transpose dtype=f32 shape=") + kBoth);
}

TEST_F(OpenClImages, TakeFlipsAndSlicesThatCutTheirPixels) {
  for (const char* steps :
       {"flip axis=1", "slice axis=1 stop=3", "slice axis=1 stop=8", "slice axis=1 start=2 step=3",
        "slice axis=3 stop=5 | slice axis=2 step=2", "prelu | slice axis=3 start=-2 step=-1",
        "reshape to=2,2,6,4,7 | slice axis=2 stop=4"}) {
    for (const char* sides : {kBoth, " storage=image", " out_storage=image"})
      expect_right(std::string("reshape dtype=f32 shape=2,12,4,7 to=2,12,4,7") + sides + " | " + steps);
  }
}

TEST_F(OpenClImages, TakeChainsThatPadConcatenateAndConvert) {
  for (const char* line :
       {"transpose dtype=u8 shape=2,9,14,3 perm=0,3,1,2 | dequantize type=f16 axis=1 out_storage=image",
        "pixel_shuffle dtype=f32 shape=1,12,5,7 factor=2 storage=image | cast type=u8 | transpose",
        "cast dtype=f16 shape=2,6,5,7 type=f32 storage=image out_storage=image",
        "pad dtype=f32 shape=1,5,4,3 axis=1 before=1 after=1 value=7 storage=image out_storage=image",
        "pad dtype=f32 shape=1,0,4,3 axis=1 after=2 value=7 out_storage=image",
        "concat dtype=f16 shape=2,5,3,4 axis=1 count=3 storage=image storage3=image out_storage=image",
        "concat dtype=f32 shape=2,5,3,4 axis=3 count=2 storage2=image",
        "pack_channels dtype=f32 shape=2,5,3,4 block=8 storage=image",
        "unpack_channels dtype=f16 shape=2,2,3,4,4 channels=7 out_storage=image",
        "dequantize dtype=i8 shape=2,6,5,7 type=f32 axis=1 | prelu slope_storage=image | cast type=i8"}) {
    expect_right(line, {4, false, true});
    const detail::Case item = parse_case(line);
    EXPECT_EQ(print_case(parse_case(print_case(item.problem())).problem()), print_case(item.problem()));
    EXPECT_TRUE(fails_with(make_plan(item.problem(), Cpu{}).status(), "is an image, which only OpenCL has"));
  }
}

TEST_F(OpenClImages, OfCallsThatAreQueuedTogetherStayApart) {
  const TensorDesc pixels(f32, {1, 4, 1, 1}, {}, Storage::image);
  const Plan plan = value_of(Chain({u8, {1, 4, 1, 1}}).cast(f32).plan(pixels, device));
  const Buffer x = upload(std::vector<uint8_t>{1, 2, 3, 4, 5, 6, 7, 8});
  const Image y[] = {hardware->images()->allocate(f32, {1, 1}), hardware->images()->allocate(f32, {1, 1})};
  for (const size_t i : {0, 1}) ASSERT_TRUE(succeeds(plan.run(x.at(4 * i), y[i].memory(), device)));
  float found[8];
  for (const size_t i : {0, 1}) std::memcpy(found + 4 * i, hardware->images()->download(y[i]).data(), 16);
  EXPECT_EQ(std::vector(found, found + 8), (std::vector<float>{1, 2, 3, 4, 5, 6, 7, 8}));
}

// An engine's pool hands out any image that is large enough.
TEST_F(OpenClImages, MayBeLargerThanTheirTensorsAndKeepTheRest) {
  constexpr size_t kSide = 3, kLanes = 4 * kSide * kSide;
  std::vector<float> before(kLanes);
  std::iota(before.begin(), before.end(), 1.F);
  const auto image_of = [&](const std::vector<float>& lanes) {
    Image image = hardware->images()->allocate(f32, {kSide, kSide});
    Bytes pixels(kLanes * sizeof(float));
    std::memcpy(pixels.data(), lanes.data(), pixels.size());
    hardware->images()->upload(image, pixels);
    return image;
  };
  const Image x = image_of(before);
  const TensorDesc column(f32, {1, 4, 2, 1}, {}, Storage::image);
  const TensorDesc row(f32, {1, 4, 1, 2}, {}, Storage::image);
  const Chain moves = Chain(column).transpose({0, 1, 3, 2});
  for (const Chain& chain : {moves, Chain(moves).cast(f32, {1.F})}) {
    std::vector<float> expected(kLanes, -1);
    const Image y = image_of(expected);
    ASSERT_TRUE(succeeds(value_of(chain.plan(row, device)).run(x.memory(), y.memory(), device)));
    for (const size_t pixel : {0, 1}) std::copy_n(&before[4 * kSide * pixel], 4, &expected[4 * pixel]);
    std::vector<float> found(kLanes);
    std::memcpy(found.data(), hardware->images()->download(y).data(), kLanes * sizeof(float));
    EXPECT_EQ(found, expected);
  }
}

TEST_F(OpenClImages, OfAConcatAreCheckedByName) {
  const TensorDesc half(f32, {1, 4, 2, 3}, {}, Storage::image);
  const Image right = hardware->images()->allocate(f32, {3, 2});
  const Image narrow = hardware->images()->allocate(f32, {2, 2});
  const Buffer y = upload(std::vector<float>(48, 5));
  const Plan plan = value_of(Chain::concat({half, half}, 1).plan(device));
  EXPECT_TRUE(fails_with(plan.run_with({right.memory(), narrow.memory()}, y.at(), device),
                         "input 2 is an image of 2 x 2 pixels; expected at least 3 x 2"));
  EXPECT_TRUE(fails_with(plan.run_with({right.memory(), y.at()}, y.at(), device),
                         "input 2 is an OpenCL buffer; expected an OpenCL image"));
  EXPECT_EQ(download<float>(y), std::vector<float>(48, 5));
}

TEST_F(OpenClImages, TakeBuffersPast2To32Elements) {
  constexpr size_t kFar = (size_t{1} << 33) + 2;
  if (hardware->largest_buffer() < kFar + 64) GTEST_SKIP() << "too little memory";
  const Buffer far = hardware->allocate(kFar + 64);
  const std::vector<uint16_t> x_and_slope = {0xC000, 0x4400, 0xC400, 0x3C00, 0x3800};
  hardware->upload(far.at(kFar), x_and_slope.data(), 10);
  const Image image = hardware->images()->allocate(f16, {4, 1});
  const Tensor pixels(image.memory(), f16, {4});
  ASSERT_TRUE(
      succeeds(prelu({far.at(kFar + 6), f16, {4}, {-1}}, {far.at(kFar + 8), f16, {1}}, pixels, {}, device)));
  ASSERT_TRUE(succeeds(transpose(pixels, {far.at(kFar + 16), f16, {4}}, {}, device)));
  std::vector<uint16_t> found(4);
  hardware->download(found.data(), far.at(kFar + 16), 8);
  EXPECT_EQ(found, (std::vector<uint16_t>{0x3C00, 0xC000, 0x4400, 0xBC00}));
}

TEST_F(OpenClImages, OfTheWrongSizeOrFormatAreRefused) {
  const Dims shape{1, 5, 2, 3};
  const Image right = hardware->images()->allocate(f32, {6, 2});
  const Image narrow = hardware->images()->allocate(f32, {5, 2});
  const Image halves = hardware->images()->allocate(f16, {6, 2});
  const auto copy = [&](Memory to, DType dtype, const Device& where) {
    return transpose({right.memory(), dtype, shape}, {to, dtype, shape}, {0, 1, 2, 3}, where);
  };
  EXPECT_TRUE(fails_with(copy(narrow.memory(), f32, device),
                         "the output is an image of 5 x 2 pixels; expected at least 6 x 2"));
  EXPECT_TRUE(fails_with(copy(halves.memory(), f32, device), "expected CL_RGBA and CL_FLOAT"));
  EXPECT_TRUE(fails_with(copy(narrow.memory(), i32, device), "images hold f16 or f32"));
  EXPECT_TRUE(fails_with(copy(right.memory(), f32, device), "the output overlaps the input"));
  EXPECT_TRUE(
      fails_with(copy(ClBuffer{narrow.handle.get()}, f32, device), "the output is not an OpenCL buffer"));
  EXPECT_TRUE(fails_with(copy(narrow.memory(), f32, Cpu{}), "only OpenCL has"));
}

}  // namespace
}  // namespace riffle::test
