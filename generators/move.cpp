// output = input at every point, optionally through PReLU. The offsets carry the permutation.
#include "generators/kernel.h"

namespace riffle::generators {
namespace {

using namespace detail;

class Move : public Kernel<Move> {
 public:
  void configure() { declare(element_type()); }

  void generate() {
    const Box box = make_box();
    const Point p = any_point();
    stages.loaded(p.arguments()) = element_at(box, p);
    const Halide::Expr x = stages.loaded(p.arguments());
    stages.value(p.arguments()) =
        spec.variant.slope == Slope::none ? x : rectify(x, at(slope, kSlope, box, p));

    const Point r = every_point(box);
    stages.output = leave_untouched(output, kOut);
    at(output, kOut, box, r) = to_store(stages.value(r.arguments()), box, r);
  }

 private:
  Halide::Expr element_at(const Box& box, Point p) {
    Halide::Expr& lane = spec.variant.joins_rows() ? p.lane_y : p.lane_x;
    const Halide::Expr way = lane;
    if (spec.variant.other_ways == OtherWays::second_input) {
      lane = 0;
      return select(way == 0, at(input, kIn, box, p), at(grad, kIn, box, p));  // both lie alike
    }
    if (spec.variant.other_ways == OtherWays::none) return input_at(box, p);
    const int first = first_formula_scalar(spec.variant);
    const Halide::Expr last = clamp(box.scalar(first + kOwnWays), 1, spec.variant.cell[kX] - 1) - 1;
    lane = min(way, last);  // padding reads the last way again, so that a cell has no branch
    return select(way <= last, at(input, kIn, box, p),
                  cast(element_type(), box.scalar(first + kPaddingBits)));
  }

  // A select, so that a positive x never meets a slope that is NaN or infinite. The bits of a 16-bit number
  // tell its sign with no widening: they differ only for a NaN, which gives a NaN either way.
  Halide::Expr rectify(const Halide::Expr& x, const Halide::Expr& slope_value) {
    const Halide::Expr positive = x.type().is_float() ? x > 0 : Halide::reinterpret<int16_t>(x) > 0;
    return select(positive, x,
                  spec.variant.wide_slopes ? narrow(slope_value * wide(x), Number::f16, spec.arithmetic)
                                           : product(slope_value, x));
  }
};

}  // namespace

Generator make_move(const Specification& specification, const Halide::Target& target) {
  return Move::make(specification, target);
}

}  // namespace riffle::generators
