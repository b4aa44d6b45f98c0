#include "api/steps.h"
#include "planning/planner.h"

namespace riffle {
namespace {

using detail::make_step;
using detail::Operator;

Status run(const detail::Step& step, const ConstTensor& input, const Tensor& output, const Device& device,
           ConstMemory slope = {}) {
  return detail::run_once({&input.desc(), &step, 1, &output.desc()},
                          {{input.memory(), output.memory(), slope}}, device);
}

}  // namespace

Status transpose(const ConstTensor& input, const Tensor& output, const Dims& perm,
                 const Device& device) noexcept {
  return run(make_step(Operator::transpose, perm), input, output, device);
}

Status channel_shuffle(const ConstTensor& input, const Tensor& output, const ChannelShuffle& options,
                       const Device& device) noexcept {
  return run(make_step(Operator::channel_shuffle, options), input, output, device);
}

Status channel_unshuffle(const ConstTensor& input, const Tensor& output, const ChannelShuffle& options,
                         const Device& device) noexcept {
  return run(make_step(Operator::channel_unshuffle, options), input, output, device);
}

Status pixel_shuffle(const ConstTensor& input, const Tensor& output, const PixelShuffle& options,
                     const Device& device) noexcept {
  return run(make_step(Operator::pixel_shuffle, options), input, output, device);
}

Status pixel_unshuffle(const ConstTensor& input, const Tensor& output, const PixelShuffle& options,
                       const Device& device) noexcept {
  return run(make_step(Operator::pixel_unshuffle, options), input, output, device);
}

Status prelu(const ConstTensor& input, const ConstTensor& slope, const Tensor& output, const Prelu& options,
             const Device& device) noexcept {
  return run(make_step(Operator::prelu, slope.desc(), options), input, output, device, slope.memory());
}

Status prelu_backward(const ConstTensor& x, const ConstTensor& slope, const ConstTensor& dy, const Tensor* dx,
                      const Tensor* dslope, const Prelu& options, const Workspace& workspace,
                      const Device& device) noexcept {
  const auto desc = [](const Tensor* tensor) { return tensor == nullptr ? nullptr : &tensor->desc(); };
  const auto memory = [](const Tensor* tensor) { return tensor == nullptr ? Memory() : tensor->memory(); };
  const detail::Step step = make_step(Operator::prelu_backward, slope.desc(), options);
  return detail::run_once({&x.desc(), &step, 1, desc(dx), &dy.desc(), desc(dslope)},
                          {{x.memory(), memory(dx), slope.memory(), dy.memory(), memory(dslope)}, workspace},
                          device);
}

}  // namespace riffle
