#include "recipe.h"

#include <sstream>

#include "api/steps.h"
#include "operators/error.h"

namespace riffle::ort {
namespace {

using namespace detail;

constexpr int64_t kMostBlock = 1 << 10;

bool is_block(int64_t block) { return block >= 1 && block <= kMostBlock; }

// False if the step is unknown or out of place. The planner checks the other numbers.
bool add_step(const std::string& name, const Dims& numbers, Recipe& recipe) {
  const auto shuffle = [&](Operator op, Order order) {
    if (numbers.size() == 1)
      recipe.steps.push_back(make_step(op, PixelShuffle{numbers[0], Layout::nchw, order}));
    return numbers.size() == 1;
  };
  if (recipe.output_block != 0) return false;
  if (name == "depth_to_space_dcr") return shuffle(Operator::pixel_shuffle, Order::dcr);
  if (name == "depth_to_space_crd") return shuffle(Operator::pixel_shuffle, Order::crd);
  if (name == "space_to_depth_dcr") return shuffle(Operator::pixel_unshuffle, Order::dcr);
  if (name == "space_to_depth_crd") return shuffle(Operator::pixel_unshuffle, Order::crd);
  if (name == "transpose") {
    recipe.steps.push_back(make_step(Operator::transpose, numbers));
    return true;
  }
  if (name == "reshape" && numbers.size() == 1) {
    recipe.steps.emplace_back(Operator::reshape).count = numbers[0];
    ++recipe.input_count;
    return true;
  }
  if (name == "prelu" && numbers.empty() && recipe.slope_input == 0) {
    recipe.steps.emplace_back(Operator::prelu).mode = Mode::broadcast;
    recipe.slope_input = recipe.input_count++;
    return true;
  }
  if (name == "from_blocks" && numbers.size() == 2 && recipe.steps.empty() && recipe.input_block == 0) {
    recipe.input_block = numbers[0];
    recipe.input_channels = numbers[1];
    return is_block(numbers[0]) && numbers[1] >= 1;
  }
  if (name == "to_blocks" && numbers.size() == 1) {
    recipe.output_block = numbers[0];
    return is_block(numbers[0]);
  }
  return false;
}

}  // namespace

Status parse_recipe(const std::string& text, Recipe& recipe) {
  std::istringstream steps(text);
  for (std::string step; std::getline(steps, step, '|');) {
    std::istringstream words(step);
    words.imbue(std::locale::classic());
    std::string name;
    words >> name;
    Dims numbers;
    for (int64_t number = 0; !words.eof() && !(words >> std::ws).eof() && words >> number;)
      numbers.push_back(number);
    if (words.fail() || !add_step(name, numbers, recipe)) {
      return invalid("the attribute steps has \"%s\", which Riffle %s does not take there", step.c_str(),
                     version());
    }
  }
  return {};
}

}  // namespace riffle::ort
