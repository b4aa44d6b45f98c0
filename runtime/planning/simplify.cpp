#include "planning/simplify.h"

namespace riffle::detail {
namespace {

void merge_to_one_or_more(Nest& nest) {
  nest.loops.merge();
  if (nest.loops.empty()) nest.loops.push_back({1, {1, 1, 0, nest.backward ? 1 : 0, 0}});
}

bool is_row(const Loop& loop) { return loop.stride[kIn] == 1 && loop.stride[kOut] == 1; }

}  // namespace

void simplify(Nest& nest) {
  if (!nest.writes_out) {
    for (Loop& loop : nest.loops) loop.stride[kOut] = loop.stride[kIn];
  }
  follow(nest, nest.empty ? kSums : nest.writes_out ? kOut : kIn);
  merge_to_one_or_more(nest);
}

void simplify(Description& description) {
  simplify(description.nest);
  for (Part& part : description.parts) simplify(part.nest);
}

int widest_element(const Nest& nest, int most) {
  if (!nest.only_moves() || !is_row(nest.loops[0])) return nest.width;
  int64_t multiples = nest.loops[0].extent | nest.base[kIn] | nest.base[kOut];
  for (int i = 1; i < nest.loops.size(); ++i)
    multiples |= nest.loops[i].stride[kIn] | nest.loops[i].stride[kOut];
  return static_cast<int>(
      std::max<int64_t>(nest.width, std::min<int64_t>((multiples & -multiples) * nest.width, most)));
}

void change_width(Nest& nest, int width) {
  if (width == nest.width) return;
  if (!is_row(nest.loops[0])) {
    nest.loops.insert(0, {1, {1, 1}});
  }
  const int shift = __builtin_ctz(width);
  const auto recount = [&](int64_t& count) { count = count * nest.width >> shift; };
  recount(nest.loops[0].extent);
  for (const Operand operand : {kIn, kOut}) {
    recount(nest.base[operand]);
    for (int i = 1; i < nest.loops.size(); ++i) recount(nest.loops[i].stride[operand]);
  }
  nest.width = width;
  merge_to_one_or_more(nest);
}

std::string to_text(const Nest& nest) {
  std::string text = kNumberNames[static_cast<int>(nest.number)];
  if (nest.number == Number::bits) text += std::to_string(8 * nest.width);
  if (nest.converts()) text += "-to-" + std::to_string(8 * nest.converted_width);
  if (nest.backward)
    text += std::string("-backward") + (nest.writes_out ? "-dx" : "") + (nest.writes_sums ? "-dslope" : "");
  if (nest.empty) return text + " empty";
  for (const Loop& loop : nest.loops) {
    text += " " + std::to_string(loop.extent);
    for (int operand = 0; operand < nest.operand_count(); ++operand)
      text += ":" + std::to_string(loop.stride[operand]);
  }
  return text;
}

}  // namespace riffle::detail
