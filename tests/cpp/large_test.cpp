// Tensors around 2^31 and 2^32 elements. These tests take about 9 GB.
#include <unistd.h>

#include <algorithm>

#include "fixture.h"
#include "random_cases.h"

namespace riffle::test {
namespace {

class Large : public BackendTest {
 protected:
  bool fits(size_t bytes) const {
    const size_t memory = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
    return bytes <= hardware->largest_buffer() && 3 * bytes <= memory;
  }

  // Each byte is its position modulo a prime.
  static constexpr size_t kPrime = 251;
  Buffer patterned(size_t bytes) const {
    Buffer buffer = hardware->allocate(bytes);
    Bytes periods(kPrime << 16);
    for (size_t i = 0; i < periods.size(); ++i) periods[i] = static_cast<uint8_t>(i % kPrime);
    for (size_t done = 0; done < bytes; done += periods.size()) {
      hardware->upload(buffer.at(done), periods.data(), std::min(periods.size(), bytes - done));
    }
    return buffer;
  }

  // Transposes [batch, rows, columns], and checks windows at both ends, around each power of two and at
  // random.
  void expect_transposed(DType dtype, int64_t batch, int64_t rows, int64_t columns) const {
    const auto width = static_cast<int64_t>(size_of(dtype));
    const int64_t count = batch * rows * columns;
    if (!fits(count * width)) GTEST_SKIP() << "too little memory";
    const Buffer x = patterned(count * width);
    const Buffer y = patterned(x.size);
    ASSERT_TRUE(succeeds(transpose({x.at(), dtype, {batch, rows, columns}},
                                   {y.at(), dtype, {batch, columns, rows}}, {0, 2, 1}, device)));
    constexpr int64_t kWindow = 8192;
    std::vector<int64_t> starts = {
        0, count, count / 2, count / 4, int64_t{1} << 30, int64_t{1} << 31, int64_t{1} << 32};
    RandomCases random(5);
    while (starts.size() < 200) starts.push_back(random.between(0, count));
    Bytes window(kWindow * width);
    for (int64_t start : starts) {
      start = std::clamp<int64_t>(start - kWindow / 2, 0, count - kWindow);
      hardware->download(window.data(), y.at(start * width), window.size());
      for (int64_t i = start; i < start + kWindow; ++i) {
        const int64_t source = (i / (rows * columns) * rows + i % rows) * columns + i / rows % columns;
        ASSERT_EQ(window[(i - start) * width], source * width % kPrime) << "element " << i;
      }
    }
  }
};
INSTANTIATE_TEST_SUITE_P(, Large, testing::Values(Backend::cpu, Backend::cuda, Backend::opencl),
                         backend_name);

TEST_P(Large, SixElementsShortOf2To31) { expect_transposed(u16, 46684427, 23, 2); }
TEST_P(Large, JustPast2To31) { expect_transposed(u8, 1, 3, 715827883); }
TEST_P(Large, JustPast2To32) { expect_transposed(u8, 1, 65537, 65539); }

TEST_P(Large, StridesPast2To31InEveryOperator) {
  constexpr int64_t kStride = (int64_t{1} << 31) + 24;
  constexpr int64_t kRow = 100;
  if (!fits(2 * (kStride + 4 * kRow))) GTEST_SKIP() << "too little memory";
  const Buffer far = hardware->allocate(2 * (kStride + 4 * kRow));
  const std::vector<uint16_t> minus_two(kRow, 0xC000);
  const std::vector<uint16_t> four(kRow, 0x4400);
  hardware->upload(far.at(), minus_two.data(), 2 * kRow);
  hardware->upload(far.at(2 * kStride), four.data(), 2 * kRow);
  const Tensor x(far.at(), f16, {2, kRow}, {kStride, 1});
  const Buffer half = upload(std::vector<uint16_t>{0x3800});
  const Buffer y = upload(std::vector<uint16_t>(2 * kRow));
  ASSERT_TRUE(succeeds(prelu(x, {half.at(), f16, {1}}, x, {}, device)));
  ASSERT_TRUE(succeeds(transpose(x, {y.at(), f16, {kRow, 2}}, {}, device)));
  const auto found = download<uint16_t>(y);
  for (size_t i = 0; i < found.size(); ++i) ASSERT_EQ(found[i], i % 2 == 0 ? 0xBC00 : 0x4400) << i;

  const Buffer workspace = hardware->allocate(4096);
  const Tensor dslope(y.at(), f16, {1});
  ASSERT_TRUE(succeeds(
      prelu_backward(x, {half.at(), f16, {1}}, x, nullptr, &dslope, {}, {workspace.at(), 4096}, device)));
  EXPECT_EQ(load_number(f16, download<uint16_t>(y).data()), kRow);
}

}  // namespace
}  // namespace riffle::test
