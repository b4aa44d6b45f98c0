// Absurd ranks, extents and strides are refused or planned. Problems that are small enough are also run.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>
#include <iostream>

#include "harness/trial.h"
#include "planning/simplify.h"
#if RIFFLE_HAS_CUDA
#include "gpu/program.h"
#endif

namespace riffle::test {
namespace {

using namespace detail;

struct Reader : FuzzedDataProvider {
  using FuzzedDataProvider::FuzzedDataProvider;

  int below(int count) { return ConsumeIntegralInRange(0, count - 1); }
  int64_t number() {
    const int kind = below(16);
    if (kind == 15) return ConsumeIntegral<int64_t>();
    if (kind == 14) return (int64_t{1} << below(63)) + below(3) - 1;
    return kind == 13 ? -below(40) : kind == 12 ? below(256) : kind;
  }
  Dims list(size_t size) {
    Dims values;
    while (values.size() < size) values.push_back(number());
    return values;
  }
  DType dtype() { return static_cast<DType>(below(f8e5m2 + 2)); }  // or one past the last
  Values values() {
    const float numbers[] = {0.3F, -7, 0, 100, 1};
    const int kind = below(3);
    return kind == 0 ? Values() : kind == 1 ? Values(numbers, below(6)) : Values::array(number());
  }
  TensorDesc tensor(DType dtype, const Dims& shape) {
    return {dtype, shape, list(below(3) == 2 ? shape.size() : 0)};
  }
};

Case read_case(Reader& reader) {
  Case item;
  const DType dtype = reader.dtype();
  item.input = reader.tensor(dtype, reader.list(reader.below(8) == 7 ? reader.below(35) : reader.below(6)));
  const bool backward = reader.below(4) == 3;
  for (int count = backward ? 1 : reader.below(5); count > 0; --count) {
    const Operator forward = static_cast<Operator>(reader.below(std::size(kOperatorNames)));
    Step& step = item.steps.emplace_back(backward                              ? Operator::prelu_backward
                                         : forward == Operator::prelu_backward ? Operator::prelu
                                                                               : forward);
    step.list = reader.list(step.op == Operator::slice ? 3 : step.op == Operator::pad ? 2 : reader.below(7));
    step.value = static_cast<double>(reader.number());
    for (int i = step.op == Operator::concat ? reader.below(9) : 0; i > 0; --i)
      step.others.push_back(reader.tensor(
          dtype, reader.below(2) == 0 ? item.input.shape : reader.list(item.input.shape.size())));
    if (converts(step.op))
      step.conversion = Conversion{{reader.values(), reader.values(), reader.number()}, reader.dtype()};
    step.count = reader.number();
    step.layout = static_cast<Layout>(reader.below(3));
    step.order = static_cast<Order>(reader.below(3));
    step.mode = static_cast<Mode>(reader.below(5));
    step.slope = reader.tensor(dtype, reader.list(reader.below(5)));
  }
  const TensorDesc result = *output_of(item.problem());
  if (!backward || reader.below(4) != 3) item.output = reader.tensor(result.dtype, result.shape);
  if (backward) item.dy = reader.tensor(dtype, result.shape);
  if (backward && reader.below(4) != 3) item.dslope = reader.tensor(dtype, item.steps[0].slope.shape);
  return item;
}

void plan_and_run(Reader& reader) {
  Choice choice;
  for (const Parameter& parameter : kParameters)
    choice.*parameter.member = reader.below(2) * reader.below(parameter.most + 1);
  const Case item = read_case(reader);
  Description description;
  if (!describe(item.problem(), description).ok()) return;
  simplify(description);
  const PlanPointer plan = value_of(make_plan(item.problem(), Cpu{}, &choice));
#if RIFFLE_HAS_CUDA
  // A GPU's planner, which needs no driver, must find a kernel for any small nest.
  gpu::Program program;
  if (plan->executable &&
      !gpu::make_program(request_of(item.problem(), description, choice), {}, choice, program).ok() &&
      program.launches.empty() && description.nest.bytes() < 1 << 20 &&
      gpu::fits_one_launch(description.nest)) {
    std::abort();
  }
#endif
  constexpr int64_t kSmall = 1 << 16;
  for (const detail::Span& span : description.footprint.span) {
    if (span.high - span.low > kSmall) return;
  }
  for (const Extra& extra : description.footprint.extras) {
    if (extra.span.high - extra.span.low > kSmall) return;
  }
  // The reference makes the tensor after each step.
  for (size_t steps = 1; steps < item.steps.size(); ++steps) {
    if (test::element_count(output_of({&item.input, item.steps.data(), steps})->shape) > kSmall) return;
  }
  if (description.nest.empty || description.nest.bytes() > kSmall) return;
  if (test::element_count(item.input.shape) > kSmall) return;  // a broadcast, of which a slice is small
  const std::string wrong = Trial(item, *open_device(Backend::cpu).device).check(*plan, Cpu{});
  if (wrong.empty()) return;
  std::cerr << print_case(item.problem()) << "\n" << plan->description << "\n" << wrong << "\n";
  std::abort();
}

}  // namespace
}  // namespace riffle::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  riffle::test::Reader reader(data, size);
  riffle::test::plan_and_run(reader);
  return 0;
}
