#include "operators/legs.h"

#include <optional>

#include "operators/describe.h"
#include "operators/error.h"
#include "operators/selection.h"
#include "operators/steps.h"

namespace riffle::detail {
namespace {

Dims with(Dims values, int64_t last) {
  values.push_back(last);
  return values;
}

void add_byte_axis(TensorDesc& tensor, int64_t bytes) {
  tensor.shape.push_back(bytes);
  if (!tensor.strides.empty()) tensor.strides.push_back(1);
}

// Spells a valid step so that it carries along one more axis, for an element's bytes. `shape` has none, and
// becomes the result's.
void add_with_byte_axis(const Step& step, int64_t bytes, Dims& shape, std::vector<Step>& steps) {
  if (step.op == Operator::pack_channels || step.op == Operator::unpack_channels) {
    std::vector<Step> simpler;
    (void)spell_packing(step, u8, shape, simpler);
    for (const Step& each : simpler) add_with_byte_axis(each, bytes, shape, steps);
  } else if (selects(step.op) || step.op == Operator::pad || step.op == Operator::concat) {
    if (!steps.empty()) steps.push_back(make_step(Operator::reshape, with(shape, bytes)));
    Step& longer = steps.emplace_back(step);
    if (step.count < 0) --longer.count;
    for (TensorDesc& input : longer.others) add_byte_axis(input, bytes);
    const TensorDesc before(u8, shape);
    shape = output_of({&before, &step, 1})->shape;
  } else if (Rearrangement r; rearrange(step, u8, shape, r).ok() && r.count != 0) {
    const auto count = static_cast<size_t>(r.count);
    steps.push_back(make_step(Operator::reshape, with({r.extent, count}, bytes)));
    steps.push_back(make_step(Operator::transpose, with({r.order, count}, r.count)));
  } else {
    steps.push_back(make_step(Operator::reshape, with(shape, bytes)));
  }
}

void add_byte_axis(Leg& leg, int64_t bytes) {
  std::vector<Step> steps;
  Dims shape = leg.input.shape;
  for (const Step& step : leg.steps) add_with_byte_axis(step, bytes, shape, steps);
  steps.push_back(make_step(Operator::reshape, with(shape, bytes)));
  leg.steps = std::move(steps);
  add_byte_axis(leg.input, bytes);
  add_byte_axis(leg.output, bytes);
}

}  // namespace

// The shortest path, breadth first. Stop 0 is the input, stop 1 + i is a dense tensor after i steps, and the
// last stop is the output. Taking as many steps as fit each time is not enough: a step may undo the one
// before it.
Result<std::vector<Leg>> cut_into_legs(const TensorDesc& input, const std::vector<Step>& steps,
                                       const TensorDesc& output, int64_t run_bytes) {
  const Problem whole{&input, steps.data(), steps.size()};
  const Result<TensorDesc> result = output_of(whole);
  RIFFLE_TRY(result.status());
  Span span;
  if (const Status status = check_like("the output", output, result->dtype, result->shape, span);
      !status.ok())
    return within(name_of(whole), status);

  const size_t last_stop = steps.size() + 2;
  const auto steps_before = [&](size_t stop) { return stop == 0 ? 0 : std::min(stop - 1, steps.size()); };
  const auto arrays_before = [&](size_t stop) {
    size_t count = 0;
    for (size_t i = 0; i < steps_before(stop); ++i) count += tensors_of(steps[i]).size();
    return count;
  };
  const auto tensor_at = [&](size_t stop) {
    return stop == 0 ? input : stop == last_stop ? output : *output_of({&input, steps.data(), stop - 1});
  };
  const auto leg_between = [&](size_t from, size_t to) {
    Leg leg{steps_before(from), steps_before(to), arrays_before(from),
            arrays_before(to),  tensor_at(from),  tensor_at(to)};
    leg.steps.assign(steps.data() + leg.first_step, steps.data() + leg.end_step);
    if (run_bytes != 1) add_byte_axis(leg, run_bytes);
    return leg;
  };

  std::vector<std::optional<size_t>> reached_from(last_stop + 1);
  std::vector<size_t> queue = {0};
  for (size_t next = 0; !reached_from[last_stop]; ++next) {
    const size_t from = queue.at(next);  // one step between dense tensors is always one pass
    for (size_t to = last_stop; to > from && !reached_from[last_stop]; --to) {
      if (reached_from[to]) continue;
      Description description;
      const Status status = describe(leg_between(from, to).problem(), description);
      if (status.code() == Code::unsupported) continue;
      RIFFLE_TRY(status);
      reached_from[to] = from;
      queue.push_back(to);
    }
  }
  std::vector<Leg> legs;
  for (size_t to = last_stop; to != 0; to = *reached_from[to])
    legs.insert(legs.begin(), leg_between(*reached_from[to], to));
  return legs;
}

}  // namespace riffle::detail
