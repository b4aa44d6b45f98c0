// Riffle's C++ interface. docs/api.md is its manual, and docs/operators.md defines the results.
//
// Every function may be called from many threads at once. One that fails leaves its outputs untouched.
#pragma once

#include <cstddef>
#include <cstdint>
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

  const TensorDesc& output() const noexcept;
  // The chosen kernel's name, such as "avx2/tile/32/8x4"; "none" for an empty tensor.
  const char* kernel() const noexcept;
  // For people: the kernel, the loops, the blocking, and what became of any tuning entry.
  const char* describe() const noexcept;

 private:
  friend struct detail::Access;
  std::shared_ptr<const detail::PlanImpl> impl_;
};

// Steps that run in one pass over memory: any reshapes, transposes, shuffles, flips and slices, and at most
// one PReLU. A mistake in a step is reported by output() and plan().
class Chain {
 public:
  explicit Chain(const TensorDesc& input) noexcept;
  Chain(const Chain& other) noexcept;
  Chain& operator=(const Chain& other) noexcept;
  ~Chain();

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
  Chain& prelu(const TensorDesc& slope, const Prelu& options = {}) noexcept;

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
