#include "operators/conversion.h"

#include <cinttypes>
#include <cmath>
#include <utility>

#include "operators/error.h"
#include "operators/tensors.h"

namespace riffle::detail {
namespace {

bool is_fp8(DType dtype) { return dtype == f8e4m3 || dtype == f8e5m2; }

Status check_type(const char* subject, DType dtype) {
  for (const DType known : {u8, i8, u16, i16, f8e4m3, f8e5m2, f16, bf16, f32}) {
    if (dtype == known) return {};
  }
  return invalid("%s %s; expected u8, i8, u16, i16, f8e4m3, f8e5m2, f16, bf16 or f32", subject,
                 name_of(dtype));
}

Status check_values(const Step& step, int i, const Dims& shape, std::optional<size_t>& axis) {
  const Values& values = step.conversion->parameter(i);
  const char* name = parameter_name(step.op, i);
  if (values.is_absent()) {
    const bool is_needed = step.op == Operator::normalize || (step.op != Operator::cast && i == 0);
    return is_needed ? invalid("%s is absent; expected one value or more", name) : Status();
  }
  if (values.size() == 1) return {};
  if (!values.is_array() && values.size() > Values::kMostNumbers) {
    return invalid("%s has %zu numbers; more than %zu have to be an array", name, values.size(),
                   Values::kMostNumbers);
  }
  RIFFLE_TRY(find_axis(step.conversion->axis, shape, axis.emplace()));
  if (values.size() == static_cast<size_t>(shape[*axis])) return {};
  return invalid("%s has %zu values; expected 1, or the %" PRId64 " of axis %zu in the shape %s", name,
                 values.size(), shape[*axis], *axis, ListText(shape).c_str());
}

bool is_zero(const Values& values) {
  return !values.is_array() &&
         std::all_of(values.numbers(), values.numbers() + values.size(), [](float n) { return n == 0; });
}

// An absent term is `neutral`, which changes no number's bits.
Term term_of(const Values& values, float neutral, int& next_array) {
  Term term;
  term.varies = values.size() > 1;
  term.count = values.is_absent() ? 0 : static_cast<int64_t>(values.size());
  if (values.is_array()) term.array = next_array++;
  std::copy_n(values.numbers(), Values::kMostNumbers, term.numbers);
  if (values.is_absent()) term.numbers[0] = neutral;
  return term;
}

Formula formula_of(const Step& step) {
  const Conversion& c = *step.conversion;
  const bool is_plain = c.scale.is_absent() && c.shift.is_absent() && !c.clamps();
  switch (step.op) {
    case Operator::cast:
      return is_plain ? Formula::none : Formula::cast;
    case Operator::quantize:
      return is_fp8(c.dtype) ? Formula::normalize : Formula::quantize;
    case Operator::normalize:
      return Formula::normalize;
    default:
      return Formula::dequantize;
  }
}

Status no_place() {
  return {Code::unsupported,
          "one pass holds a conversion to f32, one PReLU in f32, and a conversion from f32; cut the chain "
          "before this step"};
}

// Frees the last transform, if it gives f32 and nothing has come before it.
bool make_room(Part& part) {
  Pointwise& p = part.pointwise;
  if (part.conversions == 0) return true;
  if (part.conversions > 1 || p.rectifies || p.to != f32) return false;
  p.transforms[Pointwise::kFirst] = std::exchange(p.transforms[Pointwise::kLast], {});
  p.terms[kFirstFactor] = std::exchange(p.terms[kLastFactor], {});
  p.terms[kFirstOffset] = std::exchange(p.terms[kLastOffset], {});
  return true;
}

// Whether a term's values are known to the plan, and all pass a test.
template <class Test>
bool all_numbers(const Term& term, Test test) {
  return term.array == Term::kNoArray &&
         std::all_of(term.numbers, term.numbers + std::max<int64_t>(term.count, 1), test);
}

// The last transform's formula. The bounds keep each step of a refined one clear of infinities, subnormals
// and -0.
Formula refined(const Pointwise& p, bool is_alone) {
  const auto is_tame = [](float number) { return number > 0x1p-30F && number < 0x1p30F; };
  const auto is_tame_or_zero = [&](float number) { return number == 0 || is_tame(std::abs(number)); };
  const auto is_small_whole = [](float number) {
    return number == std::trunc(number) && std::abs(number) <= 0x1p20F;
  };
  const Formula formula = p.transforms[Pointwise::kLast].formula;
  const Term& offset = p.terms[kLastOffset];
  if (!all_numbers(p.terms[kLastFactor], is_tame)) return formula;
  const bool from_bytes = is_alone && (p.from == u8 || p.from == i8);
  if (formula == Formula::normalize && from_bytes && all_numbers(offset, is_tame_or_zero))
    return Formula::refined_normalize;
  const bool to_integers = p.to == u8 || p.to == i8 || p.to == u16 || p.to == i16;
  if (formula == Formula::quantize && to_integers && all_numbers(offset, is_small_whole))
    return Formula::refined_quantize;
  return formula;
}

// A cast that only scales needs no comparisons.
void drop_clamp(int which, Pointwise& p) {
  Pointwise::Transform& transform = p.transforms[which];
  Term& offset = p.terms[Pointwise::offset_of(which)];
  const bool only_scales = transform.formula == Formula::cast && offset.count == 0 &&
                           transform.low == Cast().low && transform.high == Cast().high;
  if (!only_scales) return;
  transform.formula = Formula::dequantize;
  offset.numbers[0] = 0;
}

}  // namespace

void finish_formulas(Part& part) {
  Pointwise& p = part.pointwise;
  for (const int transform : {Pointwise::kFirst, Pointwise::kLast}) drop_clamp(transform, p);
  const bool is_one = !p.rectifies && p.transforms[Pointwise::kFirst].formula == Formula::none;
  const bool others_vary = std::any_of(p.terms, p.terms + kSlopeTerm, [](const Term& t) { return t.varies; });
  if (is_one) part.nest.formulas = Formulas::one_conversion;
  if (p.terms[kSlopeTerm].varies && !others_vary) part.nest.formulas = Formulas::only_slopes_vary;
  p.transforms[Pointwise::kLast].formula = refined(p, is_one);
}

Status check_conversion(const Step& step, DType dtype, const Dims& shape, std::optional<size_t>& axis) {
  const Conversion& c = *step.conversion;
  RIFFLE_TRY(check_type("the input has type", dtype));
  RIFFLE_TRY(check_type("dtype is", c.dtype));
  for (const int i : {0, 1}) RIFFLE_TRY(check_values(step, i, shape, axis));
  if (!(c.low <= c.high))
    return invalid("clamp is from %g to %g; expected a low and a higher number", c.low, c.high);
  if (c.rounding < Rounding::even || c.rounding > Rounding::truncate)
    return invalid("rounding %d is unknown; expected even, half_up or truncate",
                   static_cast<int>(c.rounding));
  if (step.op == Operator::quantize && is_fp8(c.dtype) && !is_zero(c.shift))
    return invalid("zero_point is given, and %s has none; expected the number 0", name_of(c.dtype));
  return {};
}

Status add_conversion(const Step& step, int first_array, Part& part) {
  const Conversion& c = *step.conversion;
  Pointwise& p = part.pointwise;
  if (p.rectifies ? part.has_last_conversion || p.to != f32 : !make_room(part)) return no_place();
  const bool is_normalize = step.op == Operator::normalize;
  const bool drops_offset = step.op == Operator::quantize && is_fp8(c.dtype);
  p.terms[is_normalize ? kLastOffset : kLastFactor] = term_of(c.scale, 1, first_array);
  // Adding -0 keeps the sign of a zero, and so does subtracting +0.
  p.terms[is_normalize ? kLastFactor : kLastOffset] =
      term_of(drops_offset ? Values() : c.shift, step.op == Operator::cast ? -0.F : 0.F, first_array);
  p.transforms[Pointwise::kLast] = {formula_of(step), c.low, c.high};
  p.to = c.dtype;
  p.rounding = c.rounding;
  p.saturates = c.saturate;
  ++part.conversions;
  part.has_last_conversion = true;
  return {};
}

Status add_prelu(const Step& step, int first_array, Part& part) {
  Pointwise& p = part.pointwise;
  if (p.rectifies || !make_room(part) || (part.is_fill() && p.to != f32)) return no_place();
  p.rectifies = true;
  p.terms[kSlopeTerm] = {{}, first_array, element_count(step.slope.shape) > 1};
  part.has_last_conversion = false;
  return {};
}

}  // namespace riffle::detail
