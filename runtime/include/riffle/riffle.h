// Riffle's C++ interface. docs/api.md is its manual, and docs/operators.md defines the results.
//
// Every function may be called from many threads at once. One that is refused leaves its outputs
// untouched. After a driver's failure, earlier launches of the call may have written to them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <memory>

#include "riffle/device.h"
#include "riffle/status.h"
#include "riffle/tensor.h"

namespace riffle {

enum class Layout : int { nchw, nhwc };
enum class Order : int { crd, dcr };
enum class Mode : int { channel, scalar, element, broadcast };

struct ChannelShuffle {
  int64_t groups = 0;
  Layout layout = Layout::nchw;
};

struct PixelShuffle {
  int64_t factor = 0;
  Layout layout = Layout::nchw;
  Order order = Order::crd;
};

struct Prelu {
  Mode mode = Mode::channel;
  Layout layout = Layout::nchw;
};

// A parameter of a conversion: one number, or one for each index of an axis.
class Values {
 public:
  static constexpr size_t kMostNumbers = 4;

  Values() noexcept = default;  // absent
  // Up to kMostNumbers, which become part of the plan.
  Values(float number) noexcept : Values(&number, 1) {}
  Values(std::initializer_list<float> numbers) noexcept : Values(numbers.begin(), numbers.size()) {}
  Values(const float* numbers, size_t size) noexcept : size_(size), is_absent_(false) {
    for (size_t i = 0; i < size && i < kMostNumbers; ++i) numbers_[i] = numbers[i];
  }
  // A dense array of f32 on the call's device, which Plan::run_with is given.
  static Values array(size_t size) noexcept {
    Values values(nullptr, 0);
    values.size_ = size;
    values.is_array_ = true;
    return values;
  }

  bool is_absent() const noexcept { return is_absent_; }
  bool is_array() const noexcept { return is_array_; }
  size_t size() const noexcept { return size_; }
  const float* numbers() const noexcept { return numbers_; }

 private:
  size_t size_ = 0;
  float numbers_[kMostNumbers] = {};
  bool is_absent_ = true, is_array_ = false;
};

enum class Rounding : int { even, half_up, truncate };

// x * scale + shift, held between low and high.
struct Cast {
  Values scale, shift;
  int64_t axis = 1;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  Rounding rounding = Rounding::even;  // to an integer
  bool saturate = true;                // to fp8
};

// Scratch memory on the call's device, aligned to 16 bytes.
struct Workspace {
  Memory memory;
  size_t size = 0;
};

// One-shot calls: each plans and runs. An empty `perm` reverses the axes.
Status transpose(const ConstTensor& input, const Tensor& output, const Dims& perm = {},
                 const Device& device = {}) noexcept;
Status channel_shuffle(const ConstTensor& input, const Tensor& output, const ChannelShuffle& options,
                       const Device& device = {}) noexcept;
Status channel_unshuffle(const ConstTensor& input, const Tensor& output, const ChannelShuffle& options,
                         const Device& device = {}) noexcept;
Status pixel_shuffle(const ConstTensor& input, const Tensor& output, const PixelShuffle& options,
                     const Device& device = {}) noexcept;
Status pixel_unshuffle(const ConstTensor& input, const Tensor& output, const PixelShuffle& options,
                       const Device& device = {}) noexcept;
// `output` may be exactly `input`.
Status prelu(const ConstTensor& input, const ConstTensor& slope, const Tensor& output,
             const Prelu& options = {}, const Device& device = {}) noexcept;
// Either gradient may be null, and dx may be exactly dy. BackwardPlan tells the workspace's size.
Status prelu_backward(const ConstTensor& x, const ConstTensor& slope, const ConstTensor& dy, const Tensor* dx,
                      const Tensor* dslope, const Prelu& options = {}, const Workspace& workspace = {},
                      const Device& device = {}) noexcept;

namespace detail {
class PlanImpl;
struct ChainImpl;
struct Access;
}  // namespace detail

// A chain, checked and matched with a kernel. It is immutable, cheap to copy and holds no pointer to data.
// It runs on the back end that it was planned for, with any thread count, stream or queue.
class Plan {
 public:
  Status run(ConstMemory input, Memory output, const Device& device = {}) const noexcept;
  Status run(ConstMemory input, Memory output, ConstMemory slope, const Device& device = {}) const noexcept;
  // For any chain. `inputs` are its input, or those of its concat, and then each slope and array of Values,
  // in the order of the steps and their arguments.
  Status run_with(const ConstMemory* inputs, size_t count, Memory output,
                  const Device& device = {}) const noexcept;
  Status run_with(std::initializer_list<ConstMemory> inputs, Memory output,
                  const Device& device = {}) const noexcept {
    return run_with(inputs.begin(), inputs.size(), output, device);
  }

  const TensorDesc& output() const noexcept;
  // The chosen kernel's name, such as "avx2/tile/32/8x4"; "none" for an empty tensor.
  const char* kernel() const noexcept;
  // For people: the kernel, the loops, the blocking, and what became of any tuning entry.
  const char* describe() const noexcept;

 private:
  friend struct detail::Access;
  std::shared_ptr<const detail::PlanImpl> impl_;
};

// Steps that run in one pass over memory: any geometry and permutations, with one PReLU and a conversion on
// each side of it. A mistake in a step is reported by output() and plan().
class Chain {
 public:
  explicit Chain(const TensorDesc& input) noexcept;
  Chain(const Chain& other) noexcept;
  Chain& operator=(const Chain& other) noexcept;
  ~Chain();

  // A chain that starts from up to 8 tensors of one type, joined along `axis`.
  static Chain concat(const TensorDesc* inputs, size_t count, int64_t axis) noexcept;
  static Chain concat(std::initializer_list<TensorDesc> inputs, int64_t axis) noexcept {
    return concat(inputs.begin(), inputs.size(), axis);
  }

  Chain& reshape(const Dims& shape) noexcept;  // one extent may be -1
  Chain& transpose(const Dims& perm = {}) noexcept;
  Chain& channel_shuffle(const ChannelShuffle& options) noexcept;
  Chain& channel_unshuffle(const ChannelShuffle& options) noexcept;
  Chain& pixel_shuffle(const PixelShuffle& options) noexcept;
  Chain& pixel_unshuffle(const PixelShuffle& options) noexcept;
  Chain& flip(int64_t axis) noexcept;
  // As Python's start:stop:step. A negative index counts from the end, and one out of range stops at the
  // edge: so INT64_MAX is past the last element, and INT64_MIN before the first.
  Chain& slice(int64_t axis, int64_t start, int64_t stop, int64_t step = 1) noexcept;
  Chain& pad(int64_t axis, int64_t before, int64_t after, double value = 0) noexcept;
  // N,C,... to N,ceil(C/block),...,block with zero in the spare lanes, and back.
  Chain& pack_channels(int64_t block) noexcept;
  Chain& unpack_channels(int64_t channels) noexcept;
  Chain& prelu(const TensorDesc& slope, const Prelu& options = {}) noexcept;

  // Each computes in f32, and gives `dtype`.
  Chain& cast(DType dtype, const Cast& options = {}) noexcept;
  // (x - mean) / std
  Chain& normalize(DType dtype, const Values& mean, const Values& std, int64_t axis = 1) noexcept;
  // round(x / scale) + zero_point; to fp8, x / scale
  Chain& quantize(DType dtype, const Values& scale, const Values& zero_point = {}, int64_t axis = 1) noexcept;
  // (x - zero_point) * scale
  Chain& dequantize(DType dtype, const Values& scale, const Values& zero_point = {},
                    int64_t axis = 1) noexcept;

  // The result's type and shape, with no planning.
  Result<TensorDesc> output() const noexcept;
  // For a dense output, or for one with the given strides or storage.
  Result<Plan> plan(const Device& device = {}) const noexcept;
  Result<Plan> plan(const TensorDesc& output, const Device& device = {}) const noexcept;

 private:
  std::unique_ptr<detail::ChainImpl> impl_;  // null after a failed allocation
};

// As Plan, for prelu_backward.
class BackwardPlan {
 public:
  // A gradient that was not planned is ignored.
  Status run(ConstMemory x, ConstMemory slope, ConstMemory dy, Memory dx, Memory dslope,
             const Workspace& workspace = {}, const Device& device = {}) const noexcept;

  size_t workspace_size() const noexcept;  // in bytes; often 0
  const char* kernel() const noexcept;
  const char* describe() const noexcept;

 private:
  friend struct detail::Access;
  std::shared_ptr<const detail::PlanImpl> impl_;
};

// A null gradient is not computed.
Result<BackwardPlan> plan_prelu_backward(const TensorDesc& x, const TensorDesc& slope, const TensorDesc& dy,
                                         const TensorDesc* dx, const TensorDesc* dslope,
                                         const Prelu& options = {}, const Device& device = {}) noexcept;

// Adds a tuning file's entries to those that later planning consults (docs/tuning.md).
Status load_tuning(const char* path) noexcept;
// Forgets every entry, those of RIFFLE_TUNING and the compiled-in ones too.
void clear_tuning() noexcept;

// Such as "0.1.0".
const char* version() noexcept;

}  // namespace riffle
