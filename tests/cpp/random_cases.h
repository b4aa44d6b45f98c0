// Seeded random problems, as lines of a case file.
#pragma once

#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "planning/choice.h"

namespace riffle::test {

using Shape = std::vector<int64_t>;

class RandomCases {
 public:
  explicit RandomCases(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine_() % (most - least + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[between(0, static_cast<int64_t>(values.size()) - 1)];
  }

  std::string movement();
  std::string prelu(bool backward);
  // It may turn out to be no single pass.
  std::string chain();
  // The same, with steps that pad, concatenate or convert.
  std::string composite();
  // One that the variant is likely to serve, with extents around its cell's.
  std::string for_variant(const detail::Variant& variant);
  detail::Choice blocking(const detail::Variant& variant);

 private:
  Shape shape(int64_t least_rank, int64_t most_rank);
  // " key=...", or nothing for a dense tensor. Only an input's may overlap.
  std::string strides(const char* key, const Shape& shape, bool input);
  std::string padded(const char* key, const Shape& shape, int64_t multiple);
  // These give a step's text and change the shape; with `fit` they first adjust it to suit the step.
  std::string movement_step(Shape& shape, Shape* fit);
  std::string selection_step(Shape& shape);
  std::string reshape_step(Shape& shape);
  std::string padding_step(Shape& shape);
  // With parameters along `axis`, unless that is negative.
  std::string conversion_step(const std::string& type, int64_t axis);
  std::string type_of_width(int width);
  std::string with_conversion(const detail::Variant& variant);
  std::string with_odd_rows(const detail::Variant& variant);
  std::string with_other_ways(const detail::Variant& v);
  std::string for_brick(const detail::Variant& v);
  // Planes into pixels whose last channels stay as they are.
  std::string with_gaps();
  std::string with_short_sides();
  std::string with_steps(const detail::Variant& v);
  std::string prelu_with_steps(const detail::Variant& variant);
  std::string with_pixels(const detail::Variant& variant);
  std::string prelu_options(const Shape& shape, Shape& slope);

  std::mt19937_64 engine_;
};

}  // namespace riffle::test
