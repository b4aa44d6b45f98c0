#include "operators/composite.h"

#include <cinttypes>
#include <cstring>
#include <new>
#include <utility>

#include "operators/conversion.h"
#include "operators/error.h"
#include "operators/padding.h"
#include "operators/positions.h"
#include "operators/selection.h"
#include "operators/steps.h"

namespace riffle::detail {
namespace {

// A shape as three digits: the axes inside one axis, that axis, and those outside it.
struct Around {
  Around(const Dims& shape, size_t axis) {
    for (size_t i = 0; i < shape.size(); ++i) (i < axis ? outer : i == axis ? extent : inner) *= shape[i];
  }

  // Into a tensor whose axis has another extent, and is walked with this step.
  Digits into(int64_t new_extent, int64_t step = 1) const {
    return {{inner, 1}, {extent, inner * step}, {outer, inner * new_extent}};
  }

  int64_t inner = 1, extent = 1, outer = 1;
};

Status fused(bool is_one_pass) { return is_one_pass ? Status() : no_single_pass(); }

// Kernels take padding in words of up to 4 bytes.
void add_fill_in_words(Part part, int word, std::vector<Part>& parts) {
  const int words = part.nest.width / word;
  const ElementBytes element = part.fill;
  part.nest.width = word;
  part.nest.base[kOut] *= words;
  for (Loop& loop : part.nest.loops) loop.stride[kOut] *= words;
  if (std::memcmp(&element[0], &element[word], static_cast<size_t>(words - 1) * word) == 0) {
    part.nest.loops.push_back({words, {0, 1}});
    return parts.push_back(part);
  }
  for (size_t i = 0; i < static_cast<size_t>(words); ++i, ++part.nest.base[kOut]) {
    std::memcpy(part.fill.data(), &element[i * word], word);
    parts.push_back(part);
  }
}

// Gives a part's nest its widths and its number.
void add_finished(Part part, std::vector<Part>& parts) {
  const Pointwise& p = part.pointwise;
  Nest& nest = part.nest;
  nest.width = static_cast<int>(size_of(p.from));
  if (part.conversions > 0 || (part.is_fill() && p.rectifies)) {
    nest.converted_width = static_cast<int>(size_of(p.to));
    finish_formulas(part);
  } else if (p.rectifies) {
    nest.number = number_of(p.from);
  } else if (part.is_fill()) {
    return add_fill_in_words(part, std::min(alignment_of(p.from), 4), parts);
  } else if (nest.width != alignment_of(p.from)) {
    split_complex_numbers(nest);
  }
  parts.push_back(part);
}

class Composer {
 public:
  // Without `with_parts` it only follows the type and the shape.
  Composer(const Problem& problem, Description& description, bool with_parts)
      : problem_(problem),
        description_(description),
        footprint_(description.footprint),
        shape_(description.shape),
        dtype_(description.dtype),
        with_parts_(with_parts) {}

  Status steps() {
    const TensorDesc& input = *problem_.input;
    RIFFLE_TRY(check_tensor("the input", input, footprint_.span[kIn]));
    footprint_.image[kIn] = input.storage == Storage::image;
    footprint_.composite = true;
    footprint_.spacing[kIn].set(input);
    footprint_.alignment = alignment_of(input.dtype);
    dtype_ = input.dtype;
    shape_ = input.shape;
    add_part(Part::kInput, shape_, strides_of(input), 0);
    for (size_t i = 0; i < problem_.step_count; ++i) {
      const Step& step = problem_.steps[i];
      first_extra_ = static_cast<int>(footprint_.extras.size());
      Status status = step.op == Operator::concat && i > 0 ? invalid("a concat can only start a chain")
                                                           : add_extras(step);
      if (status.ok()) status = apply(step);
      if (!status.ok()) return within_step(problem_, i, status);
    }
    return {};
  }

  Status output() {
    const TensorDesc output = problem_.output != nullptr ? *problem_.output : TensorDesc(dtype_, shape_);
    RIFFLE_TRY(check_like("the output", output, dtype_, shape_, footprint_.span[kOut]));
    footprint_.image[kOut] = output.storage == Storage::image;
    footprint_.spacing[kOut].set(output);
    footprint_.out_alignment = alignment_of(dtype_);
    description_.nest.empty = parts_.empty();
    if (parts_.empty()) return {};
    RIFFLE_TRY(check_distinct("the output", output));
    if (!recount(parts_, digits_of(shape_, strides_of(output)), 0, kOut))
      return no_single_pass_into_output(problem_);
    std::vector<Part>& finished = description_.parts;
    for (Part& part : parts_) {
      part.nest.can_read_on = can_read_on(part);
      add_finished(part, finished);
    }
    const auto is_smaller = [](const Part& a, const Part& b) {
      return std::pair(!a.is_fill(), a.nest.loops.points()) < std::pair(!b.is_fill(), b.nest.loops.points());
    };
    std::iter_swap(finished.begin(), std::max_element(finished.begin(), finished.end(), is_smaller));
    description_.nest = finished[0].nest;
    return {};
  }

 private:
  bool can_read_on(const Part& part) const {
    if (part.is_fill()) return false;
    int64_t highest = part.nest.base[kIn];
    for (const Loop& loop : part.nest.loops)
      highest += (loop.extent - 1) * std::max<int64_t>(loop.stride[kIn], 0);
    const Span span =
        part.source == Part::kInput ? footprint_.span[kIn] : footprint_.extras[part.source].span;
    return highest + 1 < span.high / static_cast<int64_t>(size_of(part.pointwise.from));
  }

  // A box of the current tensor, from the position `first` on. Null if it is empty.
  Part* add_part(int source, const Dims& box, const Dims& source_strides, int64_t first) {
    if (!with_parts_ || element_count(box) == 0) return nullptr;
    Part& part = parts_.emplace_back();
    part.source = source;
    part.pointwise.from = part.pointwise.to = dtype_;
    part.nest.base[kOut] = first;
    const Dims positions = dense_strides(shape_);
    for (size_t axis = box.size(); axis-- > 0;) {
      if (box[axis] > 1) part.nest.loops.push_back({box[axis], {source_strides[axis], positions[axis]}});
    }
    return &part;
  }

  Status add_extras(const Step& step) {
    for (const auto& [name, desc] : tensors_of(step)) {
      Extra extra{name, alignment_of(desc.dtype), step.op == Operator::concat,
                  desc.storage == Storage::image};
      RIFFLE_TRY(check_tensor(name, desc, extra.span));
      extra.spacing.set(desc);
      footprint_.extras.push_back(extra);
    }
    return {};
  }

  Status apply(const Step& step) {
    if (converts(step.op)) return convert(step);
    if (selects(step.op)) return keep(step);
    switch (step.op) {
      case Operator::prelu:
        return rectify(step);
      case Operator::pad:
        return pad(step);
      case Operator::concat:
        return concat(step);
      case Operator::pack_channels:
      case Operator::unpack_channels: {
        std::vector<Step> simpler;
        RIFFLE_TRY(spell_packing(step, dtype_, shape_, simpler));
        for (const Step& each : simpler) RIFFLE_TRY(apply(each));
        return {};
      }
      default:
        return permute(step);
    }
  }

  Status permute(const Step& step) {
    Rearrangement r;
    RIFFLE_TRY(rearrange(step, dtype_, shape_, r));
    if (r.count == 0 || parts_.empty()) return {};
    Digits digits(r.count);
    int64_t stride = 1;
    for (int i = r.count; i-- > 0;) {
      digits[r.count - 1 - r.order[i]] = {r.extent[r.order[i]], stride};
      stride *= r.extent[r.order[i]];
    }
    return fused(recount(parts_, digits, 0, kOut));
  }

  Status keep(const Step& step) {
    const Dims before = shape_;
    Selection s{};
    RIFFLE_TRY(select(step, shape_, s));
    if (s.count == 0) parts_.clear();
    const Around a(before, s.axis);
    if (s.step < 0) {
      RIFFLE_TRY(fused(recount(parts_, a.into(a.extent, -1), (a.extent - 1) * a.inner, kOut)));
      s = {s.axis, a.extent - 1 - s.first, s.count, -s.step};
    }
    // The axis becomes `count` turns of `step` indices, and the first of each turn stays.
    const Digits turns{{a.inner, 1}, {s.step, 0}, {s.count * a.outer, a.inner}};
    return fused(clip(parts_, a.inner, a.extent, s.first, s.first + (s.count - 1) * s.step + 1) &&
                 recount(parts_, a.into(s.count * s.step), -s.first * a.inner, kOut) &&
                 clip(parts_, a.inner, s.step, 0, 1) && recount(parts_, turns, 0, kOut));
  }

  // Lengthens an axis. What was there then starts at the index `before`.
  Status lengthen(size_t axis, int64_t before, int64_t after) {
    const Around a(shape_, axis);
    int64_t& extent = shape_[axis];
    if (__builtin_add_overflow(extent, before, &extent) || __builtin_add_overflow(extent, after, &extent))
      return invalid("the size of the result overflows");
    Span span;
    RIFFLE_TRY(check_tensor("the result", {dtype_, shape_}, span));
    return fused(recount(parts_, a.into(extent), before * a.inner, kOut));
  }

  Status pad(const Step& step) {
    size_t axis = 0;
    ElementBytes element;
    const int64_t before = step.list[0];
    const int64_t after = step.list[1];
    RIFFLE_TRY(find_axis(step.count, shape_, axis));
    if (before < 0 || after < 0)
      return invalid("%s is %" PRId64 "; expected 0 or more", before < 0 ? "before" : "after",
                     before < 0 ? before : after);
    RIFFLE_TRY(encode_padding(step.value, dtype_, element));
    RIFFLE_TRY(lengthen(axis, before, after));
    Dims box = shape_;
    for (const auto& [first, count] :
         {std::pair<int64_t, int64_t>(0, before), {shape_[axis] - after, after}}) {
      box[axis] = count;
      if (Part* part = add_part(Part::kFill, box, no_strides(), first * Around(shape_, axis).inner))
        part->fill = element;
    }
    return {};
  }

  Status concat(const Step& step) {
    if (step.others.size() >= kMostInputs)
      return invalid("there are %zu inputs; the most is %zu", step.others.size() + 1, kMostInputs);
    size_t axis = 0;
    RIFFLE_TRY(find_axis(step.count, shape_, axis));
    int source = first_extra_;
    for (const TensorDesc& input : step.others) {
      Dims expected = shape_;
      if (axis < input.shape.size()) expected[axis] = input.shape[axis];
      Span span;
      RIFFLE_TRY(check_like(footprint_.extras[source].name, input, dtype_, expected, span));
      const Around before(shape_, axis);
      RIFFLE_TRY(lengthen(axis, 0, input.shape[axis]));
      add_part(source++, input.shape, strides_of(input), before.extent * before.inner);
    }
    return {};
  }

  // The index of a step's parameters has these strides along the axes. Any earlier ones must have it too.
  Status index_parameters(const Dims& strides) {
    constexpr Operand kNewIndex = kGrad;  // free in a forward nest
    RIFFLE_TRY(fused(recount(parts_, digits_of(shape_, strides), 0, kNewIndex)));
    for (Part& part : parts_) {
      const Term* terms = part.pointwise.terms;
      const bool is_taken = std::any_of(terms, terms + kTerms, [](const Term& term) { return term.varies; });
      bool agrees = true;
      const auto take = [&](int64_t* counts) {
        agrees = agrees && counts[kSlope] == counts[kNewIndex];
        counts[kSlope] = std::exchange(counts[kNewIndex], 0);
      };
      take(part.nest.base);
      for (Loop& loop : part.nest.loops) take(loop.stride);
      if (is_taken && !agrees) {
        return {Code::unsupported,
                "the parameters of one pass lie along one axis, and earlier ones lie along another; cut the "
                "chain before this step"};
      }
    }
    return {};
  }

  Dims no_strides() const {
    Dims strides = shape_;
    for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] = 0;
    return strides;
  }

  Status convert(const Step& step) {
    std::optional<size_t> axis;
    RIFFLE_TRY(check_conversion(step, dtype_, shape_, axis));
    dtype_ = step.conversion->dtype;
    Span span;
    RIFFLE_TRY(check_tensor("the result", {dtype_, shape_}, span));
    if (axis) {
      Dims strides = no_strides();
      strides[*axis] = 1;
      RIFFLE_TRY(index_parameters(strides));
    }
    for (Part& part : parts_) RIFFLE_TRY(add_conversion(step, first_extra_, part));
    return {};
  }

  Status rectify(const Step& step) {
    Dims slope_axes;
    RIFFLE_TRY(match_slope(step, dtype_, shape_, slope_axes));
    const Dims slope_strides = strides_of(step.slope);
    Dims strides = no_strides();
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      if (slope_axes[axis] >= 0) strides[axis] = slope_strides[slope_axes[axis]];
    }
    if (element_count(step.slope.shape) > 1) RIFFLE_TRY(index_parameters(strides));
    for (Part& part : parts_) RIFFLE_TRY(add_prelu(step, first_extra_, part));
    return {};
  }

  const Problem& problem_;
  Description& description_;
  Footprint& footprint_;
  Dims& shape_;
  DType& dtype_;
  bool with_parts_;
  std::vector<Part> parts_;
  int first_extra_ = 0;  // of the current step
};

Status out_of_memory() { return {Code::out_of_memory, "out of memory"}; }

}  // namespace

Status describe_composite(const Problem& problem, Description& description) noexcept try {
  Composer composer(problem, description, true);
  RIFFLE_TRY(composer.steps());
  return composer.output();
} catch (const std::bad_alloc&) {
  return out_of_memory();
}

Status outline_composite(const Problem& problem, Description& description) noexcept try {
  return Composer(problem, description, false).steps();
} catch (const std::bad_alloc&) {
  return out_of_memory();
}

}  // namespace riffle::detail
