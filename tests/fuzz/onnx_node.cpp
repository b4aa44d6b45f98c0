// Any `steps` of a riffle.Chain node, on any inputs, are refused or give passes that stay within their
// tensors.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "../../integrations/onnxruntime/route.h"
#include "operators/tensors.h"

namespace riffle::ort {
namespace {

constexpr const char* kWords[] = {"depth_to_space_dcr",
                                  "depth_to_space_crd",
                                  "space_to_depth_dcr",
                                  "space_to_depth_crd",
                                  "transpose",
                                  "reshape",
                                  "prelu",
                                  "cast",
                                  "quantize",
                                  "dequantize",
                                  "concat",
                                  "from_blocks",
                                  "to_blocks"};

struct Reader : FuzzedDataProvider {
  using FuzzedDataProvider::FuzzedDataProvider;

  int below(int count) { return ConsumeIntegralInRange(0, count - 1); }
  int64_t number() { return below(16) == 15 ? ConsumeIntegral<int64_t>() : below(36) - 2; }

  std::string steps() {
    std::string text;
    for (int step = below(5); step >= 0; --step) {
      text += below(32) == 31 ? ConsumeRandomLengthString(16) : PickValueInArray(kWords);
      for (int count = below(7); count > 0; --count) text += " " + std::to_string(number());
      text += step > 0 ? " | " : "";
    }
    return text;
  }

  // The engine has allocated it, so its extents are modest.
  Dims shape() {
    Dims extents;
    for (int rank = below(7); rank > 0; --rank) extents.push_back(below(37));
    return extents;
  }
};

int64_t bytes_of(DType dtype, const Dims& shape) {
  return detail::element_count(shape) * static_cast<int64_t>(size_of(dtype));
}

void check_within(const detail::Span& span, int64_t offset, int64_t bytes) {
  if (!span.empty() && (offset + span.low < 0 || offset + span.high > bytes)) std::abort();
}

void check(const Route& route, const TensorView& x) {
  const auto between = static_cast<int64_t>(route.plain_bytes);
  for (const Pass& pass : route.passes) {
    const int64_t in = &pass == &route.passes.front() ? bytes_of(x.dtype, x.shape) : between;
    const int64_t out =
        &pass == &route.passes.back() ? bytes_of(route.output_type, route.output_shape) : between;
    for (const Part& part : pass.parts) {
      check_within(part.plan->footprint.span[detail::kIn], part.input_offset, in);
      check_within(part.plan->footprint.span[detail::kOut], part.output_offset, out);
    }
    const Padding& padding = pass.padding;
    if (padding.count > 0)
      check_within({0, (padding.count - 1) * padding.stride + padding.size}, padding.first, out);
  }
}

void fuzz(Reader& reader) {
  Recipe recipe;
  if (!parse_recipe(reader.steps(), recipe).ok()) return;
  std::vector<TensorView> inputs(recipe.inputs.size());
  std::vector<std::vector<int64_t>> shapes(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    inputs[i].dtype = reader.PickValueInArray({f32, f16, bf16, f64, u8, i8, i16, i64, f8e4m3});
    inputs[i].shape = reader.shape();
    if (recipe.inputs[i] != Recipe::Input::shape) continue;
    for (int rank = reader.below(7); rank > 0; --rank) shapes[i].push_back(reader.number());
    inputs[i].shape = {static_cast<int64_t>(shapes[i].size())};
    inputs[i].data = shapes[i].data();
  }
  Route route;
  if (make_route(recipe, inputs, route).ok()) check(route, inputs[0]);
}

}  // namespace
}  // namespace riffle::ort

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  riffle::ort::Reader reader(data, size);
  riffle::ort::fuzz(reader);
  return 0;
}
