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
    stages.loaded(p.arguments()) = at(input, kIn, box, p);
    const Halide::Expr x = stages.loaded(p.arguments());
    stages.value(p.arguments()) =
        spec.variant.slope == Slope::none ? x : rectify(x, at(slope, kSlope, box, p), x);

    const Point r = every_point(box);
    stages.output = leave_untouched(output, kOut);
    at(output, kOut, box, r) = stages.value(r.arguments());
  }
};

}  // namespace

Generator make_move(const Specification& specification, const Halide::Target& target) {
  return Move::make(specification, target);
}

}  // namespace riffle::generators
