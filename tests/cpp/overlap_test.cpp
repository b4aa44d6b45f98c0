// Views of one buffer.
#include "operators/overlap.h"

#include <numeric>
#include <set>

#include "fixture.h"
#include "random_cases.h"

namespace riffle::test {
namespace {

using namespace detail;

// From the lowest.
std::set<int64_t> bytes_of(const TensorDesc& tensor) {
  const Dims strides = strides_of(tensor);
  const auto size = static_cast<int64_t>(size_of(tensor.dtype));
  std::set<int64_t> bytes;
  for (int64_t i = 0; i < element_count(tensor.shape) * size; ++i) {
    int64_t offset = i % size;
    int64_t rest = i / size;
    for (size_t axis = 0; axis < strides.size(); rest /= tensor.shape[axis++])
      offset += rest % tensor.shape[axis] * std::abs(strides[axis]) * size;
    bytes.insert(offset);
  }
  return bytes;
}

TEST(Overlap, IsFoundExactlyWhereTwoTensorsShareAByte) {
  RandomCases random(21);
  int found[2] = {};
  for (int round = 0; round < 3000; ++round) {
    Spacing spacings[2];
    detail::Span spans[2];
    std::set<int64_t> bytes[2];
    for (int i = 0; i < 2; ++i) {
      TensorDesc tensor(random.pick({u8, f16, f32}),
                        {random.between(1, 4), random.between(1, 4), random.between(1, 3)});
      if (!random.one_in(6))
        tensor.strides = {random.between(-40, 40), random.between(-12, 12), random.between(-4, 4)};
      require(check_tensor("a tensor", tensor, spans[i]));
      spacings[i].set(tensor);
      bytes[i] = bytes_of(tensor);
    }
    const int64_t distance = random.between(-*bytes[1].rbegin(), *bytes[0].rbegin());
    const bool shares = std::any_of(bytes[1].begin(), bytes[1].end(),
                                    [&](int64_t byte) { return bytes[0].count(byte + distance) != 0; });
    ASSERT_EQ(share_a_byte(spacings[0], spans[0], spacings[1], spans[1], distance), shares) << round;
    ++found[shares ? 1 : 0];
  }
  EXPECT_GT(std::min(found[0], found[1]), 500);
}

RIFFLE_ON_EVERY_BACKEND(Views);

TEST_P(Views, OfOneBufferThatShareNoElementAreCopied) {
  constexpr int64_t kRows = 70;
  constexpr int64_t kRow = 200;
  struct Halves {
    int64_t step, distance;
  };
  // Every second column from the others, and each row's first half from its second.
  for (const Halves halves : {Halves{2, 1}, Halves{1, kRow / 2}}) {
    std::vector<float> values(kRows * kRow);
    std::iota(values.begin(), values.end(), 0.F);
    const Buffer buffer = upload(values);
    const TensorDesc half(f32, {kRows, kRow / 2}, {kRow, halves.step});
    const auto copy_from = [&](int64_t distance) {
      return transpose({buffer.at(distance * sizeof(float)), half}, {buffer.at(), half}, {{0, 1}}, device);
    };
    EXPECT_TRUE(fails_with(copy_from(halves.step == 2 ? 0 : 99), "the output overlaps the input"));
    ASSERT_TRUE(succeeds(copy_from(halves.distance)));
    for (int64_t i = 0; i < kRows * kRow / 2; ++i) {
      const int64_t at = i / (kRow / 2) * kRow + i % (kRow / 2) * halves.step;
      values[at] = values[at + halves.distance];
    }
    EXPECT_EQ(download<float>(buffer), values);
  }
}

}  // namespace
}  // namespace riffle::test
