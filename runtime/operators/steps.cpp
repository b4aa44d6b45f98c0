#include "operators/steps.h"

#include <algorithm>
#include <cinttypes>
#include <initializer_list>

#include "operators/error.h"
#include "operators/tensors.h"

namespace riffle::detail {
namespace {

void keep(const Dims& shape, size_t first, size_t last, Rearrangement& r) {
  for (size_t axis = first; axis < last; ++axis, ++r.count) {
    r.extent[r.count] = shape[axis];
    r.order[r.count] = r.count;
  }
}

// Appends pieces that come in the order `from` and leave in the order `to`. Both index `extents`.
void permute(const int64_t* extents, std::initializer_list<int> from, std::initializer_list<int> to,
             Rearrangement& r) {
  for (size_t i = 0; i < from.size(); ++i) {
    r.extent[r.count + i] = extents[from.begin()[i]];
    r.order[r.count + i] =
        r.count + static_cast<int>(std::find(from.begin(), from.end(), to.begin()[i]) - from.begin());
  }
  r.count += static_cast<int>(from.size());
}

Status check_layout(Layout layout) {
  if (layout == Layout::nchw || layout == Layout::nhwc) return {};
  return invalid("layout %d is unknown; expected nchw or nhwc", static_cast<int>(layout));
}

Status check_rank(const Dims& shape, size_t least) {
  if (shape.size() >= least) return {};
  return invalid("the input has rank %zu, with shape %s; expected rank %zu or more", shape.size(),
                 ListText(shape).c_str(), least);
}

Status reshape(const Dims& wanted, DType dtype, Dims& shape) {
  TensorDesc result(dtype, wanted);
  const size_t unknown = std::find(wanted.begin(), wanted.end(), -1) - wanted.begin();
  const bool infers = wanted.begin() + unknown != wanted.end();
  if (infers) result.shape[unknown] = 1;
  if (Span span; !check_tensor("", result, span).ok()) {
    return invalid(
        "shape %s needs at most %zu extents, none negative but for one -1, and a size that does not overflow",
        ListText(wanted).c_str(), kMaxRank);
  }
  const int64_t count = element_count(shape);
  const int64_t known = element_count(result.shape);
  if (infers && known != 0) result.shape[unknown] = count / known;
  if (element_count(result.shape) != count || (infers && known == 0)) {
    return invalid("shape %s does not fit the %" PRId64 " elements of %s", ListText(wanted).c_str(), count,
                   ListText(shape).c_str());
  }
  shape = result.shape;
  return {};
}

Status transpose(const Dims& perm, Dims& shape, Rearrangement& r) {
  const auto rank = static_cast<int64_t>(shape.size());
  if (!perm.empty() && perm.size() != shape.size()) {
    return invalid("perm %s has %zu axes; expected the input's rank, %" PRId64, ListText(perm).c_str(),
                   perm.size(), rank);
  }
  keep(shape, 0, rank, r);
  uint64_t seen = 0;
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t given = perm.empty() ? rank - 1 - i : perm[i];
    if (given < -rank || given >= rank) {
      return invalid("perm %s has the axis %" PRId64 ", which is out of range for rank %" PRId64,
                     ListText(perm).c_str(), given, rank);
    }
    const int axis = static_cast<int>(given < 0 ? given + rank : given);
    if ((seen >> axis & 1U) != 0) return invalid("perm %s repeats the axis %d", ListText(perm).c_str(), axis);
    seen |= uint64_t{1} << axis;
    r.order[i] = axis;
    shape[i] = r.extent[axis];
  }
  return {};
}

Status channel_shuffle(const Step& step, const Dims& shape, Rearrangement& r) {
  RIFFLE_TRY(check_layout(step.layout));
  RIFFLE_TRY(check_rank(shape, 2));
  const size_t axis = step.layout == Layout::nchw ? 1 : shape.size() - 1;
  if (step.count < 1) return invalid("groups is %" PRId64 "; expected 1 or more", step.count);
  if (shape[axis] % step.count != 0) {
    return invalid("%" PRId64 " channels are not divisible by groups = %" PRId64, shape[axis], step.count);
  }
  const int64_t extents[] = {step.count, shape[axis] / step.count};
  const int first = step.op == Operator::channel_shuffle ? 0 : 1;
  keep(shape, 0, axis, r);
  permute(extents, {first, 1 - first}, {1 - first, first}, r);
  keep(shape, axis + 1, shape.size(), r);
  return {};
}

Status pixel_shuffle(const Step& step, DType dtype, Dims& shape, Rearrangement& r) {
  RIFFLE_TRY(check_layout(step.layout));
  if (step.order != Order::crd && step.order != Order::dcr) {
    return invalid("order %d is unknown; expected crd or dcr", static_cast<int>(step.order));
  }
  RIFFLE_TRY(check_rank(shape, 3));
  const int64_t factor = step.count;
  if (factor < 1) return invalid("factor is %" PRId64 "; expected 1 or more", factor);
  int64_t square = 0;
  if (__builtin_mul_overflow(factor, factor, &square))
    return invalid("factor is %" PRId64 ", whose square overflows", factor);

  const bool planar = step.layout == Layout::nchw;
  const bool widens = step.op == Operator::pixel_shuffle;
  const size_t batch = shape.size() - 3;
  int64_t& channels = shape[batch + (planar ? 0 : 2)];
  int64_t& height = shape[batch + (planar ? 1 : 0)];
  int64_t& width = shape[batch + (planar ? 2 : 1)];
  if (widens && channels % square != 0) {
    return invalid("%" PRId64 " channels are not divisible by factor^2 = %" PRId64 " (factor is %" PRId64 ")",
                   channels, square, factor);
  }
  if (!widens && (height % factor != 0 || width % factor != 0)) {
    return invalid("height %" PRId64 " and width %" PRId64 " are not both divisible by factor = %" PRId64,
                   height, width, factor);
  }

  enum : int { c, i, j, h, w };
  const int64_t extents[] = {widens ? channels / square : channels, factor, factor,
                             widens ? height : height / factor, widens ? width : width / factor};
  using Pieces = std::initializer_list<int>;
  const Pieces deep[2][2] = {{{c, i, j, h, w}, {i, j, c, h, w}}, {{h, w, c, i, j}, {h, w, i, j, c}}};
  const Pieces wide[2] = {{c, h, i, w, j}, {h, i, w, j, c}};
  const Pieces& deep_order = deep[planar ? 0 : 1][step.order == Order::crd ? 0 : 1];
  const Pieces& wide_order = wide[planar ? 0 : 1];
  keep(shape, 0, batch, r);
  permute(extents, widens ? deep_order : wide_order, widens ? wide_order : deep_order, r);

  // Only an empty tensor can overflow here.
  const bool overflows = __builtin_mul_overflow(extents[c], widens ? 1 : square, &channels) ||
                         __builtin_mul_overflow(extents[h], widens ? factor : 1, &height) ||
                         __builtin_mul_overflow(extents[w], widens ? factor : 1, &width);
  if (Span span; overflows || !check_tensor("", {dtype, shape}, span).ok()) {
    return invalid("factor is %" PRId64 ", which overflows the output's size", factor);
  }
  return {};
}

Status pack_channels(int64_t block, DType dtype, const Dims& shape, std::vector<Step>& steps) {
  RIFFLE_TRY(check_rank(shape, 2));
  if (block < 1) return invalid("block is %" PRId64 "; expected 1 or more", block);
  const int64_t spare = (block - shape[1] % block) % block;
  Dims split{shape[0], shape[1] / block + (spare == 0 ? 0 : 1), block};
  Dims perm{0, 1};
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    split.push_back(shape[axis]);
    perm.push_back(static_cast<int64_t>(axis) + 1);
  }
  perm.push_back(2);
  Span span;
  RIFFLE_TRY(check_tensor("the result", {dtype, split}, span));
  steps = {make_pad(1, 0, spare, 0), make_step(Operator::reshape, split),
           make_step(Operator::transpose, perm)};
  return {};
}

Status unpack_channels(int64_t channels, const Dims& shape, std::vector<Step>& steps) {
  RIFFLE_TRY(check_rank(shape, 3));
  const size_t last = shape.size() - 1;
  const int64_t block = shape[last];
  const int64_t lanes = shape[1] * block;
  if (channels < 0 || channels > lanes || channels <= lanes - block) {
    return invalid("channels is %" PRId64 ", which does not pack into %" PRId64 " blocks of %" PRId64,
                   channels, shape[1], block);
  }
  Dims perm{0, 1, static_cast<int64_t>(last)};
  Dims joined{shape[0], lanes};
  for (size_t axis = 2; axis < last; ++axis) {
    perm.push_back(static_cast<int64_t>(axis));
    joined.push_back(shape[axis]);
  }
  steps = {make_step(Operator::transpose, perm), make_step(Operator::reshape, joined),
           make_slice(1, 0, channels, 1)};
  return {};
}

Status match_channel(const Step& step, const Dims& shape, Dims& axes) {
  const Dims& slope = step.slope.shape;
  if (element_count(slope) == 1) return {};
  RIFFLE_TRY(check_rank(shape, 2));
  const size_t axis = step.layout == Layout::nchw ? 1 : shape.size() - 1;
  // Any shape that is one run of C values: [C], [C, 1, 1] or [1, C, 1, 1].
  const int64_t* run = std::find(slope.begin(), slope.end(), shape[axis]);
  if (run == slope.end() || element_count(slope) != shape[axis]) {
    return invalid("slope has shape %s; expected [%" PRId64
                   "] or one value for mode channel, as the input's shape is %s",
                   ListText(slope).c_str(), shape[axis], ListText(shape).c_str());
  }
  axes[axis] = run - slope.begin();
  return {};
}

Status match_element(const Dims& slope, const Dims& shape, Dims& axes) {
  RIFFLE_TRY(check_rank(shape, 1));
  const Dims expected(shape.data() + 1, shape.size() - 1);
  const size_t leading = slope.size() == shape.size() && slope[0] == 1 ? 1 : 0;
  if (Dims(slope.data() + leading, slope.size() - leading) != expected) {
    return invalid("slope has shape %s; expected %s for mode element", ListText(slope).c_str(),
                   ListText(expected).c_str());
  }
  for (size_t axis = 1; axis < shape.size(); ++axis) axes[axis] = static_cast<int64_t>(axis - 1 + leading);
  return {};
}

Status match_broadcast(const Dims& slope, const Dims& shape, Dims& axes) {
  bool fits = slope.size() <= shape.size();
  for (size_t i = 0; fits && i < slope.size(); ++i) {
    const size_t axis = shape.size() - slope.size() + i;
    fits = slope[i] == 1 || slope[i] == shape[axis];
    if (slope[i] != 1) axes[axis] = static_cast<int64_t>(i);
  }
  if (fits) return {};
  const bool channels = slope.size() == 1 && shape.size() >= 2 && slope[0] == shape[1];
  return invalid("slope has shape %s, which does not broadcast to %s%s", ListText(slope).c_str(),
                 ListText(shape).c_str(), channels ? "; for a slope along axis 1, use mode channel" : "");
}

}  // namespace

Status rearrange(const Step& step, DType dtype, Dims& shape, Rearrangement& result) {
  switch (step.op) {
    case Operator::reshape:
      return reshape(step.list, dtype, shape);
    case Operator::transpose:
      return transpose(step.list, shape, result);
    case Operator::channel_shuffle:
    case Operator::channel_unshuffle:
      return channel_shuffle(step, shape, result);
    default:
      return pixel_shuffle(step, dtype, shape, result);
  }
}

Status match_slope(const Step& step, DType dtype, const Dims& shape, Dims& slope_axes) {
  const Dims& slope = step.slope.shape;
  if (dtype != f16 && dtype != bf16 && dtype != f32 && dtype != f64) {
    return invalid("the input has type %s; expected f16, bf16, f32 or f64", name_of(dtype));
  }
  if (step.slope.dtype != dtype) {
    return invalid("slope has type %s; expected the input's, %s", name_of(step.slope.dtype), name_of(dtype));
  }
  RIFFLE_TRY(check_layout(step.layout));
  slope_axes = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) slope_axes[axis] = -1;
  switch (step.mode) {
    case Mode::channel:
      return match_channel(step, shape, slope_axes);
    case Mode::scalar:
      if (element_count(slope) == 1) return {};
      return invalid("slope has shape %s; expected one value for mode scalar", ListText(slope).c_str());
    case Mode::element:
      return match_element(slope, shape, slope_axes);
    case Mode::broadcast:
      return match_broadcast(slope, shape, slope_axes);
  }
  return invalid("mode %d is unknown; expected channel, scalar, element or broadcast",
                 static_cast<int>(step.mode));
}

Number number_of(DType dtype) {
  return dtype == f16 ? Number::f16 : dtype == bf16 ? Number::bf16 : dtype == f32 ? Number::f32 : Number::f64;
}

Status spell_packing(const Step& step, DType dtype, const Dims& shape, std::vector<Step>& steps) {
  return step.op == Operator::pack_channels ? pack_channels(step.count, dtype, shape, steps)
                                            : unpack_channels(step.count, shape, steps);
}

}  // namespace riffle::detail
