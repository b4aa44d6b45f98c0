// Chains and plans.
#include <new>
#include <vector>

#include "api/steps.h"
#include "planning/planner.h"

namespace riffle {
namespace detail {

struct ChainImpl {
  TensorDesc input;
  std::vector<Step> steps;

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
using detail::make_step;
using detail::Operator;

Status out_of_memory() { return {Code::out_of_memory, "chain: out of memory"}; }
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

Chain::Chain(const TensorDesc& input) noexcept : impl_(new (std::nothrow) ChainImpl{input, {}}) {}
Chain::Chain(const Chain& other) noexcept : impl_(copy_of(other.impl_.get())) {}
Chain::~Chain() = default;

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
Chain& Chain::prelu(const TensorDesc& slope, const Prelu& options) noexcept {
  return append(*this, impl_, make_step(Operator::prelu, slope, options));
}

Result<TensorDesc> Chain::output() const noexcept {
  if (!impl_) return out_of_memory();
  return detail::output_of(impl_->problem());
}

Result<Plan> Chain::plan(const Device& device) const noexcept {
  if (!impl_) return out_of_memory();
  return detail::Access::plan<Plan>(impl_->problem(), device);
}

Result<Plan> Chain::plan(const TensorDesc& output, const Device& device) const noexcept {
  if (!impl_) return out_of_memory();
  return detail::Access::plan<Plan>(impl_->problem(&output), device);
}

Status Plan::run(ConstMemory input, Memory output, const Device& device) const noexcept {
  return run(input, output, nullptr, device);
}

Status Plan::run(ConstMemory input, Memory output, ConstMemory slope, const Device& device) const noexcept {
  return impl_ ? impl_->run({{input, output, slope}}, device) : empty_plan();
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
