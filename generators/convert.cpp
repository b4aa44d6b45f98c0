// output = a Pointwise of the input, at every point. Each of its stages is a choice that the scalars make,
// and a schedule turns that into a branch around a whole cell.
#include "generators/formats.h"
#include "generators/kernel.h"
#include "operators/pointwise.h"

namespace riffle::generators {
namespace {

using namespace detail;
using Halide::Expr;

// The values of a stage, each with its condition. The last has none.
using Cases = std::vector<std::pair<Expr, Expr>>;

std::vector<DType> types_of_width(int width) {
  if (width == 1) return {u8, i8, f8e4m3, f8e5m2};
  return width == 2 ? std::vector{f16, bf16, u16, i16} : std::vector{f32};
}

bool has_width(DType type, int width) { return std::ranges::count(types_of_width(width), type) != 0; }

// What pictures, quantised activations and weights take. A CPU's kernel may have a loop with no branch for
// each. One with a first transform has PReLU too. Formula::dequantize is also a cast that only scales.
struct Usual {
  DType from;
  Formula first, last;
  DType to;
};
constexpr Usual kUsual[] = {
    {u8, Formula::none, Formula::refined_normalize, f32},
    {u8, Formula::none, Formula::refined_normalize, f16},
    {u8, Formula::none, Formula::refined_normalize, bf16},
    {u8, Formula::none, Formula::dequantize, f32},
    {u8, Formula::none, Formula::dequantize, f16},
    {u8, Formula::none, Formula::dequantize, bf16},
    {i8, Formula::none, Formula::dequantize, f32},
    {i8, Formula::none, Formula::dequantize, f16},
    {f32, Formula::none, Formula::dequantize, u8},
    {f16, Formula::none, Formula::dequantize, u8},
    {f32, Formula::none, Formula::dequantize, f8e4m3},
    {f16, Formula::none, Formula::dequantize, f8e4m3},
    {bf16, Formula::none, Formula::dequantize, f8e4m3},
    {f32, Formula::none, Formula::refined_quantize, i8},
    {f32, Formula::none, Formula::refined_quantize, u8},
    {f16, Formula::none, Formula::refined_quantize, i8},
    {bf16, Formula::none, Formula::refined_quantize, i8},
    {f32, Formula::none, Formula::none, f16},
    {f32, Formula::none, Formula::none, bf16},
    {f16, Formula::none, Formula::none, f32},
    {bf16, Formula::none, Formula::none, f32},
    {i8, Formula::dequantize, Formula::refined_quantize, i8},
    {u8, Formula::dequantize, Formula::refined_quantize, u8},
};

class Convert : public Kernel<Convert> {
 public:
  void configure() {
    declare(element_type());
    for (int i = 0; i < kTerms; ++i)
      arrays_[i] = add_input<Halide::Buffer<float, 1>>("term" + std::to_string(i));
  }

  void generate() {
    const Box box = make_box();
    const Point p = any_point();
    Expr element = input_at(box, p);
    if (may_fill()) {
      stages.is_fill = option(kIsFill) != 0;
      element = select(stages.is_fill, cast(element.type(), option(kFillBits)), element);
    }
    stages.loaded(p.arguments()) = element;
    const bool is_uniform = spec.variant.slope == Slope::uniform && !is_gpu(spec.variant.target);
    const Expr index =
        box.offset(kSlope, is_uniform ? Point{0, p.lane_y, 0, p.cell_y, p.z} : p, slope.dim(0).extent());
    const bool is_one = spec.variant.formulas == Formulas::one_conversion;
    Expr decoded;
    for (int i = 0; i < kTerms; ++i) {
      if (is_one && i != kLastFactor && i != kLastOffset) continue;
      if (!is_gpu(spec.variant.target)) {
        terms_[i] = term_on_cpu(i, index);
      } else if (is_single(i)) {
        terms_[i] = single_term(i);
      } else {
        if (!decoded.defined()) decoded = decoded_once(index);
        terms_[i] = term_on_gpu(i, decoded);
      }
    }

    Expr x = choose("widened", widened(stages.loaded(p.arguments())));
    stages.reader = stages.choices.back().func;
    if (!is_one) {
      x = choose("first", converted(x, Pointwise::kFirst));
      x = choose("rectified",
                 {{option(kRectifies) == 0, x}, {Expr(), select(x > 0, x, terms_[kSlopeTerm] * x)}});
    }
    x = choose("last", converted(x, Pointwise::kLast));
    stages.value(p.arguments()) = choose("narrowed", narrowed(x));

    if (spec.variant.formulas != Formulas::any) list_usual_formulas();

    const Point r = every_point(box);
    stages.output = leave_untouched(output, kOut);
    at(output, kOut, box, r) = stages.value(r.arguments());
  }

 private:
  Expr option(int position) { return scalars[first_formula_scalar(spec.variant) + position]; }
  Expr number(int position) { return Halide::reinterpret<float>(option(position)); }

  // A GPU's padding has the output's loops in both tensors, which no kernel that transposes can take.
  bool may_fill() const {
    const Variant& v = spec.variant;
    const bool weaves = traits_of(v.family).ways != kNoAxis && v.cell[v.vector_axis()] > 1;
    return is_gpu(v.target) && v.family != Family::tile && v.family != Family::brick && !weaves;
  }

  void list_usual_formulas() {
    const Variant& v = spec.variant;
    for (const auto& [from, first, last, to] : kUsual) {
      const bool rectifies = first != Formula::none;
      if (!has_width(from, v.width) || !has_width(to, v.converted_width) ||
          rectifies != (v.formulas == Formulas::only_slopes_vary))
        continue;
      Expr condition =
          option(kFromType) == int{from} && option(kToType) == int{to} && has(Pointwise::kLast, last);
      if (rectifies) condition = condition && has(Pointwise::kFirst, first) && option(kRectifies) == 1;
      if (to == u8 || to == i8)
        condition = condition && option(kRounding) == static_cast<int>(Rounding::even);
      stages.usual.push_back(condition);
    }
  }

  bool is_single(int term) const {
    return spec.variant.slope == Slope::none ||
           (spec.variant.formulas == Formulas::only_slopes_vary && term != kSlopeTerm);
  }

  // A stage. Halide would clamp a stage of integers to the buffer's extent.
  Expr decoded_once(const Expr& index) {
    const Expr bits = choose("index", {{Expr(), Halide::reinterpret<float>(index)}});
    return unsafe_promise_clamped(Halide::reinterpret<int>(bits), 0, slope.dim(0).extent());
  }

  Expr choose(const std::string& name, const Cases& cases) {
    Alternatives& choice = stages.choices.emplace_back(Alternatives{Halide::Func(name)});
    Expr value = cases.back().second;
    for (size_t i = cases.size() - 1; i-- > 0;) value = select(cases[i].first, cases[i].second, value);
    for (size_t i = 0; i + 1 < cases.size(); ++i) choice.conditions.push_back(cases[i].first);
    choice.func(any_point().arguments()) = value;
    return choice.func(any_point().arguments());
  }

  Cases widened(const Expr& stored) {
    Cases cases;
    for (const DType type : types_of_width(spec.variant.width))
      cases.emplace_back(option(kFromType) == int{type}, to_f32(stored, type, spec.arithmetic));
    return cases;
  }

  Cases converted(const Expr& x, int transform) {
    const int first = first_scalar_of_transform(transform);
    const auto is = [&](Formula formula) { return has(transform, formula); };
    const Expr factor = terms_[Pointwise::factor_of(transform)];
    const Expr offset = terms_[Pointwise::offset_of(transform)];
    const Expr low = number(first + kLow);
    const Expr high = number(first + kHigh);
    const Expr quantizes = is(Formula::quantize) || is(Formula::refined_quantize);
    Cases cases{{is(Formula::none), x},
                {is(Formula::dequantize), (x - offset) * factor},
                {is(Formula::cast), held(x * factor + offset, low, high)},
                {quantizes, round_even(x / factor, spec.arithmetic) + offset},
                {Expr(), (x - offset) / factor}};
    if (transform == Pointwise::kFirst || !refines()) return cases;
    const Expr reciprocal = reciprocal_of(factor);
    const auto quotient = [&](const Expr& dividend) {
      return refined_quotient(dividend, factor, reciprocal, spec.arithmetic);
    };
    if (normalizes_bytes())
      cases.emplace(cases.begin(), is(Formula::refined_normalize), quotient(x - offset));
    if (saturates_dividend()) {
      const auto [least, greatest] = Range(spec.variant.converted_width, is_to_signed());
      const Expr within = held(x, (least - offset) * factor, (greatest - offset) * factor);
      cases.emplace(cases.begin(), is(Formula::refined_quantize), sum_in_low_bits(quotient(within), offset));
    } else if (spec.variant.converted_width < 4) {
      // The correction makes a NaN of an infinite quotient.
      const Expr exact = quotient(x);
      cases.emplace(cases.begin(), is(Formula::refined_quantize),
                    round_and_add(select(is_nan(exact), x * reciprocal, exact), offset));
    }
    return cases;
  }

  // Any other kernel divides. The divisor has to be the same for many elements, and a GPU's text is large.
  bool refines() const {
    const Variant& v = spec.variant;
    const bool shares_divisor = v.slope == Slope::uniform || is_single(kLastFactor);
    return spec.arithmetic.fuses != nullptr && shares_divisor &&
           (!is_gpu(v.target) || v.formulas != Formulas::any);
  }

  bool normalizes_bytes() const {
    return refines() && spec.variant.width == 1 && spec.variant.converted_width > 1;
  }

  // On a CPU, a refined quantisation bounds what it divides, which both saturates and keeps the quotient
  // finite. The bounds' rounding moves their quotients by under a seventh.
  bool saturates_dividend() const {
    return refines() && spec.variant.converted_width < 4 && !is_gpu(spec.variant.target);
  }

  Expr is_to_signed() { return option(kToType) == int{spec.variant.converted_width == 1 ? i8 : i16}; }
  Expr has(int transform, Formula formula) {
    return option(first_scalar_of_transform(transform) + kFormula) == static_cast<int>(formula);
  }

  Expr reciprocal_of(const Expr& divisor) {
    if (is_gpu(spec.variant.target)) return 1 / divisor;
    Halide::Func& of_row = stages.of_row.emplace_back("reciprocal");
    of_row(stages.lane_y, stages.cell_y, stages.z) = 1 / divisor;
    return of_row(stages.lane_y, stages.cell_y, stages.z);
  }

  Cases narrowed(const Expr& x) {
    const int width = spec.variant.converted_width;
    Cases cases;
    if (saturates_dividend())
      cases.emplace_back(has(Pointwise::kLast, Formula::refined_quantize), low_bits(x, width));
    if (normalizes_bytes() && width == 2)
      cases.emplace_back(has(Pointwise::kLast, Formula::refined_normalize) && option(kToType) == int{bf16},
                         number_to_bf16(x));
    for (const DType type : types_of_width(width)) {
      if (type != u8 && type != i8 && type != u16 && type != i16)
        cases.emplace_back(option(kToType) == int{type},
                           to_float(x, type, option(kSaturates) != 0, spec.arithmetic));
    }
    if (width == 4) return cases;
    const Expr is_signed = is_to_signed();
    for (const Rounding rounding : {Rounding::even, Rounding::half_up, Rounding::truncate}) {
      const Expr rounds_so = option(kRounding) == static_cast<int>(rounding);
      const auto add = [&](const Expr& condition, const Expr& sign) {
        cases.emplace_back(condition, to_integer(x, width, sign, rounding, spec.arithmetic));
      };
      if (rounding == Rounding::even && spec.arithmetic.nearest_signed != nullptr) {
        add(rounds_so && is_signed, Halide::cast<bool>(1));  // each sign has its own instruction
        add(rounds_so, Halide::cast<bool>(0));
      } else if (rounding == Rounding::even && spec.arithmetic.selects_past_nan) {
        add(rounds_so && is_signed, Halide::cast<bool>(1));
        cases.emplace_back(rounds_so, to_unsigned(x, width));
      } else {
        add(rounds_so, is_signed);
      }
    }
    return cases;
  }

  Expr element_of_array(int term, const Expr& index) {
    auto& array = *arrays_[term];
    array.dim(0).set_min(0);
    return array(spec.checked ? unsafe_promise_clamped(index, 0, array.dim(0).extent() - 1) : index);
  }
  Expr varies(int term) { return clamp(option(first_scalar_of_term(term) + kVaries), 0, 1); }

  // Where any term varies along the rows, all are spelt out for a row.
  Expr term_on_cpu(int term, const Expr& index) {
    if (spec.variant.slope == Slope::dense && !is_single(term)) return element_of_array(term, index);
    Halide::Func& of_row = stages.of_row.emplace_back("term" + std::to_string(term) + "_value");
    of_row(stages.lane_y, stages.cell_y, stages.z) =
        element_of_array(term, is_single(term) ? 0 : index * varies(term));
    return of_row(stages.lane_y, stages.cell_y, stages.z);
  }

  Expr single_term(int term) {
    const int first = first_scalar_of_term(term);
    return choose(
        "term" + std::to_string(term) + "_value",
        {{option(first + kIsArray) != 0, element_of_array(term, 0)}, {Expr(), number(first + kFirstNumber)}});
  }

  Expr term_on_gpu(int term, const Expr& index) {
    if (term == kSlopeTerm) {                                   // always an array
      if (spec.variant.formulas == Formulas::only_slopes_vary)  // a stage, so that the loads start early
        return choose("slope_value", {{Expr(), element_of_array(term, index)}});
      return choose("slope_value",
                    {{option(kRectifies) != 0, element_of_array(term, index * varies(term))}, {Expr(), 0.F}});
    }
    const int first = first_scalar_of_term(term);
    const auto pick = [&](int k) { return number(first + kFirstNumber + k); };
    const Expr listed =
        select(index < 2, select(index == 0, pick(0), pick(1)), select(index == 2, pick(2), pick(3)));
    return choose("term" + std::to_string(term) + "_value",
                  {{option(first + kIsArray) != 0, element_of_array(term, index * varies(term))},
                   {option(first + kVaries) == 0, pick(0)},
                   {Expr(), listed}});
  }

  Halide::GeneratorInput<Halide::Buffer<float, 1>>* arrays_[kTerms] = {};
  Expr terms_[kTerms];
};

}  // namespace

Generator make_convert(const Specification& specification, const Halide::Target& target) {
  return Convert::make(specification, target);
}

}  // namespace riffle::generators
