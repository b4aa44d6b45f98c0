// A blocked tensor is a strided one of shape [N, blocks, lanes, H, W], so its reorder is only a reshape in
// the chain. That fails where the last block is partly padding: 28 channels are a block of 16 lanes and a
// block of 12. Such a tensor is two boxes, each with its own plan, and nothing but a PReLU shares their pass.
#include "route.h"

#include <algorithm>
#include <cinttypes>

#include "operators/error.h"
#include "operators/legs.h"
#include "operators/steps.h"
#include "operators/tensors.h"

namespace riffle::ort {
namespace {

using namespace detail;

int64_t round_up(int64_t channels, int64_t block) { return divide_up(channels, block) * block; }

// Some channels of an NCHW tensor: `blocks` times `lanes` of them, from `first`.
struct Box {
  int64_t first, blocks, lanes;
};

// Those channels as [N, blocks, lanes, H, W], of a tensor with these strides.
TensorDesc view_of(const Box& box, DType dtype, const Dims& nchw, const Dims& strides) {
  return {dtype,
          {nchw[0], box.blocks, box.lanes, nchw[2], nchw[3]},
          {strides[0], box.lanes * strides[1], strides[1], strides[2], strides[3]}};
}

// The same, of a dense tensor in the layout of `block`. In each layout the box starts at `first` planes.
TensorDesc view_of(const Box& box, DType dtype, const Dims& nchw, int64_t block) {
  TensorDesc view = view_of(box, dtype, nchw, dense_strides(nchw));
  const int64_t plane = nchw[2] * nchw[3];
  if (block != 0) view.strides = {round_up(nchw[1], block) * plane, block * plane, 1, nchw[3] * block, block};
  return view;
}

// Those of a dense slope that is broadcast to rank 4.
Dims broadcast_strides(const Dims& slope) {
  const Dims dense = dense_strides(slope);
  Dims strides{0, 0, 0, 0};
  for (size_t i = 0; i < slope.size(); ++i) strides[4 - slope.size() + i] = slope[i] == 1 ? 0 : dense[i];
  return strides;
}

// ONNX's Reshape copies the input's extent for a 0, unless `allows_zero`.
Status read_shape(const TensorView& given, bool allows_zero, const Dims& input, Dims& shape) {
  if (given.dtype != i64 || given.shape.size() != 1) {
    return invalid("Reshape: the shape has type %s and rank %zu; expected a list of i64",
                   name_of(given.dtype), given.shape.size());
  }
  shape = {static_cast<const int64_t*>(given.data), static_cast<size_t>(given.shape[0])};
  for (size_t axis = 0; axis < std::min(shape.size(), kMaxRank); ++axis) {
    if (shape[axis] != 0 || allows_zero) continue;
    if (axis >= input.size()) {
      return invalid("Reshape: the shape %s copies axis %zu, which %s lacks", ListText(shape).c_str(), axis,
                     ListText(input).c_str());
    }
    shape[axis] = input[axis];
  }
  return {};
}

class Router {
 public:
  Router(const Recipe& recipe, const std::vector<TensorView>& inputs, Route& route)
      : recipe_(recipe),
        inputs_(inputs),
        route_(route),
        first_type_(inputs[0].dtype),
        last_type_(first_type_) {}

  Status make() {
    RIFFLE_TRY(follow_shapes());
    route_.output_shape = last_shape_;
    if (recipe_.output_block != 0) route_.output_shape[1] = round_up(last_shape_[1], recipe_.output_block);
    route_.output_type = last_type_;
    if (element_count(last_shape_) == 0) return {};

    const bool boxes_in = has_two_boxes(first_shape_, recipe_.input_block);
    const bool boxes_out = recipe_.output_block != 0 && last_shape_[1] % recipe_.output_block != 0;
    const bool only_rectifies = steps_.size() == 1 && steps_[0].op == Operator::prelu;
    if (only_rectifies && (boxes_in || boxes_out))
      return add_boxes(first_shape_, recipe_.input_block, steps_.data(), recipe_.output_block);

    if (boxes_in) RIFFLE_TRY(add_boxes(first_shape_, recipe_.input_block, nullptr, 0));
    RIFFLE_TRY(add_legs(boxes_in ? 0 : recipe_.input_block, boxes_out ? 0 : recipe_.output_block));
    return boxes_out ? add_boxes(last_shape_, 0, nullptr, recipe_.output_block) : Status();
  }

 private:
  static bool has_two_boxes(const Dims& nchw, int64_t block) {
    return block != 0 && nchw[1] > block && nchw[1] % block != 0;
  }

  static Status check_image(const char* step, const Dims& shape) {
    if (shape.size() == 4) return {};
    return invalid("%s: the input has shape %s; expected rank 4", step, ListText(shape).c_str());
  }

  Status read_first_shape() {
    first_shape_ = inputs_[0].shape;
    if (recipe_.input_block == 0) return {};
    RIFFLE_TRY(check_image("from_blocks", first_shape_));
    const int64_t channels = recipe_.input_channels;
    if (channels > first_shape_[1] || first_shape_[1] != round_up(channels, recipe_.input_block)) {
      return invalid("from_blocks: the input has shape %s; expected %" PRId64
                     " channels in blocks of %" PRId64,
                     ListText(first_shape_).c_str(), channels, recipe_.input_block);
    }
    first_shape_[1] = channels;
    return {};
  }

  void make_room(const TensorDesc& between) {
    route_.plain_bytes = std::max(route_.plain_bytes, element_count(between.shape) * size_of(between.dtype));
  }

  // Completes the steps from the inputs, and checks them.
  Status follow_shapes() {
    RIFFLE_TRY(read_first_shape());
    last_shape_ = first_shape_;
    make_room({first_type_, first_shape_});
    steps_ = recipe_.steps;
    auto operand = inputs_.begin() + 1;
    for (Step& step : steps_) {
      if (step.op == Operator::reshape) {
        RIFFLE_TRY(read_shape(*operand++, step.count != 0, last_shape_, step.list));
      } else if (step.op == Operator::prelu) {
        step.slope = {operand->dtype, operand->shape};
        ++operand;
      } else if (step.op == Operator::concat) {
        for (TensorDesc& other : step.others) {
          other = {operand->dtype, operand->shape};
          ++operand;
        }
      } else if (step.conversion) {
        Conversion& c = *step.conversion;
        if (c.scale.is_array() && operand->dtype != f32)
          return invalid("%s: the scale has type %s; expected f32", name_of(step.op),
                         name_of(operand->dtype));
        for (Values* values : {&c.scale, &c.shift}) {
          if (values->is_array()) *values = Values::array(element_count(operand++->shape));
        }
      } else if (step.op != Operator::transpose) {
        RIFFLE_TRY(check_image(name_of(step.op), last_shape_));
      }
      const TensorDesc input(last_type_, last_shape_);
      const Result<TensorDesc> output = output_of({&input, &step, 1});
      RIFFLE_TRY(output.status());
      last_shape_ = output->shape;
      last_type_ = output->dtype;
      make_room(*output);
    }
    return recipe_.output_block == 0 ? Status() : check_image("to_blocks", last_shape_);
  }

  static Status plan(Problem problem, Part& part) {
    problem.read_next = true;
    const auto made = make_plan(problem, Cpu{});
    part.plan = *made;
    return made.status();
  }

  // One pass from one layout into another, through `prelu` if that is not null.
  Status add_boxes(const Dims& nchw, int64_t input_block, const Step* prelu, int64_t output_block) {
    if (input_block != 0 && output_block != 0 && input_block != output_block)
      return invalid("to_blocks: the block is %" PRId64 "; expected from_blocks's", output_block);
    const int64_t block = std::max(input_block, output_block);
    const int64_t whole = nchw[1] / block;
    const DType dtype = input_block != 0 ? first_type_ : last_type_;
    const auto width = static_cast<int64_t>(size_of(dtype));
    const int64_t plane = nchw[2] * nchw[3] * width;
    Pass& pass = route_.passes.emplace_back();
    if (output_block != 0)
      pass.padding = {nchw[0], whole * block * plane, block * plane, (whole + 1) * block * plane};
    for (const Box& box : {Box{0, whole, block}, Box{whole * block, 1, nchw[1] % block}}) {
      if (box.blocks == 0) continue;
      Part& part = pass.parts.emplace_back();
      part.input_offset = part.output_offset = box.first * plane;
      Step step = make_step(Operator::transpose, {0, 1, 2, 3, 4});
      if (prelu != nullptr) {
        const Dims strides = broadcast_strides(prelu->slope.shape);
        step = *prelu;
        step.slope = view_of(box, dtype, nchw, strides);
        part.end_array = 1;
        part.slope_offset = box.first * strides[1] * width;
      }
      const TensorDesc input = view_of(box, dtype, nchw, input_block);
      const TensorDesc output = view_of(box, dtype, nchw, output_block);
      RIFFLE_TRY(plan({&input, &step, 1, &output}, part));
    }
    return {};
  }

  // The steps in the fewest passes, between tensors that are plain or one box.
  Status add_legs(int64_t input_block, int64_t output_block) {
    const auto tensor_of = [](DType dtype, const Dims& shape, int64_t block) -> TensorDesc {
      if (block == 0) return {dtype, shape};
      const int64_t lanes = std::min(shape[1], block);
      return view_of({0, shape[1] / lanes, lanes}, dtype, shape, block);
    };
    const TensorDesc input = tensor_of(first_type_, first_shape_, input_block);
    const TensorDesc output = tensor_of(last_type_, last_shape_, output_block);
    std::vector<Step> steps;
    if (input_block != 0) steps.push_back(make_step(Operator::reshape, first_shape_));
    steps.insert(steps.end(), steps_.begin(), steps_.end());
    steps.push_back(make_step(Operator::reshape, output.shape));
    const Result<std::vector<Leg>> legs = cut_into_legs(input, steps, output, 1);
    RIFFLE_TRY(legs.status());
    for (const Leg& leg : *legs) {
      Part& part = route_.passes.emplace_back().parts.emplace_back();
      part.first_array = leg.first_array;
      part.end_array = leg.end_array;
      RIFFLE_TRY(plan(leg.problem(), part));
    }
    return {};
  }

  const Recipe& recipe_;
  const std::vector<TensorView>& inputs_;
  Route& route_;
  DType first_type_, last_type_;
  std::vector<Step> steps_;
  Dims first_shape_, last_shape_;  // with no padding
};

}  // namespace

std::vector<int64_t> key_of(const Recipe& recipe, const std::vector<TensorView>& inputs) {
  std::vector<int64_t> key;
  key.reserve(8 * inputs.size());
  for (const TensorView& input : inputs) {
    key.insert(key.end(), {input.dtype, static_cast<int64_t>(input.shape.size())});
    key.insert(key.end(), input.shape.begin(), input.shape.end());
    if (recipe.inputs[&input - inputs.data()] == Recipe::Input::shape && input.dtype == i64) {
      const auto* values = static_cast<const int64_t*>(input.data);
      key.insert(key.end(), values, values + element_count(input.shape));
    }
  }
  return key;
}

Status make_route(const Recipe& recipe, const std::vector<TensorView>& inputs, Route& route) {
  return Router(recipe, inputs, route).make();
}

}  // namespace riffle::ort
