// Chains and plans.
#include <new>
#include <vector>

#include "api/steps.h"
#include "operators/error.h"
#include "planning/planner.h"

namespace riffle {
namespace detail {

struct ChainImpl {
  TensorDesc input;
  std::vector<Step> steps;
  Status status;  // a mistake that no step can record

  Problem problem(const TensorDesc* output = nullptr) const {
    return {&input, steps.data(), steps.size(), output};
  }
};

struct Access {
  template <class Handle>
  static Result<Handle> plan(const Problem& problem, const Device& device) {
    const auto impl = make_plan(problem, device);
    if (!impl.ok()) return impl.status();
    Handle handle;
    handle.impl_ = *impl;
    return handle;
  }
};

}  // namespace detail

namespace {

using detail::ChainImpl;
using detail::make_conversion;
using detail::make_counted;
using detail::make_step;
using detail::Operator;

Status status_of(const ChainImpl* impl) {
  return impl == nullptr ? Status(Code::out_of_memory, "chain: out of memory") : impl->status;
}
Status empty_plan() {
  return {Code::invalid_argument, "run: the plan is empty, as planning failed or never happened"};
}

std::unique_ptr<ChainImpl> copy_of(const ChainImpl* impl) noexcept try {
  return impl == nullptr ? nullptr : std::make_unique<ChainImpl>(*impl);
} catch (const std::bad_alloc&) {
  return nullptr;
}

Chain& append(Chain& chain, std::unique_ptr<ChainImpl>& impl, const detail::Step& step) noexcept {
  try {
    if (impl) impl->steps.push_back(step);
  } catch (const std::bad_alloc&) {
    impl.reset();
  }
  return chain;
}

}  // namespace

Chain::Chain(const TensorDesc& input) noexcept : impl_(new (std::nothrow) ChainImpl{input}) {}
Chain::Chain(const Chain& other) noexcept : impl_(copy_of(other.impl_.get())) {}
Chain::~Chain() = default;

Chain Chain::concat(const TensorDesc* inputs, size_t count, int64_t axis) noexcept {
  const bool has_inputs = inputs != nullptr && count > 0;
  Chain chain(has_inputs ? inputs[0] : TensorDesc());
  if (!chain.impl_) return chain;
  if (!has_inputs)
    chain.impl_->status = {Code::invalid_argument, "concat: there are no inputs; expected 1 to 8"};
  try {
    detail::Step& step = chain.impl_->steps.emplace_back(make_counted(Operator::concat, axis));
    if (has_inputs) step.others.assign(inputs + 1, inputs + count);
  } catch (const std::bad_alloc&) {
    chain.impl_.reset();
  }
  return chain;
}

Chain& Chain::operator=(const Chain& other) noexcept {
  if (this != &other) impl_ = copy_of(other.impl_.get());
  return *this;
}

Chain& Chain::reshape(const Dims& shape) noexcept {
  return append(*this, impl_, make_step(Operator::reshape, shape));
}
Chain& Chain::transpose(const Dims& perm) noexcept {
  return append(*this, impl_, make_step(Operator::transpose, perm));
}
Chain& Chain::channel_shuffle(const ChannelShuffle& options) noexcept {
  return append(*this, impl_, make_step(Operator::channel_shuffle, options));
}
Chain& Chain::channel_unshuffle(const ChannelShuffle& options) noexcept {
  return append(*this, impl_, make_step(Operator::channel_unshuffle, options));
}
Chain& Chain::pixel_shuffle(const PixelShuffle& options) noexcept {
  return append(*this, impl_, make_step(Operator::pixel_shuffle, options));
}
Chain& Chain::pixel_unshuffle(const PixelShuffle& options) noexcept {
  return append(*this, impl_, make_step(Operator::pixel_unshuffle, options));
}
Chain& Chain::flip(int64_t axis) noexcept { return append(*this, impl_, detail::make_flip(axis)); }
Chain& Chain::slice(int64_t axis, int64_t start, int64_t stop, int64_t step) noexcept {
  return append(*this, impl_, detail::make_slice(axis, start, stop, step));
}
Chain& Chain::pad(int64_t axis, int64_t before, int64_t after, double value) noexcept {
  return append(*this, impl_, detail::make_pad(axis, before, after, value));
}
Chain& Chain::pack_channels(int64_t block) noexcept {
  return append(*this, impl_, make_counted(Operator::pack_channels, block));
}
Chain& Chain::unpack_channels(int64_t channels) noexcept {
  return append(*this, impl_, make_counted(Operator::unpack_channels, channels));
}
Chain& Chain::cast(DType dtype, const Cast& options) noexcept {
  return append(*this, impl_, make_conversion(Operator::cast, dtype, options));
}
Chain& Chain::normalize(DType dtype, const Values& mean, const Values& std, int64_t axis) noexcept {
  return append(*this, impl_, make_conversion(Operator::normalize, dtype, {mean, std, axis}));
}
Chain& Chain::quantize(DType dtype, const Values& scale, const Values& zero_point, int64_t axis) noexcept {
  return append(*this, impl_, make_conversion(Operator::quantize, dtype, {scale, zero_point, axis}));
}
Chain& Chain::dequantize(DType dtype, const Values& scale, const Values& zero_point, int64_t axis) noexcept {
  return append(*this, impl_, make_conversion(Operator::dequantize, dtype, {scale, zero_point, axis}));
}
Chain& Chain::prelu(const TensorDesc& slope, const Prelu& options) noexcept {
  return append(*this, impl_, make_step(Operator::prelu, slope, options));
}

Result<TensorDesc> Chain::output() const noexcept {
  RIFFLE_TRY(status_of(impl_.get()));
  return detail::output_of(impl_->problem());
}

Result<Plan> Chain::plan(const Device& device) const noexcept {
  RIFFLE_TRY(status_of(impl_.get()));
  return detail::Access::plan<Plan>(impl_->problem(), device);
}

Result<Plan> Chain::plan(const TensorDesc& output, const Device& device) const noexcept {
  RIFFLE_TRY(status_of(impl_.get()));
  return detail::Access::plan<Plan>(impl_->problem(&output), device);
}

Status Plan::run(ConstMemory input, Memory output, const Device& device) const noexcept {
  return run(input, output, nullptr, device);
}

Status Plan::run(ConstMemory input, Memory output, ConstMemory slope, const Device& device) const noexcept {
  const ConstMemory inputs[] = {input, slope};
  return impl_ ? impl_->run(impl_->arguments_of(inputs, slope.handle() == nullptr ? 1 : 2, output), device)
               : empty_plan();
}

Status Plan::run_with(const ConstMemory* inputs, size_t count, Memory output,
                      const Device& device) const noexcept {
  if (!impl_) return empty_plan();
  if (inputs == nullptr || count == 0) return {Code::invalid_argument, "run: there are no inputs"};
  if (!impl_->footprint.composite && count > 2)
    return detail::invalid("run: %zu tensors are given to read; expected the input, and at most a slope",
                           count);
  return impl_->run(impl_->arguments_of(inputs, count, output), device);
}

const TensorDesc& Plan::output() const noexcept {
  static const TensorDesc none;
  return impl_ ? impl_->output : none;
}
const char* Plan::kernel() const noexcept { return impl_ ? impl_->outline.kernel_name.c_str() : ""; }
const char* Plan::describe() const noexcept { return impl_ ? impl_->description.c_str() : ""; }

Result<BackwardPlan> plan_prelu_backward(const TensorDesc& x, const TensorDesc& slope, const TensorDesc& dy,
                                         const TensorDesc* dx, const TensorDesc* dslope, const Prelu& options,
                                         const Device& device) noexcept {
  const detail::Step step = make_step(Operator::prelu_backward, slope, options);
  return detail::Access::plan<BackwardPlan>({&x, &step, 1, dx, &dy, dslope}, device);
}

Status BackwardPlan::run(ConstMemory x, ConstMemory slope, ConstMemory dy, Memory dx, Memory dslope,
                         const Workspace& workspace, const Device& device) const noexcept {
  return impl_ ? impl_->run({{x, dx, slope, dy, dslope}, workspace}, device) : empty_plan();
}

size_t BackwardPlan::workspace_size() const noexcept { return impl_ ? impl_->outline.workspace_size : 0; }
const char* BackwardPlan::kernel() const noexcept { return impl_ ? impl_->outline.kernel_name.c_str() : ""; }
const char* BackwardPlan::describe() const noexcept { return impl_ ? impl_->description.c_str() : ""; }

}  // namespace riffle
