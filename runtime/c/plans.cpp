// The C interface's chains and plans.
#include <algorithm>
#include <new>
#include <vector>

#include "c/call.h"

using riffle::DType;
using riffle::Layout;
using riffle::Memory;
using riffle::Mode;
using riffle::Order;
using riffle::Status;
using riffle::TensorDesc;
using riffle::detail::CCall;
using riffle::detail::or_null;

// NOLINTBEGIN(readability-identifier-naming): C's names
struct riffle_chain {
  riffle::Chain chain;
  Status status;  // the first wrong argument that the C++ chain cannot be told of
};

struct riffle_plan {
  riffle::Plan plan;
  riffle_tensor output;
};

struct riffle_backward_plan {
  riffle::BackwardPlan plan;
};
// NOLINTEND(readability-identifier-naming)

namespace {

template <class Handle, class... Members>
Status create(Handle** result, const Members&... members) {
  auto* handle = new (std::nothrow) Handle{members...};
  if (!handle) return {riffle::Code::out_of_memory, "out of memory"};
  *result = handle;
  return {};
}

// Whether a step with these arguments may be added.
bool accept(riffle_chain* chain, const CCall& call) {
  if (chain && chain->status.ok()) chain->status = call.status();
  return chain && chain->status.ok();
}

riffle::Values values_of(const riffle_values* values) {
  if (values == nullptr) return {};
  return values->numbers == nullptr ? riffle::Values::array(values->size)
                                    : riffle::Values(values->numbers, values->size);
}

riffle_code out_of_memory() { return riffle::detail::report({riffle::Code::out_of_memory, "out of memory"}); }

riffle_tensor view_of(const TensorDesc& desc, riffle::Backend backend) {
  const riffle_memory_kind linear = backend == riffle::Backend::opencl ? RIFFLE_CL_BUFFER : RIFFLE_POINTER;
  return {{nullptr, 0, desc.storage == riffle::Storage::image ? RIFFLE_CL_IMAGE : linear},
          desc.dtype,
          desc.shape.size(),
          desc.shape.data(),
          desc.strides.empty() ? nullptr : desc.strides.data()};
}

}  // namespace

riffle_code riffle_chain_create(const riffle_tensor* input, riffle_chain** chain) {
  CCall call("chain_create");
  const TensorDesc desc = call.desc("input", input);
  call.require("chain", chain);
  return call.finish([&] { return create(chain, riffle::Chain(desc), Status()); });
}

riffle_code riffle_chain_create_concat(const riffle_tensor* inputs, size_t count, int64_t axis,
                                       riffle_chain** chain) try {
  CCall call("chain_create_concat");
  std::vector<TensorDesc> descs;
  for (size_t i = 0; call.require("inputs", inputs) && i < count; ++i)
    descs.push_back(call.desc("an input", &inputs[i]));
  call.require("chain", chain);
  return call.finish(
      [&] { return create(chain, riffle::Chain::concat(descs.data(), count, axis), Status()); });
} catch (const std::bad_alloc&) {
  return out_of_memory();
}

void riffle_chain_destroy(riffle_chain* chain) { delete chain; }

void riffle_chain_reshape(riffle_chain* chain, const int64_t* shape, size_t rank) {
  CCall call("reshape");
  const riffle::Dims dims = call.dims("shape", shape, rank);
  if (accept(chain, call)) chain->chain.reshape(dims);
}

void riffle_chain_transpose(riffle_chain* chain, const int64_t* perm, size_t perm_size) {
  CCall call("transpose");
  const riffle::Dims dims = call.dims("perm", perm, perm_size);
  if (accept(chain, call)) chain->chain.transpose(dims);
}

void riffle_chain_channel_shuffle(riffle_chain* chain, int64_t groups, riffle_layout layout) {
  if (chain) chain->chain.channel_shuffle({groups, Layout{layout}});
}

void riffle_chain_channel_unshuffle(riffle_chain* chain, int64_t groups, riffle_layout layout) {
  if (chain) chain->chain.channel_unshuffle({groups, Layout{layout}});
}

void riffle_chain_pixel_shuffle(riffle_chain* chain, int64_t factor, riffle_layout layout,
                                riffle_order order) {
  if (chain) chain->chain.pixel_shuffle({factor, Layout{layout}, Order{order}});
}

void riffle_chain_pixel_unshuffle(riffle_chain* chain, int64_t factor, riffle_layout layout,
                                  riffle_order order) {
  if (chain) chain->chain.pixel_unshuffle({factor, Layout{layout}, Order{order}});
}

void riffle_chain_flip(riffle_chain* chain, int64_t axis) {
  if (chain) chain->chain.flip(axis);
}

void riffle_chain_slice(riffle_chain* chain, int64_t axis, int64_t start, int64_t stop, int64_t step) {
  if (chain) chain->chain.slice(axis, start, stop, step);
}

void riffle_chain_pad(riffle_chain* chain, int64_t axis, int64_t before, int64_t after, double value) {
  if (chain) chain->chain.pad(axis, before, after, value);
}

void riffle_chain_pack_channels(riffle_chain* chain, int64_t block) {
  if (chain) chain->chain.pack_channels(block);
}

void riffle_chain_unpack_channels(riffle_chain* chain, int64_t channels) {
  if (chain) chain->chain.unpack_channels(channels);
}

void riffle_chain_cast(riffle_chain* chain, riffle_dtype dtype, const riffle_values* scale,
                       const riffle_values* shift, int64_t axis, const float* clamp, riffle_rounding rounding,
                       int32_t saturate) {
  riffle::Cast options{values_of(scale), values_of(shift), axis};
  if (clamp) {
    options.low = clamp[0];
    options.high = clamp[1];
  }
  options.rounding = riffle::Rounding{rounding};
  options.saturate = saturate != 0;
  if (chain) chain->chain.cast(DType{dtype}, options);
}

void riffle_chain_normalize(riffle_chain* chain, riffle_dtype dtype, const riffle_values* mean,
                            const riffle_values* std, int64_t axis) {
  if (chain) chain->chain.normalize(DType{dtype}, values_of(mean), values_of(std), axis);
}

void riffle_chain_quantize(riffle_chain* chain, riffle_dtype dtype, const riffle_values* scale,
                           const riffle_values* zero_point, int64_t axis) {
  if (chain) chain->chain.quantize(DType{dtype}, values_of(scale), values_of(zero_point), axis);
}

void riffle_chain_dequantize(riffle_chain* chain, riffle_dtype dtype, const riffle_values* scale,
                             const riffle_values* zero_point, int64_t axis) {
  if (chain) chain->chain.dequantize(DType{dtype}, values_of(scale), values_of(zero_point), axis);
}

void riffle_chain_prelu(riffle_chain* chain, const riffle_tensor* slope, riffle_mode mode,
                        riffle_layout layout) {
  CCall call("prelu");
  const TensorDesc desc = call.desc("slope", slope);
  if (accept(chain, call)) chain->chain.prelu(desc, {Mode{mode}, Layout{layout}});
}

riffle_code riffle_chain_output(const riffle_chain* chain, int64_t shape[RIFFLE_MAX_RANK], size_t* rank) {
  CCall call("chain_output");
  call.require("chain", chain);
  call.require("shape", shape);
  call.require("rank", rank);
  return call.finish([&] {
    if (!chain->status.ok()) return chain->status;
    const auto output = chain->chain.output();
    if (!output.ok()) return output.status();
    std::copy(output->shape.begin(), output->shape.end(), shape);
    *rank = output->shape.size();
    return Status();
  });
}

riffle_code riffle_chain_plan(const riffle_chain* chain, const riffle_tensor* output,
                              const riffle_device* device, riffle_plan** plan) {
  CCall call("chain_plan", device);
  call.require("chain", chain);
  call.require("plan", plan);
  const auto desc = call.optional_desc("output", output);
  return call.finish([&] {
    if (!chain->status.ok()) return chain->status;
    const auto made = desc ? chain->chain.plan(*desc, call.device()) : chain->chain.plan(call.device());
    if (!made.ok()) return made.status();
    // Copies of a plan share one description of the output, so the view stays valid.
    return create(plan, *made, view_of(made->output(), call.device().backend()));
  });
}

riffle_code riffle_plan_run(const riffle_plan* plan, const riffle_memory* input, const riffle_memory* output,
                            const riffle_memory* slope, const riffle_device* device) {
  CCall call("plan_run", device);
  call.require("plan", plan);
  const Memory in = call.memory("input", input);
  const Memory out = call.memory("output", output);
  const Memory slopes = call.memory("slope", slope);
  return call.finish([&] { return plan->plan.run(in, out, slopes, call.device()); });
}

riffle_code riffle_plan_run_with(const riffle_plan* plan, const riffle_memory* inputs, size_t count,
                                 const riffle_memory* output, const riffle_device* device) {
  constexpr size_t kMost = 16;  // more than one pass reads
  CCall call("plan_run_with", device);
  call.require("plan", plan);
  if (count > kMost) call.fail(riffle::Code::invalid_argument, "count is %zu; the most is %zu", count, kMost);
  riffle::ConstMemory read[kMost];
  for (size_t i = 0; call.require("inputs", inputs) && i < std::min(count, kMost); ++i)
    read[i] = call.memory("an input", &inputs[i]);
  const Memory out = call.memory("output", output);
  return call.finish([&] { return plan->plan.run_with(read, count, out, call.device()); });
}

const riffle_tensor* riffle_plan_output(const riffle_plan* plan) { return plan ? &plan->output : nullptr; }
const char* riffle_plan_kernel(const riffle_plan* plan) { return plan ? plan->plan.kernel() : ""; }
const char* riffle_plan_describe(const riffle_plan* plan) { return plan ? plan->plan.describe() : ""; }
void riffle_plan_destroy(riffle_plan* plan) { delete plan; }

riffle_code riffle_plan_prelu_backward(const riffle_tensor* x, const riffle_tensor* slope,
                                       const riffle_tensor* dy, const riffle_tensor* dx,
                                       const riffle_tensor* dslope, riffle_mode mode, riffle_layout layout,
                                       const riffle_device* device, riffle_backward_plan** plan) {
  CCall call("prelu_backward", device);
  call.require("plan", plan);
  const TensorDesc in = call.desc("x", x);
  const TensorDesc slopes = call.desc("slope", slope);
  const TensorDesc grad = call.desc("dy", dy);
  const auto out = call.optional_desc("dx", dx);
  const auto sums = call.optional_desc("dslope", dslope);
  return call.finish([&] {
    const auto made = riffle::plan_prelu_backward(in, slopes, grad, or_null(out), or_null(sums),
                                                  {Mode{mode}, Layout{layout}}, call.device());
    return made.ok() ? create(plan, *made) : made.status();
  });
}

riffle_code riffle_backward_plan_run(const riffle_backward_plan* plan, const riffle_memory* x,
                                     const riffle_memory* slope, const riffle_memory* dy,
                                     const riffle_memory* dx, const riffle_memory* dslope,
                                     const riffle_memory* workspace, size_t workspace_size,
                                     const riffle_device* device) {
  CCall call("prelu_backward", device);
  call.require("plan", plan);
  const Memory in = call.memory("x", x);
  const Memory slopes = call.memory("slope", slope);
  const Memory grad = call.memory("dy", dy);
  const Memory out = call.memory("dx", dx);
  const Memory sums = call.memory("dslope", dslope);
  const riffle::Workspace scratch{call.memory("workspace", workspace), workspace_size};
  return call.finish([&] { return plan->plan.run(in, slopes, grad, out, sums, scratch, call.device()); });
}

size_t riffle_backward_plan_workspace_size(const riffle_backward_plan* plan) {
  return plan ? plan->plan.workspace_size() : 0;
}

const char* riffle_backward_plan_kernel(const riffle_backward_plan* plan) {
  return plan ? plan->plan.kernel() : "";
}

const char* riffle_backward_plan_describe(const riffle_backward_plan* plan) {
  return plan ? plan->plan.describe() : "";
}

void riffle_backward_plan_destroy(riffle_backward_plan* plan) { delete plan; }
