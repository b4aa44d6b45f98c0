// How variants are declared. Any source file in schedules/, or in the folder that RIFFLE_SCHEDULES names,
// adds its own through a Registration; docs/schedules.md shows how.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "generators/kernel.h"

namespace riffle::schedules {

using detail::Algorithm;
using detail::Family;
using detail::Formulas;
using detail::Gathered;
using detail::Number;
using detail::OtherWays;
using detail::Realigned;
using detail::Slope;
using detail::Target;
using generators::Stages;
using enum detail::Target;
using enum detail::Number;

inline constexpr Number kNumbers[] = {f16, bf16, f32, f64};

// Data movement of elements of this many bytes.
struct Width {
  int bytes;
};

// The same movement through PReLU.
struct Prelu {
  Number number;
  Slope slope;
};

// The same movement through a Pointwise, between elements of these many bytes. `slope` says how the index of
// its parameters changes; with Slope::none, which only GPUs take, there is one value of each.
struct Convert {
  int from, to;
  Slope slope;
};
inline constexpr int kConvertedWidths[] = {1, 2, 4};

struct Element {
  Element(Convert convert) : width(convert.from), slope(convert.slope), converted_width(convert.to) {}
  Element(Width width) : width(width.bytes) {}
  Element(Prelu prelu) : width(detail::width_of(prelu.number)), number(prelu.number), slope(prelu.slope) {}

  int width;
  Number number = bits;
  Slope slope = Slope::none;
  int converted_width = 0;
};

struct Declaration : generators::Specification {
  std::string name;
  std::string line;       // the source text that declares it, for the search to print
  bool fallback = false;  // some calls have no other kernel, so no list of kernels cuts it

  // The block family's one kernel is part of the dispatcher.
  bool is_generated() const { return variant.family != Family::block; }

  Declaration as_fallback() && {
    fallback = true;
    return std::move(*this);
  }
};

// A declaration with its family's promises, named "<target>/<family>/<element>/<x>x<y>", and no schedule.
Declaration declare(Target target, Family family, Element element, int cell_x, int cell_y,
                    Algorithm algorithm = Algorithm::move);

// A weave of plain movement whose last ways are padding, or whose second way is another input. So may be the
// second of a GPU's two rows.
Declaration with_ways(OtherWays other_ways, Declaration weave);

// A smaller, faster kernel for only some conversions.
Declaration with_formulas(Formulas formulas, Declaration conversion);

// "function(target, element, {parameters})", for Declaration::line.
std::string spell(const char* function, Target target, Number number, const std::string& parameters);
std::string spell(const char* function, Target target, Element element, const std::string& parameters);

struct Catalog {
  void add(Declaration declaration) { shipped.push_back(std::move(declaration)); }
  // Built only for the search.
  void propose(Declaration declaration) { candidates.push_back(std::move(declaration)); }

  std::vector<Declaration> shipped, candidates;
};

enum class Author : uint8_t { riffle, user };

struct Registration {
  explicit Registration(void (*declare_variants)(Catalog&), Author author = Author::user);
};

// Runs every Registration. A user's variant replaces Riffle's of the same name, which a later release may
// add.
Catalog make_catalog();

}  // namespace riffle::schedules
