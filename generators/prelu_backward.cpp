// PReLU's gradients. Backward writes dx and adds each point's share of the slope's gradient to a partial
// sum; Sum adds those up and rounds. Which points share a partial sum is the planner's choice.
#include "generators/kernel.h"

namespace riffle::generators {
namespace {

using namespace detail;
using Halide::cast;
using Halide::Expr;

class Backward : public Kernel<Backward> {
 public:
  Output<Flat> sums{"sums"};

  void configure() {
    declare(element_type());
    sums.set_type(sum_type());
  }

  void generate() {
    const Box box = make_box();
    const Point p = any_point();
    stages.loaded(p.arguments()) = at(input, kIn, box, p);
    stages.gradient(p.arguments()) = at(grad, kGrad, box, p);
    const bool pairs = spec.arithmetic.pairs_bf16;
    stages.value(p.arguments()) = pairs ? paired_dx(box, p) : widened_dx(box, p);

    const Point r = every_point(box);
    Expr dx = stages.value(r.arguments());
    if (spec.layout.optional_output) dx = select(box.scalar(kOption) != 0, dx, Halide::undef(dx.type()));
    if (spec.layout.pads_rows) dx = select(box.first_visit(kY, r), dx, Halide::undef(dx.type()));
    stages.output = leave_untouched(output, kOut);
    at(output, kOut, box, r) = to_store(dx, box, r);

    stages.sums = leave_untouched(sums, kSums);
    if (spec.variant.skips_sums) return;
    Expr before = at(sums, kSums, box, r);
    if (spec.layout.starts_sums) {
      const Expr lane = spec.variant.slope == Slope::uniform ? r.lane_x : 0;  // among those of one sum
      before = select(r.cell_y == 0 && r.lane_y == 0 && lane == 0, zero(), before);
    }
    at(sums, kSums, box, r) = before + (pairs ? paired_share(box, r) : widened_share(box, r));
  }

 private:
  Expr zero() const { return cast(sum_type(), 0); }

  Expr widened_dx(const Box& box, const Point& p) {
    const Expr dy = wide(stages.gradient(p.arguments()));
    const Expr passed =
        select(wide(stages.loaded(p.arguments())) > 0, dy, wide(at(slope, kSlope, box, p)) * dy);
    return narrow(passed, spec.variant.number, spec.arithmetic);
  }

  Expr widened_share(const Box& box, const Point& p) {
    const Expr x = wide(stages.loaded(p.arguments()));
    const Expr share = select(x > 0, zero(), x * wide(stages.gradient(p.arguments())));
    return select(box.first_visit(spec.layout.pads_rows ? kY : kX, p), share, zero());
  }

  // The same for bf16 in pairs, whose choices are made on the bits. Both products take one copy of dy, which
  // is 0 where x is positive.
  Expr is_positive(const Point& p) {
    const Expr infinity = cast<uint16_t>(0x7f80);
    return stages.loaded(p.arguments()) - cast<uint16_t>(1) < infinity;
  }
  Expr unless_positive(const Halide::Func& bits, const Point& p) {
    return select(is_positive(p), cast<uint16_t>(0), bits(p.arguments()));
  }

  Expr paired_dx(const Box& box, const Point& p) {
    return select(is_positive(p), stages.gradient(p.arguments()),
                  product(at(slope, kSlope, box, p), unless_positive(stages.gradient, p)));
  }

  Expr paired_share(const Box& box, const Point& p) {
    const auto factor = [&](const Halide::Func& bits) {
      return select(box.first_visit(kX, p), unless_positive(bits, p), cast<uint16_t>(0));
    };
    // The lanes of one slope's sums may come in any order.
    return paired_wide_product(factor(stages.loaded), factor(stages.gradient),
                               spec.variant.slope != Slope::uniform);
  }
};

// Each point of x and z gets the sum of `extent(y)` partial sums: those of the summed axis whose position is
// z, z + extent(z), and so on, as far as the axis goes. With `adjacent_terms` they are the z-th run of it.
class Sum : public Kernel<Sum> {
 public:
  void configure() { declare(sum_type()); }

  void generate() {
    const Box box = make_box();
    const Point p = any_point();
    stages.terms = Halide::RDom(0, box.cell_count(kY) * spec.variant.cell[kY], "term");
    const Expr position = spec.layout.adjacent_terms ? p.z * stages.terms.x.extent() + stages.terms
                                                     : p.z + stages.terms * box.extent(kZ);
    const Expr length = box.scalar(kOption);
    const Expr term = at(input, kIn, box, {p.lane_x, 0, p.cell_x, 0, min(position, length - 1)});
    // A CPU adds thousands of terms one after another, where a GPU adds them in a tree.
    const Halide::Type total_type = is_gpu(spec.variant.target) ? sum_type() : Halide::Float(64);
    stages.total(p.arguments()) = cast(total_type, 0);
    stages.total(p.arguments()) += cast(total_type, select(position < length, term, cast(sum_type(), 0)));

    const Halide::RDom r({{0, spec.variant.cell[kX]}, {0, box.cell_count(kX)}, {0, box.extent(kZ)}}, "r");
    stages.r.lane_x = r[0];
    stages.r.cell_x = r[1];
    stages.r.z = r[2];
    const Point point{r[0], 0, r[1], 0, r[2]};
    // A sum of NaNs may have any payload.
    Arithmetic arithmetic = spec.arithmetic;
    arithmetic.keeps_nan_payload = false;
    stages.output = leave_untouched(output, kOut);
    at(output, kOut, box, point) =
        narrow(cast(sum_type(), stages.total(point.arguments())), spec.variant.number, arithmetic);
  }
};

}  // namespace

Generator make_backward(const Specification& specification, const Halide::Target& target) {
  return Backward::make(specification, target);
}

Generator make_sum(const Specification& specification, const Halide::Target& target) {
  return Sum::make(specification, target);
}

}  // namespace riffle::generators
