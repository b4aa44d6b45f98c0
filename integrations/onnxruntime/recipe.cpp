#include "recipe.h"

#include <algorithm>
#include <sstream>

#include "api/steps.h"
#include "engine.h"
#include "operators/error.h"

namespace riffle::ort {
namespace {

using namespace detail;

constexpr int64_t kMostBlock = 1 << 10;

bool is_block(int64_t block) { return block >= 1 && block <= kMostBlock; }

// Its numbers are the type, and but for a cast the axis and whether there is a zero point.
bool add_conversion(const std::string& name, const Dims& numbers, Recipe& recipe) {
  const Operator op = name == "cast"       ? Operator::cast
                      : name == "quantize" ? Operator::quantize
                                           : Operator::dequantize;
  const std::optional<DType> type =
      numbers.size() == (op == Operator::cast ? 1U : 3U) ? dtype_of(numbers[0]) : std::nullopt;
  if (!type) return false;
  Cast arguments;
  if (op != Operator::cast) {
    arguments = {Values::array(1), numbers[2] != 0 ? Values::array(1) : Values(), numbers[1]};
    recipe.inputs.push_back(Recipe::Input::tensor);
    if (numbers[2] != 0) recipe.inputs.push_back(Recipe::Input::zero_point);
  }
  recipe.steps.push_back(make_conversion(op, *type, arguments));
  return true;
}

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
    recipe.inputs.push_back(Recipe::Input::shape);
    return true;
  }
  const auto is_prelu = [](const Step& step) { return step.op == Operator::prelu; };
  if (name == "prelu" && numbers.empty() &&
      std::none_of(recipe.steps.begin(), recipe.steps.end(), is_prelu)) {
    recipe.steps.emplace_back(Operator::prelu).mode = Mode::broadcast;
    recipe.inputs.push_back(Recipe::Input::tensor);
    return true;
  }
  if (name == "cast" || name == "quantize" || name == "dequantize")
    return add_conversion(name, numbers, recipe);
  if (name == "concat" && numbers.size() == 2 && recipe.steps.empty() && recipe.input_block == 0) {
    if (numbers[1] < 1 || numbers[1] > static_cast<int64_t>(kMostInputs)) return false;
    recipe.steps.emplace_back(make_counted(Operator::concat, numbers[0])).others.resize(numbers[1] - 1);
    recipe.inputs.resize(numbers[1], Recipe::Input::tensor);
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
