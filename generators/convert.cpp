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
    Expr element = at(input, kIn, box, p);
    if (is_gpu(spec.variant.target) && spec.variant.family != Family::tile) {
      stages.is_fill = option(kIsFill) != 0;
      element = select(stages.is_fill, cast(element.type(), option(kFillBits)), element);
    }
    stages.loaded(p.arguments()) = element;
    const bool is_uniform = spec.variant.slope == Slope::uniform && !is_gpu(spec.variant.target);
    const Expr index =
        box.offset(kSlope, is_uniform ? Point{0, p.lane_y, 0, p.cell_y, p.z} : p, slope.dim(0).extent());
    if (spec.variant.slope == Slope::none) {
      for (int i = 0; i < kTerms; ++i) terms_[i] = single_term(i);
    } else if (is_gpu(spec.variant.target)) {
      // A stage, so that it is decoded once. Halide would clamp a stage of integers to the buffer's extent.
      const Expr bits = choose("index", {{Expr(), Halide::reinterpret<float>(index)}});
      const Expr decoded = unsafe_promise_clamped(Halide::reinterpret<int>(bits), 0, slope.dim(0).extent());
      for (int i = 0; i < kTerms; ++i) terms_[i] = term_on_gpu(i, decoded);
    } else {
      for (int i = 0; i < kTerms; ++i) terms_[i] = term_on_cpu(i, index);
    }

    Expr x = choose("widened", widened(stages.loaded(p.arguments())));
    stages.reader = stages.choices.back().func;
    x = choose("first", converted(x, Pointwise::kFirst));
    x = choose("rectified",
               {{option(kRectifies) == 0, x}, {Expr(), select(x > 0, x, terms_[kSlopeTerm] * x)}});
    x = choose("last", converted(x, Pointwise::kLast));
    stages.value(p.arguments()) = choose("narrowed", narrowed(x));

    const Point r = every_point(box);
    stages.output = leave_untouched(output, kOut);
    at(output, kOut, box, r) = stages.value(r.arguments());
  }

 private:
  Expr option(int position) { return scalars[first_formula_scalar(spec.variant) + position]; }
  Expr number(int position) { return Halide::reinterpret<float>(option(position)); }

  Expr choose(const std::string& name, const Cases& cases) {
    Alternatives& choice = stages.choices.emplace_back(Alternatives{Halide::Func(name)});
    Expr value = cases.back().second;
    for (size_t i = cases.size() - 1; i-- > 0;) value = select(cases[i].first, cases[i].second, value);
    for (size_t i = 0; i + 1 < cases.size(); ++i) choice.conditions.push_back(cases[i].first);
    choice.func(any_point().arguments()) = value;
    return choice.func(any_point().arguments());
  }

  static std::vector<DType> types_of_width(int width) {
    if (width == 1) return {u8, i8, f8e4m3, f8e5m2};
    return width == 2 ? std::vector{f16, bf16, u16, i16} : std::vector{f32};
  }

  Cases widened(const Expr& stored) {
    Cases cases;
    for (const DType type : types_of_width(spec.variant.width))
      cases.emplace_back(option(kFromType) == int{type}, to_f32(stored, type, spec.arithmetic));
    return cases;
  }

  Cases converted(const Expr& x, int stage) {
    const int first = first_scalar_of_stage(stage);
    const auto is = [&](Formula formula) { return option(first + kFormula) == static_cast<int>(formula); };
    const Expr factor = terms_[Pointwise::factor_of(stage)];
    const Expr offset = terms_[Pointwise::offset_of(stage)];
    const Expr low = number(first + kLow);
    const Expr high = number(first + kHigh);
    const Expr scaled = x * factor + offset;
    const Expr above = select(scaled < low, low, scaled);  // a NaN stays
    return {{is(Formula::none), x},
            {is(Formula::cast), select(above > high, high, above)},
            {is(Formula::normalize), (x - offset) / factor},
            {is(Formula::quantize), round_even(x / factor, spec.arithmetic) + offset},
            {Expr(), (x - offset) * factor}};
  }

  Cases narrowed(const Expr& x) {
    const int width = spec.variant.converted_width;
    Cases cases;
    for (const DType type : types_of_width(width)) {
      if (type != u8 && type != i8 && type != u16 && type != i16)
        cases.emplace_back(option(kToType) == int{type},
                           to_float(x, type, option(kSaturates) != 0, spec.arithmetic));
    }
    if (width == 4) return cases;
    const Expr is_signed = option(kToType) == int{width == 1 ? i8 : i16};
    for (const Rounding rounding : {Rounding::even, Rounding::half_up, Rounding::truncate})
      cases.emplace_back(option(kRounding) == static_cast<int>(rounding),
                         to_integer(x, width, is_signed, rounding));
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
    if (spec.variant.slope == Slope::dense) return element_of_array(term, index);
    Halide::Func& of_row = stages.of_row.emplace_back("term" + std::to_string(term) + "_value");
    of_row(stages.lane_y, stages.cell_y, stages.z) = element_of_array(term, index * varies(term));
    return of_row(stages.lane_y, stages.cell_y, stages.z);
  }

  Expr single_term(int term) {
    const int first = first_scalar_of_term(term);
    return choose(
        "term" + std::to_string(term) + "_value",
        {{option(first + kIsArray) != 0, element_of_array(term, 0)}, {Expr(), number(first + kFirstNumber)}});
  }

  Expr term_on_gpu(int term, const Expr& index) {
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
