#include "cpu/pieces.h"

#include <cstdlib>
#include <utility>

namespace riffle::detail::cpu {

// Halves the loop that reaches farthest in both tensors, which keeps the runs of both long.
void shape_pieces(const Loops& loops, int64_t most_points, int64_t unit, int64_t* extents) {
  for (int i = 0; i < loops.size(); ++i) extents[i] = loops[i].extent;
  const auto reach = [&](int i) {
    const int64_t steps = extents[i] - 1;
    const int64_t out = std::abs(loops[i].stride[kOut]);
    return std::pair(steps * std::min(std::abs(loops[i].stride[kIn]), out), steps * out);
  };
  for (int64_t points = loops.points(); points > most_points;) {
    int longest = 0;
    for (int i = 1; i < loops.size(); ++i) longest = reach(i) > reach(longest) ? i : longest;
    int64_t& extent = extents[longest];
    const int64_t half = extent > 128 ? divide_up(extent, 2 * unit) * unit : divide_up(extent, 2);
    points = points / extent * half;
    extent = half;
  }
}

}  // namespace riffle::detail::cpu
