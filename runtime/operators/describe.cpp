#include "operators/describe.h"

#include <cinttypes>

#include "operators/composite.h"
#include "operators/error.h"
#include "operators/selection.h"
#include "operators/steps.h"

namespace riffle::detail {
namespace {

// Another way to count the same elements in row-major order, with one stride for each count.
//
// It does for one nest what recount() in positions.h does for a list of parts. The nest's loops always cover
// the whole tensor in its order, so they only have to be split. That needs no allocation, which one-shot
// calls count on.
class Axes {
 public:
  Axes() {}  // NOLINT(modernize-use-equals-default): as for Loops
  Axes(const Dims& shape, const Dims& strides) {
    for (size_t axis = shape.size(); axis-- > 0;) add_outer(shape[axis], strides[axis]);
  }

  void add_outer(int64_t extent, int64_t stride) {
    if (extent == 1) return;
    if (count_ > 0 && stride == axes_[count_ - 1].stride * axes_[count_ - 1].extent) {
      axes_[count_ - 1].extent *= extent;
    } else {
      axes_[count_++] = {extent, stride};
    }
  }

  // Splits the loops wherever an axis ends, and gives them the axes' strides. False if an axis ends
  // somewhere that no split reaches, as a 2 does in a loop of 3.
  bool attach(Operand operand, Loops& loops) const {
    for (Loop& loop : loops) loop.stride[operand] = 0;
    loops.merge();
    Loops split;
    int next = 0;
    Axis axis{1, 0};
    for (Loop loop : loops) {
      while (loop.extent > 1) {
        if (axis.extent == 1) axis = axes_[next++];
        const int64_t common = std::min(loop.extent, axis.extent);
        const int64_t larger = std::max(loop.extent, axis.extent);
        const int64_t rest = larger == common ? 1 : larger / common;
        if (rest * common != larger) return false;
        split.push_back(loop);
        split.back().extent = common;
        split.back().stride[operand] = axis.stride;
        loop.extent = loop.extent == common ? 1 : rest;
        for (int64_t& stride : loop.stride) stride *= common;
        axis = {axis.extent == common ? 1 : rest, axis.stride * common};
      }
    }
    loops = split;
    return true;
  }

 private:
  struct Axis {
    int64_t extent, stride;
  };
  int count_ = 0;
  Axis axes_[Rearrangement::kMaxPieces];
};

// Puts the loops into the result's row-major order.
bool apply(const Rearrangement& r, Loops& loops) {
  int64_t position[Rearrangement::kMaxPieces];
  int64_t stride = 1;
  for (int i = r.count; i-- > 0;) {
    position[r.order[i]] = stride;
    stride *= r.extent[r.order[i]];
  }
  Axes axes;
  for (int i = r.count; i-- > 0;)
    axes.add_outer(r.extent[i], position[i]);  // NOLINT(clang-analyzer-core.CallAndMessage)
  if (!axes.attach(kOut, loops)) return false;
  loops.sort(kOut);
  return true;
}

// With a slope's strides. `slope_axes` is as match_slope gives it.
Axes along(const Dims& shape, const Dims& slope_axes, const Dims& strides) {
  Axes axes;
  for (size_t i = shape.size(); i-- > 0;)
    axes.add_outer(shape[i], slope_axes[i] < 0 ? 0 : strides[slope_axes[i]]);
  return axes;
}

// With a stride of 1 along that axis, and of 0 along the others.
Axes only(size_t axis, const Dims& shape) {
  Axes axes;
  for (size_t i = shape.size(); i-- > 0;) axes.add_outer(shape[i], i == axis ? 1 : 0);
  return axes;
}

class Describer {
 public:
  // Without `with_loops` it only follows the shape.
  Describer(const Problem& problem, Description& description, bool with_loops)
      : problem_(problem),
        footprint_(description.footprint),
        nest_(description.nest),
        shape_(description.shape),
        dtype_(problem.input->dtype),
        with_loops_(with_loops) {
    description.dtype = dtype_;
    footprint_.backward = nest_.backward = problem.backward();
  }

  Status all() {
    RIFFLE_TRY(steps());
    return outputs();
  }

  Status steps() {
    const TensorDesc& input = *problem_.input;
    RIFFLE_TRY(check_tensor(footprint_.name_of(kIn), input, footprint_.span[kIn]));
    footprint_.spacing[kIn].set(input);
    footprint_.image[kIn] = input.storage == Storage::image;
    footprint_.alignment = footprint_.out_alignment = alignment_of(dtype_);
    nest_.width = static_cast<int>(size_of(dtype_));
    nest_.empty = footprint_.span[kIn].empty();
    with_loops_ = with_loops_ && !nest_.empty;
    shape_ = input.shape;
    if (with_loops_ && input.strides.empty()) nest_.loops.push_back({element_count(shape_), {1}});
    for (size_t axis = input.strides.size(); with_loops_ && axis-- > 0;) {
      nest_.loops.push_back({shape_[axis], {shape_[axis] == 1 ? 0 : input.strides[axis]}});
    }
    for (size_t i = 0; i < problem_.step_count; ++i) {
      const Status status = step(i);
      if (!status.ok()) return within_step(problem_, i, status);
    }
    return {};
  }

  Status outputs() {
    nest_.writes_out = !nest_.backward || problem_.output != nullptr;
    if (problem_.output != nullptr) {
      RIFFLE_TRY(add(kOut, *problem_.output));
    } else if (nest_.writes_out) {
      RIFFLE_TRY(add(kOut, {dtype_, shape_}));
    }
    if (nest_.backward) RIFFLE_TRY(gradients());
    const Operand source = nest_.backward ? kGrad : kIn;
    footprint_.may_run_in_place =
        nest_.number != Number::bits && !footprint_.image[kIn] && !footprint_.image[kOut] &&
        nest_.base[kIn] == 0 && element_count(shape_) == element_count(problem_.input->shape) &&
        std::all_of(nest_.loops.begin(), nest_.loops.end(),
                    [&](const Loop& loop) { return loop.stride[source] == loop.stride[kOut]; });
    if (nest_.width != footprint_.alignment && !nest_.empty) split_complex_numbers(nest_);
    return {};
  }

 private:
  Status step(size_t i) {
    const Step& step = problem_.steps[i];
    bool fused = true;
    if (step.op == Operator::prelu || step.op == Operator::prelu_backward) {
      if (nest_.number != Number::bits && with_loops_) {
        return {Code::unsupported, "a chain has at most one PReLU; cut the chain before this step"};
      }
      RIFFLE_TRY(check_tensor("slope", step.slope, footprint_.span[kSlope]));
      RIFFLE_TRY(match_slope(step, dtype_, shape_, slope_axes_));
      footprint_.spacing[kSlope].set(step.slope);
      footprint_.image[kSlope] = step.slope.storage == Storage::image;
      nest_.number = number_of(dtype_);
      fused = !with_loops_ || along(shape_, slope_axes_, strides_of(step.slope)).attach(kSlope, nest_.loops);
    } else if (selects(step.op)) {
      const Dims before = shape_;
      Selection selection{};
      RIFFLE_TRY(select(step, shape_, selection));
      if (selection.count == 0) become_empty();
      fused = !with_loops_ ||
              (only(selection.axis, before).attach(kOut, nest_.loops) && restrict_to(selection, nest_));
    } else {
      Rearrangement rearrangement;
      RIFFLE_TRY(rearrange(step, dtype_, shape_, rearrangement));
      fused = !with_loops_ || rearrangement.count == 0 || apply(rearrangement, nest_.loops);
    }
    return fused ? Status() : no_single_pass();
  }

  void become_empty() {
    nest_.empty = true;
    nest_.loops.truncate(0);
    with_loops_ = false;
  }

  // A tensor of the result's shape.
  Status add(Operand operand, const TensorDesc& tensor) {
    const char* name = footprint_.name_of(operand);
    RIFFLE_TRY(check_like(name, tensor, dtype_, shape_, footprint_.span[operand]));
    footprint_.spacing[operand].set(tensor);
    footprint_.image[operand] = tensor.storage == Storage::image;
    if (nest_.empty) return {};
    if (operand == kOut) RIFFLE_TRY(check_distinct(name, tensor));
    Axes axes;
    if (footprint_.image[operand]) {
      const ImageShape image(shape_);
      if (image.width() > kMaxImageSide || image.height() > kMaxImageSide) {
        return invalid("%s is an image of %" PRId64 " x %" PRId64 " pixels, which no device has", name,
                       image.width(), image.height());
      }
      axes = Axes({image.n, image.c, image.h, image.w},
                  {image.h * kImageRowStride, kImageChannelStride, kImageRowStride, 1});
    } else if (tensor.strides.empty()) {
      axes.add_outer(element_count(shape_), 1);
    } else {
      axes = Axes(shape_, tensor.strides);
    }
    return axes.attach(operand, nest_.loops) ? Status() : no_single_pass_into_output(problem_);
  }

  Status gradients() {
    RIFFLE_TRY(add(kGrad, *problem_.dy));
    const Dims& slope_shape = problem_.steps[0].slope.shape;
    nest_.writes_sums = problem_.dslope != nullptr;
    const TensorDesc dslope = nest_.writes_sums ? *problem_.dslope : TensorDesc(dtype_, slope_shape);
    if (nest_.writes_sums) {
      RIFFLE_TRY(check_like("dslope", dslope, dtype_, slope_shape, footprint_.span[kSums]));
      footprint_.spacing[kSums].set(dslope);
      footprint_.image[kSums] = dslope.storage == Storage::image;
      nest_.writes_sums = !footprint_.span[kSums].empty();
    }
    if (nest_.writes_sums) RIFFLE_TRY(check_distinct("dslope", dslope));
    for (int operand = 0; operand < kOperands; ++operand) {
      if (footprint_.image[operand])
        return error(Code::unsupported, "%s is an image; the gradients take buffers",
                     footprint_.name_of(operand));
    }
    const Dims strides = strides_of(dslope);
    // Each tensor has x's axes, so these always attach.
    if (!nest_.empty) along(shape_, slope_axes_, strides).attach(kSums, nest_.loops);
    for (size_t axis = slope_shape.size(); nest_.empty && nest_.writes_sums && axis-- > 0;) {
      if (slope_shape[axis] > 1) nest_.loops.push_back({slope_shape[axis], {0, 0, 0, 0, strides[axis]}});
    }
    return {};
  }

  const Problem& problem_;
  Footprint& footprint_;
  Nest& nest_;
  Dims& shape_;
  DType dtype_;
  bool with_loops_;
  Dims slope_axes_;
};

}  // namespace

const char* Footprint::name_of(int operand) const {
  static constexpr const char* kNames[2][kOperands] = {{"the input", "the output", "slope", "", ""},
                                                       {"x", "dx", "slope", "dy", "dslope"}};
  return kNames[backward ? 1 : 0][operand];
}

const char* Footprint::first_image() const {
  for (int operand = 0; operand < kOperands; ++operand) {
    if (image[operand]) return name_of(operand);
  }
  const auto found = std::find_if(extras.begin(), extras.end(), [](const Extra& e) { return e.is_image; });
  return found == extras.end() ? nullptr : found->name;
}

Status describe(const Problem& problem, Description& description) noexcept {
  description.footprint.name = name_of(problem);
  const Status status = problem.is_composite() ? describe_composite(problem, description)
                                               : Describer(problem, description, true).all();
  return status.ok() ? status : within(description.footprint.name, status);
}

Result<TensorDesc> output_of(const Problem& problem) noexcept {
  Description description;
  const Status status = problem.is_composite() ? outline_composite(problem, description)
                                               : Describer(problem, description, false).steps();
  if (!status.ok()) return within(name_of(problem), status);
  return TensorDesc(description.dtype, description.shape);
}

}  // namespace riffle::detail
