// The one form that every operator takes: loops, each with an extent and a stride into each tensor.
#pragma once

#include <algorithm>
#include <cstdint>

namespace riffle::detail {

// Backward reads x as `in` and dy as `grad`, and writes dx as `out`. The sums are the slope's gradient. A
// forward nest has no strides in those last two.
enum Operand : uint8_t { kIn, kOut, kSlope, kGrad, kSums };
inline constexpr int kOperands = 5;
// The parameters of a nest that converts: pointwise.h.
inline constexpr int kTerms = 5;

// `bits` is plain movement. Any other number goes through PReLU.
enum class Number : uint8_t { bits, f16, bf16, f32, f64 };
inline constexpr const char* kNumberNames[] = {"bits", "f16", "bf16", "f32", "f64"};
constexpr int width_of(Number number) { return number == Number::f64 ? 8 : number == Number::f32 ? 4 : 2; }
constexpr Number accumulator_of(Number number) { return number == Number::f64 ? Number::f64 : Number::f32; }

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t value, int64_t unit) { return divide_up(value, unit) * unit; }

struct Loop {
  int64_t extent;
  int64_t stride[kOperands];  // in elements

  // Backward: all its steps add to one slope's gradient.
  bool is_summed() const { return stride[kSums] == 0; }
  // What is left of this loop outside its first `inner` steps.
  Loop outside(int64_t inner) const {
    Loop outer{extent / inner, {}};
    for (int operand = 0; operand < kOperands; ++operand) outer.stride[operand] = stride[operand] * inner;
    return outer;
  }
  // Whether `outer` starts, in every tensor, where this one ends.
  bool continues_into(const Loop& outer) const {
    for (int operand = 0; operand < kOperands; ++operand) {
      if (outer.stride[operand] != stride[operand] * extent) return false;
    }
    return true;
  }
};

// Innermost first. A size below 2^63 has at most 62 factors, so the list never overflows.
class Loops {
 public:
  static constexpr int kCapacity = 64;

  Loops() {}  // NOLINT(modernize-use-equals-default): one-shot calls have no time to clear the storage
  Loops(const Loops& other) { *this = other; }
  Loops& operator=(const Loops& other) {  // NOLINT(bugprone-unhandled-self-assignment): it is harmless
    size_ = other.size_;
    for (int i = 0; i < size_; ++i) loops_[i] = other.loops_[i];
    return *this;
  }
  ~Loops() = default;

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Loop* begin() { return loops_; }
  Loop* end() { return loops_ + size_; }
  const Loop* begin() const { return loops_; }
  const Loop* end() const { return loops_ + size_; }
  Loop& operator[](int i) { return loops_[i]; }
  const Loop& operator[](int i) const { return loops_[i]; }
  Loop& back() { return loops_[size_ - 1]; }
  const Loop& back() const { return loops_[size_ - 1]; }

  void push_back(const Loop& loop) { loops_[size_++] = loop; }
  void insert(int i, const Loop& loop) {
    push_back(loop);
    std::rotate(begin() + i, end() - 1, end());
  }
  void erase(int i) { size_ = static_cast<int>(std::copy(begin() + i + 1, end(), begin() + i) - begin()); }
  void truncate(int size) { size_ = size; }

  int64_t points() const {
    int64_t product = 1;
    for (const Loop& loop : *this) product *= loop.extent;
    return product;
  }
  // The first loop with this stride, or -1.
  int find(Operand operand, int64_t stride) const {
    for (int i = 0; i < size_; ++i) {
      if (loops_[i].stride[operand] == stride) return i;
    }
    return -1;
  }
  // Whether the two tensors have the same strides.
  bool are_alike(Operand a, Operand b) const {
    return std::all_of(begin(), end(), [&](const Loop& loop) { return loop.stride[a] == loop.stride[b]; });
  }

  // Drops the loops of one step, and joins neighbours that are one loop in every tensor.
  void merge();
  // Into increasing size of this operand's stride; stable.
  void sort(Operand operand);

 private:
  int size_ = 0;
  Loop loops_[kCapacity];
};

// Where the last steps of one loop come from, if not from the input: planning/join_parts.h.
enum class OtherWays : uint8_t { none, padding, second_input };

// What a Pointwise needs of a kernel, or what a kernel offers.
enum class Formulas : uint8_t {
  any,
  one_conversion,    // and no PReLU
  only_slopes_vary,  // every other parameter is one value
};
constexpr bool offers(Formulas kernel, Formulas needed) {
  return kernel == Formulas::any || kernel == needed;
}

struct Nest {
  Loops loops;
  int64_t base[kOperands] = {};  // where the loops start, from each tensor's first element
  int width = 1;                 // bytes in an element
  // If not 0, the elements go through a Pointwise and come out this wide. kSlope then counts its parameters.
  int converted_width = 0;
  Formulas formulas = Formulas::any;
  bool can_read_on = false;  // a part's source has an element past the highest that it takes
  OtherWays other_ways = OtherWays::none;
  int32_t own_ways = 0, all_ways = 0, padding_bits = 0;  // with other ways; the bits are of one element
  Number number = Number::bits;
  bool backward = false;
  bool writes_out = true;  // false: backward with no dx
  bool writes_sums =
      false;           // backward with dslope. Without it the strides of kSums are those of a dense one.
  bool empty = false;  // x has no element; any loops are those of dslope, which is zero

  int64_t bytes() const { return loops.points() * width; }
  bool converts() const { return converted_width != 0; }
  bool only_moves() const { return number == Number::bits && !converts(); }
  // The operands in use are the first so many.
  int operand_count() const { return 1 + (backward ? kSums : only_moves() ? kOut : kSlope); }
};

// Makes one of the nest's loops run from its other end.
void reverse(Nest& nest, Loop& loop);

// Puts the loops into the order of one tensor, forwards.
void follow(Nest& nest, Operand operand);

// `first` keeps the first steps of a loop, and the result is the rest. Neither is simplified.
Nest cut_off(Nest& first, int loop, int64_t steps);

// Counts each complex number as two elements, so that an element is never wider than its pointer's alignment.
void split_complex_numbers(Nest& nest);

}  // namespace riffle::detail
