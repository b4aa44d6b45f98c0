#include "operators/positions.h"

#include <numeric>

namespace riffle::detail {
namespace {

// Afterwards each loop has several steps, and goes forwards.
void tidy(Nest& nest) {
  follow(nest, kOut);
  nest.loops.merge();
}

// The values that a digit, or the digits below a boundary, take over a nest.
struct Range {
  template <class Read>
  Range(const Nest& nest, Read read) : least(read(nest.base[kOut])), most(least) {
    for (int i = 0; i < nest.loops.size(); ++i) {
      const int64_t step = nest.loops[i].extent == 1 ? 0 : read(nest.loops[i].stride[kOut]);
      most += (nest.loops[i].extent - 1) * step;
      if (step <= widest_step) continue;
      widest = i;
      widest_step = step;
    }
    if (widest >= 0) first_most = most - (nest.loops[widest].extent - 1) * widest_step;
  }

  // How many of the widest loop's first steps stay wholly below `limit`; 1 if even the first does not.
  int64_t steps_below(int64_t limit) const {
    return first_most >= limit ? 1 : (limit - 1 - first_most) / widest_step + 1;
  }

  int64_t least, most;
  int widest = -1;  // the loop with the largest step
  int64_t widest_step = 0;
  int64_t first_most = 0;  // within that loop's first step
};

void cut(std::vector<Part>& parts, size_t i, int loop, int64_t steps) {
  parts.push_back(parts[i]);
  parts.back().nest = cut_off(parts[i].nest, loop, steps);
}

// Cuts the parts until no loop carries at this boundary.
bool stop_carries(std::vector<Part>& parts, int64_t boundary) {
  for (size_t i = 0; i < parts.size();) {
    if (parts.size() > kMostParts) return false;
    Loops& loops = parts[i].nest.loops;
    const Range range(parts[i].nest, [&](int64_t position) { return position % boundary; });
    if (range.most < boundary) {
      ++i;
      continue;
    }
    Loop& loop = loops[range.widest];
    const int64_t period = boundary / std::gcd(boundary, range.widest_step);
    const bool starts_a_turn = range.least < range.widest_step;
    if (loop.extent <= period || (!starts_a_turn && range.first_most < boundary)) {
      cut(parts, i, range.widest, range.steps_below(boundary));
    } else if (loop.extent % period != 0) {
      cut(parts, i, range.widest, loop.extent - loop.extent % period);
    } else {
      const Loop turns = loop.outside(period);
      loop.extent = period;
      loops.push_back(turns);
    }
  }
  return true;
}

}  // namespace

Digits digits_of(const Dims& shape, const Dims& strides) {
  Digits digits;
  for (size_t axis = shape.size(); axis-- > 0;) digits.push_back({shape[axis], strides[axis]});
  return digits;
}

bool recount(std::vector<Part>& parts, const Digits& digits, int64_t start, Operand operand) {
  if (parts.empty()) return true;
  // A carry between two digits that go on alike does no harm.
  Digits joined;
  for (const Digit& digit : digits) {
    if (digit.extent == 1) continue;
    if (!joined.empty() && digit.stride == joined.back().stride * joined.back().extent) {
      joined.back().extent *= digit.extent;
    } else {
      joined.push_back(digit);
    }
  }
  for (Part& part : parts) tidy(part.nest);
  int64_t boundary = 1;
  for (const Digit& digit : joined) {
    boundary *= digit.extent;
    if (!stop_carries(parts, boundary)) return false;
  }
  const auto worth = [&](int64_t position) {
    int64_t sum = 0;
    for (const Digit& digit : joined) {
      sum += position % digit.extent * digit.stride;
      position /= digit.extent;
    }
    return sum;
  };
  for (Part& part : parts) {
    Nest& nest = part.nest;
    nest.base[operand] = start + worth(nest.base[kOut]);
    for (Loop& loop : nest.loops) loop.stride[operand] = worth(loop.stride[kOut]);
    tidy(nest);
  }
  return true;
}

bool clip(std::vector<Part>& parts, int64_t inner, int64_t extent, int64_t first, int64_t end) {
  if (parts.empty() || (first == 0 && end == extent)) return true;
  for (Part& part : parts) tidy(part.nest);
  if (!stop_carries(parts, inner) || !stop_carries(parts, inner * extent)) return false;
  for (size_t i = 0; i < parts.size();) {
    if (parts.size() > kMostParts) return false;
    const Range range(parts[i].nest, [&](int64_t position) { return position / inner % extent; });
    if (range.most < first || range.least >= end) {
      parts.erase(parts.begin() + static_cast<ptrdiff_t>(i));
    } else if (range.least < first || range.most >= end) {
      cut(parts, i, range.widest, range.steps_below(range.least < first ? first : end));
    } else {
      ++i;
    }
  }
  return true;
}

}  // namespace riffle::detail
