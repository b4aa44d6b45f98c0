#include "random_cases.h"

#include <algorithm>
#include <numeric>

namespace riffle::test {
namespace {

using namespace detail;
using std::to_string;

std::string list(const char* key, const Shape& values) {
  std::string text = std::string(" ") + key + "=";
  for (size_t i = 0; i < values.size(); ++i) text += (i == 0 ? "" : ",") + to_string(values[i]);
  return text;
}

int64_t size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

std::string with_input(const std::string& step, const std::string& input) {
  const size_t end = std::min(step.find(' '), step.size());
  return step.substr(0, end) + input + step.substr(end);
}

}  // namespace

Shape RandomCases::shape(int64_t least_rank, int64_t most_rank) {
  Shape extents(between(least_rank, most_rank));
  do {
    for (int64_t& extent : extents)
      extent = one_in(3) ? pick<int64_t>({1, 2, 3, 4, 8, 16, 32, 64}) : between(1, one_in(4) ? 150 : 9);
  } while (size_of(extents) > 30000);
  if (!extents.empty() && one_in(40)) extents[between(0, static_cast<int64_t>(extents.size()) - 1)] = 0;
  return extents;
}

std::string RandomCases::strides(const char* key, const Shape& shape, bool input) {
  if (shape.empty() || !one_in(3)) return "";
  std::vector<size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (size_t i = order.size(); i > 1 && one_in(2); --i) std::swap(order[i - 1], order[engine_() % i]);
  Shape steps(shape.size());
  int64_t step = one_in(5) ? 2 : 1;
  for (const size_t axis : order) {
    steps[axis] = input && one_in(12) ? between(0, 2) : one_in(6) ? -step : step;
    step = step * std::max<int64_t>(shape[axis], 1) + (one_in(4) ? between(1, 9) : 0);
  }
  return list(key, steps);
}

std::string RandomCases::padded(const char* key, const Shape& shape, int64_t multiple) {
  if (!one_in(3)) return "";
  Shape steps(shape.size());
  int64_t step = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    steps[axis] = axis == 0 && one_in(3) ? -step : step;
    step = step * shape[axis] + (one_in(3) ? multiple * between(1, 3) : 0);
  }
  return list(key, steps);
}

std::string RandomCases::movement_step(Shape& shape, Shape* fit) {
  const size_t rank = shape.size();
  const bool planar = one_in(2);
  const std::string layout = planar ? " layout=nchw" : " layout=nhwc";
  const auto count = pick<int64_t>({1, 2, 2, 3, 4, 5, 8});
  const auto divides = [&](int64_t& extent, int64_t divisor) {
    if (fit != nullptr) {
      extent = (extent + divisor - 1) / divisor * divisor;
      *fit = shape;
    }
    return extent % divisor == 0;
  };
  const int64_t kind = between(0, 3);
  if (kind == 0 && rank >= 2 && divides(shape[planar ? 1 : rank - 1], count)) {
    return (one_in(2) ? "channel_shuffle groups=" : "channel_unshuffle groups=") + to_string(count) + layout;
  }
  if ((kind == 1 || kind == 2) && rank >= 3) {
    int64_t& c = shape[rank - (planar ? 3 : 1)];
    int64_t& h = shape[rank - (planar ? 2 : 3)];
    int64_t& w = shape[rank - (planar ? 1 : 2)];
    const bool widens = kind == 1;
    if (widens ? divides(c, count * count) : divides(h, count) && divides(w, count)) {
      c = widens ? c / (count * count) : c * count * count;
      for (int64_t* side : {&h, &w}) *side = widens ? *side * count : *side / count;
      return (widens ? "pixel_shuffle factor=" : "pixel_unshuffle factor=") + to_string(count) + layout +
             (one_in(2) ? " order=crd" : " order=dcr");
    }
  }
  Shape perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  for (size_t i = rank; i > 1; --i) std::swap(perm[i - 1], perm[engine_() % i]);
  const Shape before = shape;
  for (size_t i = 0; i < rank; ++i) shape[i] = before[perm[i]];
  for (int64_t& axis : perm) axis -= one_in(8) ? static_cast<int64_t>(rank) : 0;
  return "transpose" + list("perm", perm);
}

std::string RandomCases::movement() {
  Shape input = shape(0, 6);
  Shape current = input;
  std::string line = movement_step(current, &input);
  line +=
      std::string(" dtype=") + pick({"bool", "u8", "f16", "bf16", "i32", "f32", "c32", "f64", "c64", "c128"});
  line += list("shape", input) + strides("strides", input, true);
  return line + strides("out_strides", current, false);
}

std::string RandomCases::with_gaps() {
  const int64_t channels = between(1, 4);
  const int64_t pitch = channels + between(1, 3);
  const Shape input{between(1, 3), channels, between(100, 700)};
  return std::string("transpose perm=0,2,1 dtype=") + pick({"u8", "f16", "f32", "f64"}) +
         list("shape", input) + list("out_strides", {input[2] * pitch + between(0, 5), pitch, 1});
}

// One long axis, and a few short ones that stay near each other in the input.
std::string RandomCases::with_short_sides() {
  const Shape input{between(1, 3), between(1, 6), between(40, 400),
                    between(1, 5), between(1, 4), between(1, 3)};
  Shape perm{0, 1, 2, 3, 4, 5};
  for (int64_t i = 2; i < 6; ++i) std::swap(perm[i], perm[between(1, i)]);
  Shape subsampled(6, 1);  // every second or third step of the long axis
  for (int i = 4; i >= 0; --i)
    subsampled[i] = subsampled[i + 1] * input[i + 1] * (i == 2 ? between(2, 3) : 1);
  return std::string("transpose dtype=") + pick({"u8", "u8", "f16", "f32", "f64"}) + list("shape", input) +
         (one_in(4) ? list("strides", subsampled) : strides("strides", input, true)) + list("perm", perm);
}

std::string RandomCases::with_steps(const Variant& v) {
  const Shape shape{between(1, 5), between(1, 20), one_in(3) ? between(600, 5000) : between(16, 40)};
  const auto stepped = [&](const char* key, int64_t step) {
    const int64_t row = shape[2] * std::abs(step) + between(0, 3);
    return list(key, {shape[1] * row, row, step});
  };
  const std::string type = " dtype=u" + to_string(8 * v.width);
  if (const int64_t channels = v.cell[kY]; channels > 1) {  // planes into pixels with gaps
    const int64_t pixel = (channels + between(1, 3)) * pick<int64_t>({1, 1, -1});
    return "transpose perm=1,2,0" + type + list("shape", {channels, shape[1], shape[2]}) +
           stepped("strides", between(-2, 2)) +
           list("out_strides", {shape[2] * std::abs(pixel) + between(0, 3), pixel, 1});
  }
  return "transpose perm=0,1,2" + type + list("shape", shape) + stepped("strides", between(-5, 5)) +
         stepped("out_strides", pick<int64_t>({-3, 2, 3, 7}));
}

// The long axis is any of the three. The slopes change along it only for a dense kernel.
std::string RandomCases::prelu_with_steps(const Variant& v) {
  Shape shape{between(1, 3), between(1, 3), between(1, 3)};
  Shape slope{one_in(2) ? 1 : shape[0], one_in(2) ? 1 : shape[1], one_in(2) ? 1 : shape[2]};
  const int64_t along = between(0, 2);
  shape[along] = one_in(3) ? between(500, 2500) : between(v.cell[kX], 40);
  slope[along] = v.slope == Slope::dense ? shape[along] : 1;
  if (v.slope == Slope::dense) std::fill(slope.begin() + along + 1, slope.end(), 1);
  const auto stepped = [&](const char* key, int64_t step) {
    const int64_t row = shape[2] * std::abs(step) + between(0, 3);
    return list(key, {shape[1] * row, row, step});
  };
  const int64_t step = pick<int64_t>({-3, 1, 2, 7});
  const int64_t row = shape[2] * std::abs(step) + between(0, 3);
  const Shape output = one_in(3) ? Shape{shape[1] * shape[2], 1, shape[1]} : Shape{shape[1] * row, row, step};
  const auto maybe_in_place = [&](const char* key) {
    return one_in(2) ? list(key, output) : stepped(key, between(-3, 3));
  };
  const std::string options = std::string(" mode=broadcast dtype=") +
                              kNumberNames[static_cast<int>(v.number)] + list("shape", shape) +
                              list("slope", slope) + maybe_in_place("strides");
  if (v.algorithm == Algorithm::move) return "prelu" + options + list("out_strides", output);
  const std::string gradients = pick({"both", "both", "dx", "dslope"});
  return "prelu_backward" + options + maybe_in_place("dy_strides") + " gradients=" + gradients +
         (gradients == "dslope" ? "" : list("out_strides", output));
}

std::string RandomCases::with_pixels(const Variant& v) {
  const int64_t most = one_in(4) ? 250 : 40;
  const Shape shape{between(1, 3), between(v.cell[kX] / 3, most), between(v.cell[kY], most), 3};
  const int64_t row = 3 * shape[2] + between(0, 2);
  return "transpose perm=0,2,1,3 dtype=u" + to_string(8 * v.width) + list("shape", shape) +
         list("strides", {shape[1] * row, one_in(3) ? -row : row, one_in(3) ? -3 : 3, 1}) +
         padded("out_strides", {shape[0], shape[2], shape[1], 3}, 1);
}

std::string RandomCases::prelu_options(const Shape& shape, Shape& slope) {
  const int64_t kind = between(0, 4);
  std::string text = " mode=scalar";
  slope = one_in(2) ? Shape{} : Shape{1};
  if (kind <= 1 && shape.size() >= 2) {
    text = kind == 0 ? " mode=channel layout=nchw" : " mode=channel layout=nhwc";
    slope = {kind == 0 ? shape[1] : shape.back()};
  } else if (kind == 2 && !shape.empty()) {
    text = " mode=element";
    slope = {shape.begin() + 1, shape.end()};
  } else if (kind == 3) {
    text = " mode=broadcast";
    slope = {shape.begin() + between(0, static_cast<int64_t>(shape.size())), shape.end()};
    for (int64_t& extent : slope) extent = one_in(2) ? 1 : extent;
  }
  return text + list("slope", slope) + strides("slope_strides", slope, true);
}

std::string RandomCases::prelu(bool backward) {
  const Shape x = shape(0, 5);
  Shape slope;
  std::string line =
      std::string(backward ? "prelu_backward" : "prelu") + " dtype=" + pick({"f16", "bf16", "f32", "f64"});
  line += list("shape", x) + prelu_options(x, slope);
  if (one_in(2)) {
    line += strides("strides", x, true);
    line += strides("out_strides", x, false);
    if (backward) line += strides("dy_strides", x, true);
  }
  if (!backward) return line;
  const std::string gradients = pick({"both", "both", "dx", "dslope"});
  return line + " gradients=" + gradients +
         (gradients == "dx" ? "" : strides("dslope_strides", slope, false));
}

std::string RandomCases::selection_step(Shape& shape) {
  const int64_t axis = between(0, static_cast<int64_t>(shape.size()) - 1);
  const int64_t spelt = one_in(4) ? axis - static_cast<int64_t>(shape.size()) : axis;
  if (one_in(3)) return "flip axis=" + to_string(spelt);
  const int64_t extent = shape[axis];
  const int64_t apart = pick<int64_t>({1, 1, 1, 2, 3, 4});
  const int64_t low = one_in(2) ? 0 : between(0, extent - 1);
  const int64_t high = one_in(2) ? extent - 1 : between(low, extent - 1);
  shape[axis] = (high - low) / apart + 1;
  const std::string bounds =
      one_in(4) ? " start=" + to_string(high) + " stop=" + to_string(low - 1 - extent) + " step=-"
                : " start=" + to_string(low) + " stop=" + to_string(high + 1) + " step=";
  return "slice axis=" + to_string(spelt) + bounds + to_string(apart);
}

std::string RandomCases::reshape_step(Shape& shape) {
  int64_t left = size_of(shape);
  shape.clear();
  for (int64_t axis = between(1, 4); axis > 0; --axis) {
    shape.push_back(std::gcd(left, pick<int64_t>({2, 3, 4, 6, 8, 16})));
    left /= shape.back();
  }
  shape.push_back(left);
  return "reshape" + list("to", shape);
}

std::string RandomCases::padding_step(Shape& shape) {
  const auto rank = static_cast<int64_t>(shape.size());
  if (rank >= 2 && rank < 6 && one_in(4)) {
    const auto block = pick<int64_t>({1, 3, 4, 8});
    shape[1] = (shape[1] + block - 1) / block;
    shape.push_back(block);
    return "pack_channels block=" + to_string(block);
  }
  if (rank >= 3 && one_in(3)) {
    shape[1] = shape[1] * shape.back() - between(0, shape.back() - 1);
    shape.pop_back();
    return "unpack_channels channels=" + to_string(shape[1]);
  }
  const int64_t axis = between(0, rank - 1);
  const int64_t before = between(0, 3);
  const int64_t after = between(0, 5);
  shape[axis] += before + after;
  return "pad axis=" + to_string(axis - (one_in(4) ? rank : 0)) + " before=" + to_string(before) +
         " after=" + to_string(after) + " value=" + pick({"0", "7", "96"});
}

std::string RandomCases::type_of_width(int width) {
  return width == 1   ? pick({"u8", "i8", "f8e4m3", "f8e5m2"})
         : width == 2 ? pick({"u16", "i16", "f16", "bf16"})
                      : "f32";
}

std::string RandomCases::conversion_step(const std::string& type, int64_t axis) {
  const std::string name = pick({"cast", "cast", "normalize", "quantize", "dequantize"});
  std::string text = name + " type=" + type + (axis < 0 ? "" : " axis=" + to_string(axis));
  if (one_in(4)) text += name == "normalize" ? " arrays=std" : " arrays=scale";
  if (name != "cast") return text;
  text += pick({"", " terms=scale", " terms=shift,clamp", " terms=scale,shift", " terms=scale,shift,clamp"});
  text += pick({"", " rounding=half_up", " rounding=truncate"});
  return text + (one_in(3) ? " saturate=0" : "");
}

std::string RandomCases::composite() {
  Shape input(between(1, 4));
  for (int64_t& extent : input)
    extent = one_in(6) && size_of(input) == 0 ? between(17, 80) : pick<int64_t>({1, 2, 3, 4, 4, 6, 8, 12});
  const bool converts = !one_in(3);
  const std::string first_type =
      converts ? type_of_width(pick({1, 2, 4})) : pick({"u8", "bf16", "c32", "f32", "i64", "f64", "c128"});
  std::string type = first_type;
  Shape current = input;
  std::vector<std::string> steps;
  if (one_in(3)) {
    const int64_t axis = between(0, static_cast<int64_t>(input.size()) - 1);
    Shape other = input;
    other[axis] = one_in(2) ? input[axis] : between(0, 9);
    const Shape extents(between(1, 3), other[axis]);
    current[axis] += other[axis] * static_cast<int64_t>(extents.size());
    steps.push_back("concat axis=" + to_string(axis) + list("extents", extents) +
                    strides("strides2", other, true));
  }
  for (int64_t left = between(1, 4); left > 0 && size_of(current) < 100000; --left) {
    const int64_t kind = between(0, 7);
    const bool takes_prelu = type == "f16" || type == "bf16" || type == "f32" || type == "f64";
    if (Shape slope; kind == 0 && takes_prelu) {
      steps.push_back("prelu" + prelu_options(current, slope));
    } else if (kind <= 2 && converts) {
      type = type_of_width(pick({1, 2, 4, 4}));
      steps.push_back(conversion_step(type, between(-1, static_cast<int64_t>(current.size()) - 1)));
    } else {
      steps.push_back(kind <= 4   ? padding_step(current)
                      : kind == 5 ? selection_step(current)
                      : one_in(3) ? reshape_step(current)
                                  : movement_step(current, nullptr));
    }
  }
  std::string line = "reshape" + list("to", input);
  for (const std::string& step : steps)
    line = step.rfind("concat", 0) == 0 ? step : line.append(" | ").append(step);
  line += strides("out_strides", current, false);
  return with_input(line, " dtype=" + first_type + list("shape", input) + strides("strides", input, true));
}

std::string RandomCases::with_conversion(const Variant& v) {
  const int64_t multiple = is_gpu(v.target) ? 16 : 1;
  const auto length = [&](Axis axis, int64_t most_cells) {
    return v.cell[axis] * (traits_of(v.family).ways == axis ? 1 : between(1, most_cells));
  };
  const int64_t x = length(kX, 9) + (is_gpu(v.target) ? 0 : between(0, v.cell[kX]));
  const Shape output{between(1, 3), length(kY, one_in(2) ? 4 : 70), x};
  const bool transposes =
      v.family == Family::rows ? !is_gpu(v.target) && one_in(2) : v.family != Family::gather || one_in(2);
  const Shape input = transposes ? Shape{output[0], x, output[1]} : output;
  const int64_t axis = between(-1, 2);
  const int64_t scale_axis = v.formulas == Formulas::only_slopes_vary ? -1 : axis;
  std::string line = std::string("transpose perm=") + (transposes ? "0,2,1" : "0,1,2") +
                     " dtype=" + type_of_width(v.width) + list("shape", input) +
                     padded("strides", input, multiple);
  Shape result = output;
  if (v.step != 1 || v.gap != 0) {  // some channels of whole pixels
    const int64_t pixel = v.gap != 0 ? v.pitch() : v.step;
    result[1] = v.cell[kY] > 1 ? v.cell[kY] : between(1, pixel);
    line = "transpose perm=0,2,1 dtype=" + type_of_width(v.width) + list("shape", {output[0], x, pixel}) +
           (v.gap == 0 && one_in(2) ? " | flip axis=1" : "") + " | slice axis=1 stop=" + to_string(result[1]);
  }
  if (one_in(2)) {
    line += " | " + conversion_step("f32", scale_axis);
    if (one_in(2))
      line += axis == 1 ? " | prelu" : axis == 2 ? " | prelu layout=nhwc" : " | prelu mode=scalar";
  }
  return line + " | " + conversion_step(type_of_width(v.converted_width), scale_axis) +
         padded("out_strides", result, multiple);
}

// Many loops with odd extents, so that a brick cuts some of them.
std::string RandomCases::for_brick(const Variant& v) {
  Shape input(between(2, 5));
  for (int64_t& extent : input) extent = between(2, input.size() > 3 ? 9 : 41);
  input[between(0, static_cast<int64_t>(input.size()) - 1)] = between(2, 90);
  for (int64_t& extent : input) extent *= v.moves_words && one_in(2) ? 2 : 1;
  Shape perm(input.size());
  std::iota(perm.begin(), perm.end(), 0);
  for (size_t i = 1; i < perm.size(); ++i) std::swap(perm[i], perm[between(0, static_cast<int64_t>(i))]);
  const bool converts = v.algorithm == Algorithm::convert;
  const std::string type = converts ? type_of_width(v.width) : "u" + to_string(8 * v.width);
  const std::string line =
      "transpose dtype=" + type + list("shape", input) + strides("strides", input, true) + list("perm", perm);
  return converts ? line + " | " + conversion_step(type_of_width(v.converted_width), between(-1, 1)) : line;
}

// Rows of both tensors start anywhere, as far as the kernel allows, and so does a slice's first.
std::string RandomCases::with_odd_rows(const Variant& v) {
  const int64_t unit = v.realigns(kIn) ? 1 : vector_of(v, kIn);
  const int64_t skipped = one_in(3) ? unit * between(1, 3) : 0;
  const int64_t y = unit * between(v.cell[kY] / unit, one_in(2) ? 12 : 150);
  const Shape input{between(1, 3), between(1, 3), between(2, one_in(2) ? 40 : 300), y + skipped};
  return "slice axis=3 start=" + to_string(skipped) + " dtype=u" + to_string(8 * v.width) +
         list("shape", input) + padded("strides", input, unit) + " | transpose perm=0,3,1,2" +
         padded("out_strides", {input[0], y, input[1], input[2]}, 1);
}

std::string RandomCases::with_other_ways(const Variant& v) {
  if (v.joins_rows()) {
    const Shape input{between(1, 3), between(1, 9), between(1, 5), 16 * between(1, 40)};
    return "concat count=" + to_string(between(2, 5)) + " axis=" + to_string(between(0, 3)) +
           pick({" dtype=u8", " dtype=f16", " dtype=f64"}) + list("shape", input) +
           pick({"", " | transpose perm=0,2,1,3", " | flip axis=1"});
  }
  const int64_t lanes = v.cell[kY] * between(1, 40) + (is_gpu(v.target) ? 0 : between(0, v.cell[kY]));
  const bool pads = v.other_ways == OtherWays::padding;
  const int64_t own = pads ? between(1, v.cell[kX] - 1) : 1;
  const Shape input{between(1, 3), own, lanes};
  const std::string tensor = " axis=1 dtype=u" + to_string(8 * v.width) + list("shape", input);
  return (pads ? "pad after=" + to_string(v.cell[kX] - own) + pick({" value=0", " value=255"})
               : "concat count=2") +
         tensor + " | transpose perm=0,2,1";
}

std::string RandomCases::chain() {
  Shape input(between(2, 5));
  for (int64_t& extent : input) extent = pick<int64_t>({1, 2, 4, 4, 6, 8, 12, 16});
  Shape current = input;
  const int64_t steps = between(2, 4);
  const int64_t prelu_at = between(0, steps);
  std::string line;
  for (int64_t i = 0; i < steps; ++i) {
    line += i == 0 ? "" : " | ";
    if (Shape slope; i == prelu_at) {
      line += "prelu" + prelu_options(current, slope);
    } else if (one_in(3)) {
      line += reshape_step(current);
    } else if (one_in(3)) {
      line += selection_step(current);
    } else {
      line += movement_step(current, nullptr);
    }
  }
  const std::string type = std::string(" dtype=") + pick({"f16", "bf16", "f32", "f64"});
  return with_input(line, type + list("shape", input) + strides("strides", input, true));
}

std::string RandomCases::for_variant(const Variant& v) {
  if (v.family == Family::brick) return for_brick(v);
  if (v.algorithm == Algorithm::convert) return with_conversion(v);
  if (v.other_ways != OtherWays::none) return with_other_ways(v);
  if (v.family == Family::block && v.down && !one_in(4)) return with_short_sides();
  if (v.family == Family::block) return one_in(4) ? with_gaps() : movement();  // it takes most
  if (v.family == Family::strided) return v.number != Number::bits ? prelu_with_steps(v) : with_steps(v);
  if (v.is_skewed()) return with_odd_rows(v);
  if (v.moves_pixels()) return with_pixels(v);
  const bool gpu = is_gpu(v.target);
  const auto length = [&](int axis) -> int64_t {
    const int64_t cell = v.cell[axis];
    if ((v.family == Family::weave && axis == kX) || (v.family == Family::unweave && axis == kY)) return cell;
    if (v.cells != 0 && axis == kX) return between(cell * std::max(1, v.cells - 1), cell * v.cells);
    const int64_t cells = one_in(3)   ? between(1, 2)
                          : one_in(4) ? between(20, 600 / cell + 70)
                                      : between(1, 9);
    const bool is_whole = gpu && (axis == kX || v.algorithm != Algorithm::backward);
    return cell * cells + (is_whole || one_in(3) ? 0 : pick<int64_t>({1, cell - 1, between(0, cell)}));
  };
  const int64_t x = length(kX);
  const int64_t y = length(kY);
  if (v.algorithm == Algorithm::sum) {
    // Few slopes go to the blocks, which take a second pass for over 2^15 partial sums.
    const Shape shape = v.down                        ? Shape{32, between(1025, 1030), between(33, 36)}
                        : v.threads != 0 && one_in(6) ? Shape{64, 1, between(32000, 34000)}
                                                      : Shape{between(1, 40), between(1, 3), between(1, 700)};
    return std::string("prelu_backward dtype=") + kNumberNames[static_cast<int>(v.number)] +
           list("shape", shape);
  }
  const int64_t z = x * y > 20000 ? 1 : between(1, 5);
  const bool transposes = v.family != Family::rows && (v.family != Family::gather || one_in(2));
  // The last axis of the input is the kernel's y in a transposition, and otherwise its x.
  const Shape input = transposes ? Shape{z, x, y} : Shape{z, y, x};
  const Shape output = transposes ? Shape{z, y, x} : one_in(2) ? Shape{y, z, x} : input;
  const std::string perm = transposes ? "0,2,1" : output == input ? "0,1,2" : "1,0,2";
  const int64_t multiple = gpu ? 16 : 1;
  const std::string type = v.number == Number::bits ? pick({"u", "i"}) + to_string(8 * v.width)
                                                    : kNumberNames[static_cast<int>(v.number)];
  const auto stepped = [&](const char* key) {
    if (v.is_strided() && one_in(2)) return one_in(3) ? "" : list(key, {x * y, 1, y});
    const int64_t step = v.step != kAnyStep ? v.step : transposes ? between(2, 19) : between(-3, 3);
    const int64_t row = input[2] * std::abs(step) + between(1, 3);
    return list(key, {input[1] * row, row, step * (transposes && one_in(4) ? -1 : 1)});
  };
  const bool backward = v.algorithm == Algorithm::backward;
  const Shape across{x * y, 1, y};
  const std::string tensor = " dtype=" + type + list("shape", input) +
                             (v.gathers(kIn)                                     ? list("strides", across)
                              : v.step == kAnyStep || (v.step != 1 && !backward) ? stepped("strides")
                              : transposes && !gpu && one_in(6) ? list("strides", {x * y, y, -1})
                                                                : padded("strides", input, multiple));
  if (v.number == Number::bits)
    return "transpose perm=" + perm + tensor + padded("out_strides", output, multiple);

  Shape slope = input;
  for (int64_t& extent : slope) extent = one_in(2) ? 1 : extent;
  const size_t along = v.family == Family::unweave ? 1 : 2;
  if (v.slope == Slope::uniform) slope[along] = 1;
  if (v.slope == Slope::dense) slope[along] = input[along];
  if (v.slope == Slope::dense && along == 1) slope[2] = 1;
  const std::string options = tensor + " mode=broadcast" + list("slope", slope);
  if (v.algorithm == Algorithm::move)
    return "prelu" + options + " | transpose perm=" + perm + padded("out_strides", output, multiple);
  return "prelu_backward" + options +
         (v.gathers(kGrad) ? list("dy_strides", across)
          : v.step != 1    ? stepped("dy_strides")
                           : padded("dy_strides", input, multiple)) +
         " gradients=" + (v.skips_sums ? "dx" : pick({"both", "both", "dslope"}));
}

Choice RandomCases::blocking(const Variant& variant) {
  Choice choice{&variant};
  if (one_in(3)) return choice;
  for (const Parameter& parameter : kParameters) {
    choice.*parameter.member =
        static_cast<int>(between(0, parameter.most > 1024 ? 1 << between(0, 20) : parameter.most));
  }
  // A driver may compile a kernel again for each size of its group.
  if (variant.target == Target::opencl) choice.group = pick({0, 0, 0, 96});
  return choice;
}

}  // namespace riffle::test
