#include "planning/join_parts.h"

#include <cstring>

#include "kernels/variant.h"

namespace riffle::detail {
namespace {

// A nest as the run that it writes at a time, and the loops outside that.
struct Runs {
  explicit Runs(const Nest& nest) : outer(nest.loops) {
    if (outer[0].stride[kOut] != 1) return;
    run = outer[0];
    outer.erase(0);
  }

  Loop run{1, {0, 1}};
  Loops outer;
};

bool are_equal(const Loops& a, const Loops& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Loop& p, const Loop& q) {
    return p.extent == q.extent && std::equal(p.stride, p.stride + kOperands, q.stride);
  });
}

Loops in_output_alone(Loops loops) {
  for (Loop& loop : loops) loop.stride[kIn] = 0;
  loops.merge();
  return loops;
}

bool may_join(const Part& first, const Part& rest) {
  const auto is_plain = [](const Nest& nest) {
    return nest.only_moves() && nest.other_ways == OtherWays::none;
  };
  return !first.is_fill() && is_plain(first.nest) && is_plain(rest.nest) &&
         first.nest.width == rest.nest.width;
}

}  // namespace

// `rest` goes on where each of `first`'s runs ends.
std::optional<Part> join_ways(const Part& first, const Part& rest) {
  const Nest& nest = first.nest;
  if (!may_join(first, rest)) return {};
  const Runs own(nest);
  const Runs other(rest.nest);
  const int64_t ways = own.run.extent + other.run.extent;
  const bool weaves = !own.outer.empty() && own.outer[0].stride[kIn] == 1 &&
                      own.outer[0].stride[kOut] == ways && (own.run.extent == 1 || own.run.stride[kIn] > 1);
  if (!weaves || ways > INT32_MAX || rest.nest.base[kOut] != nest.base[kOut] + own.run.extent) return {};
  const bool is_alike = rest.is_fill() ? are_equal(in_output_alone(own.outer), other.outer)
                                       : ways == 2 && nest.base[kIn] == rest.nest.base[kIn] &&
                                             are_equal(own.outer, other.outer);
  if (!is_alike) return {};

  Part joined = first;
  joined.second_source = rest.source;
  joined.nest.other_ways = rest.is_fill() ? OtherWays::padding : OtherWays::second_input;
  joined.nest.own_ways = static_cast<int32_t>(own.run.extent);
  joined.nest.all_ways = static_cast<int32_t>(ways);
  std::memcpy(&joined.nest.padding_bits, rest.fill.data(), sizeof joined.nest.padding_bits);
  joined.nest.loops.truncate(0);
  joined.nest.loops.push_back({ways, {own.run.stride[kIn], 1}});
  for (const Loop& loop : own.outer) joined.nest.loops.push_back(loop);
  return joined;
}

std::optional<Part> join_rows(const Part& first, const Part& rest) {
  const Nest& nest = first.nest;
  const Loop& row = nest.loops[0];
  const int64_t apart = rest.nest.base[kOut] - nest.base[kOut];
  // Shorter rows are better left to a kernel that transposes.
  const bool has_rows =
      row.stride[kIn] == 1 && row.stride[kOut] == 1 && row.extent * nest.width >= kSectorBytes;
  const bool is_alike =
      !rest.is_fill() && nest.base[kIn] == rest.nest.base[kIn] && are_equal(nest.loops, rest.nest.loops);
  if (!may_join(first, rest) || !has_rows || !is_alike || apart < row.extent) return {};
  Part joined = first;
  joined.second_source = rest.source;
  joined.nest.other_ways = OtherWays::second_input;
  joined.nest.loops.push_back({2, {0, apart, 1}});
  return joined;
}

std::vector<Part> join_parts(const std::vector<Part>& parts, Join join) {
  std::vector<Part> joined = parts;
  for (size_t i = 0; i < joined.size(); ++i) {
    for (size_t k = i + 1; k < joined.size(); ++k) {
      std::optional<Part> both = join(joined[i], joined[k]);
      if (!both) both = join(joined[k], joined[i]);
      if (!both) continue;
      joined[i] = *both;
      joined.erase(joined.begin() + static_cast<ptrdiff_t>(k));
      break;
    }
  }
  return joined.size() < parts.size() ? joined : std::vector<Part>();
}

}  // namespace riffle::detail
