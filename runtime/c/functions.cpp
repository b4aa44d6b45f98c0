// The C interface's one-shot calls and queries.
#include "c/call.h"

using riffle::Layout;
using riffle::Mode;
using riffle::Order;
using riffle::Tensor;
using riffle::detail::CCall;
using riffle::detail::or_null;
using riffle::detail::report;

namespace {

template <class Operator, class Options>
riffle_code apply(CCall& call, Operator op, const riffle_tensor* input, const riffle_tensor* output,
                  const Options& options) {
  const Tensor in = call.tensor("input", input);
  const Tensor out = call.tensor("output", output);
  return call.finish([&] { return op(in, out, options, call.device()); });
}

}  // namespace

const char* riffle_version(void) { return riffle::version(); }
size_t riffle_size_of(riffle_dtype dtype) { return riffle::size_of(riffle::DType{dtype}); }
const char* riffle_name_of(riffle_dtype dtype) { return riffle::name_of(riffle::DType{dtype}); }

riffle_code riffle_check_backend(riffle_backend backend) {
  return report(riffle::check_backend(riffle::Backend{backend}));
}

void riffle_release_opencl_context(void* context) {
  riffle::release_opencl_context(static_cast<_cl_context*>(context));
}

riffle_code riffle_set_opencl_cache(const char* folder) { return report(riffle::set_opencl_cache(folder)); }

riffle_code riffle_load_tuning(const char* path) { return report(riffle::load_tuning(path)); }
void riffle_clear_tuning(void) { riffle::clear_tuning(); }

riffle_code riffle_transpose(const riffle_tensor* input, const riffle_tensor* output, const int64_t* perm,
                             size_t perm_size, const riffle_device* device) {
  CCall call("transpose", device);
  return apply(call, riffle::transpose, input, output, call.dims("perm", perm, perm_size));
}

riffle_code riffle_channel_shuffle(const riffle_tensor* input, const riffle_tensor* output, int64_t groups,
                                   riffle_layout layout, const riffle_device* device) {
  CCall call("channel_shuffle", device);
  return apply(call, riffle::channel_shuffle, input, output, riffle::ChannelShuffle{groups, Layout{layout}});
}

riffle_code riffle_channel_unshuffle(const riffle_tensor* input, const riffle_tensor* output, int64_t groups,
                                     riffle_layout layout, const riffle_device* device) {
  CCall call("channel_unshuffle", device);
  return apply(call, riffle::channel_unshuffle, input, output,
               riffle::ChannelShuffle{groups, Layout{layout}});
}

riffle_code riffle_pixel_shuffle(const riffle_tensor* input, const riffle_tensor* output, int64_t factor,
                                 riffle_layout layout, riffle_order order, const riffle_device* device) {
  CCall call("pixel_shuffle", device);
  return apply(call, riffle::pixel_shuffle, input, output,
               riffle::PixelShuffle{factor, Layout{layout}, Order{order}});
}

riffle_code riffle_pixel_unshuffle(const riffle_tensor* input, const riffle_tensor* output, int64_t factor,
                                   riffle_layout layout, riffle_order order, const riffle_device* device) {
  CCall call("pixel_unshuffle", device);
  return apply(call, riffle::pixel_unshuffle, input, output,
               riffle::PixelShuffle{factor, Layout{layout}, Order{order}});
}

riffle_code riffle_prelu(const riffle_tensor* input, const riffle_tensor* slope, const riffle_tensor* output,
                         riffle_mode mode, riffle_layout layout, const riffle_device* device) {
  CCall call("prelu", device);
  const Tensor in = call.tensor("input", input);
  const Tensor slopes = call.tensor("slope", slope);
  const Tensor out = call.tensor("output", output);
  return call.finish([&] {
    return riffle::prelu(in, slopes, out, {Mode{mode}, Layout{layout}}, call.device());
  });
}

riffle_code riffle_prelu_backward(const riffle_tensor* x, const riffle_tensor* slope, const riffle_tensor* dy,
                                  const riffle_tensor* dx, const riffle_tensor* dslope, riffle_mode mode,
                                  riffle_layout layout, const riffle_memory* workspace, size_t workspace_size,
                                  const riffle_device* device) {
  CCall call("prelu_backward", device);
  const Tensor in = call.tensor("x", x);
  const Tensor slopes = call.tensor("slope", slope);
  const Tensor grad = call.tensor("dy", dy);
  const auto out = call.optional_tensor("dx", dx);
  const auto sums = call.optional_tensor("dslope", dslope);
  const riffle::Workspace scratch{call.memory("workspace", workspace), workspace_size};
  return call.finish([&] {
    return riffle::prelu_backward(in, slopes, grad, or_null(out), or_null(sums), {Mode{mode}, Layout{layout}},
                                  scratch, call.device());
  });
}
