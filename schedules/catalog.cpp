#include "schedules/catalog.h"

#include <algorithm>
#include <map>

namespace riffle::schedules {
namespace {

using namespace detail;
using generators::Access;
using generators::Layout;

std::vector<void (*)(Catalog&)>& registered(Author author) {
  static std::map<Author, std::vector<void (*)(Catalog&)>> lists;
  return lists[author];
}

// Where the axis as a whole is contiguous, no lookup is needed at all. A GPU kernel that takes any number of
// threads folds every outer loop into its vector axis, so there only a cell is contiguous.
Access adjacent(const Variant& variant, int step) {
  const bool folded = is_gpu(variant.target) && variant.family != Family::tile;
  return {folded ? Access::stepped : Access::linear, step};
}

void promise_movement(const Variant& variant, Layout& layout) {
  const Axis ways = traits_of(variant.family).ways;
  if (ways != kNoAxis) layout.cells[ways] = 1;
  for (const Operand operand : {kIn, kOut, kGrad}) {
    for (const Axis axis : {kX, kY}) {
      const int step = step_along(variant, operand, axis);
      if (step == kLookedUp) continue;
      layout.access[operand][axis] = axis == ways ? Access{Access::linear, step} : adjacent(variant, step);
    }
  }
}

std::string name_of(Element element) {
  if (element.converted_width != 0)
    return std::to_string(8 * element.width) + "to" + std::to_string(8 * element.converted_width);
  return element.number == bits ? std::to_string(8 * element.width)
                                : kNumberNames[static_cast<int>(element.number)];
}

std::string call(const char* function, Target target, const std::string& what,
                 const std::string& parameters) {
  std::string where = detail::name_of(target);
  std::ranges::replace(where, '-', '_');
  return std::string(function) + "(" + where + ", " + what + ", {" + parameters + "})";
}

}  // namespace

Declaration declare(Target target, Family family, Element element, int cell_x, int cell_y,
                    Algorithm algorithm) {
  Declaration d;
  d.variant = {.target = target,
               .algorithm = element.converted_width != 0 ? Algorithm::convert : algorithm,
               .family = family,
               .number = element.number,
               .slope = element.slope,
               .width = element.width,
               .cell = {cell_x, cell_y},
               .converted_width = element.converted_width};
  d.layout.tables = !is_gpu(target);
  promise_movement(d.variant, d.layout);
  const bool constrained = element.slope == Slope::uniform || element.slope == Slope::dense;
  if (constrained) {
    d.layout.access[kSlope][d.variant.vector_axis()] =
        adjacent(d.variant, element.slope == Slope::dense ? 1 : 0);
  }
  const std::string kind = algorithm == Algorithm::sum ? "sum" : traits_of(family).name;
  d.name = std::string(detail::name_of(target)) + (algorithm == Algorithm::backward ? "/backward-" : "/") +
           kind + "/" + name_of(element) + "/" + std::to_string(cell_x) + "x" + std::to_string(cell_y);
  if (constrained) d.name += std::string("-") + kSlopeNames[static_cast<int>(element.slope)];
  if (element.converted_width != 0 && element.slope == Slope::none) d.name += "-single";
  return d;
}

Declaration with_ways(OtherWays other_ways, Declaration d) {
  const bool pads = other_ways == OtherWays::padding;
  d.variant.other_ways = other_ways;
  d.name += pads ? "-padded" : "-joined";
  d.line = std::string("with_ways(OtherWays::") + (pads ? "padding, " : "second_input, ") + d.line + ")";
  return d;
}

Declaration with_formulas(Formulas formulas, Declaration d) {
  const bool is_one = formulas == Formulas::one_conversion;
  d.variant.formulas = formulas;
  d.variant.cost *= 0.9F;
  // On a GPU, the cell already tells a kernel for one conversion from any other.
  if (!is_one || !is_gpu(d.variant.target)) d.name += is_one ? "-one" : "-slopes";
  d.line = std::string("with_formulas(Formulas::") + (is_one ? "one_conversion, " : "only_slopes_vary, ") +
           d.line + ")";
  return d;
}

std::string spell(const char* function, Target target, Number number, const std::string& parameters) {
  return call(function, target, kNumberNames[static_cast<int>(number)], parameters);
}

std::string spell(const char* function, Target target, Element element, const std::string& parameters) {
  const std::string width = std::to_string(element.width);
  const std::string slope = std::string(", Slope::") + kSlopeNames[static_cast<int>(element.slope)] + "}";
  const std::string what = element.converted_width != 0
                               ? "Convert{" + width + ", " + std::to_string(element.converted_width) + slope
                           : element.number == bits ? "Width{" + width + "}"
                                                    : "Prelu{" + name_of(element) + slope;
  return call(function, target, what, parameters);
}

Registration::Registration(void (*declare_variants)(Catalog&), Author author) {
  registered(author).push_back(declare_variants);
}

Catalog make_catalog() {
  Catalog catalog;
  for (const auto declare_variants : registered(Author::riffle)) declare_variants(catalog);
  std::vector<Declaration>& all = catalog.shipped;
  auto own = std::ssize(all);
  for (const auto declare_variants : registered(Author::user)) declare_variants(catalog);
  for (auto i = own; i-- > 0;) {
    const auto successor = std::ranges::find(all.begin() + own, all.end(), all[i].name, &Declaration::name);
    if (successor == all.end()) continue;
    successor->fallback = successor->fallback || all[i].fallback;
    all.erase(all.begin() + i);
    --own;
  }
  return catalog;
}

}  // namespace riffle::schedules
