#include "planning/boxes.h"

#include <cstdlib>
#include <numeric>
#include <utility>

namespace riffle::detail {
namespace {

// The size of nearly equal chunks of at most `most` steps, rounded up to `unit`, its half or its quarter
// where that fits: 133 in chunks of at most 100 gives 67, or with a unit of 64 it gives 96.
int64_t chunk_of(int64_t extent, int64_t most, int64_t unit) {
  if (most < extent && most >= unit) most -= most % (most >= 4 * unit ? unit : divide_up(unit, 2));
  const int64_t even = divide_up(extent, divide_up(extent, most));
  for (const int64_t multiple : {unit, divide_up(unit, 2), divide_up(unit, 4)}) {
    const int64_t rounded = round_up(even, multiple);
    if (rounded <= most && rounded < extent) return rounded;
  }
  return even;
}

// 1, 2, 3, 4, 6, 8, 12 and so on.
int64_t next_size(int64_t size) { return size == 1 ? 2 : size % 3 == 0 ? size / 3 * 4 : size / 2 * 3; }

}  // namespace

Boxes::Boxes(const Loops& loops) : loops_(loops) {
  for (const Operand side : {kIn, kOut}) {
    int* const first = orders_[side].data();
    // A broadcast goes last, as it is no part of a run.
    const auto rank = [&](int i) {
      const int64_t stride = std::abs(loops[i].stride[side]);
      return std::pair(stride == 0 ? INT64_MAX : stride, i);
    };
    std::iota(first, first + loops.size(), 0);
    std::sort(first, first + loops.size(), [&](int a, int b) { return rank(a) < rank(b); });
  }
}

void Boxes::for_each(int64_t most_points, int64_t unit,
                     const std::function<void(const BoxSteps&)>& visit) const {
  // False if there is no such loop, or no room for it.
  const auto take_next = [&](Operand side, BoxSteps& steps) {
    const int loop = next_loop(side, steps);
    if (loop >= 0) steps[loop] = loops_[loop].extent;
    return loop >= 0 && points_in(steps) <= most_points;
  };
  BoxSteps of_output;
  of_output.fill(1);
  do {
    BoxSteps steps = of_output;
    do {
      add_chunks(steps, most_points / points_in(steps), unit, visit);
    } while (take_next(kIn, steps));
  } while (take_next(kOut, of_output));
}

void Boxes::add_chunks(BoxSteps steps, int64_t room, int64_t unit,
                       const std::function<void(const BoxSteps&)>& visit) const {
  const int of_output = next_loop(kOut, steps);
  const int of_input = next_loop(kIn, steps);
  const auto take = [&](int loop, int64_t most) { steps[loop] = chunk_of(loops_[loop].extent, most, unit); };
  if (of_output == of_input) {
    if (of_output >= 0) take(of_output, room);
    return visit(steps);
  }
  for (int64_t most = 1; steps[of_output] < loops_[of_output].extent; most = next_size(most)) {
    take(of_output, std::min(most, room));
    take(of_input, room / steps[of_output]);
    visit(steps);
    if (most >= room) break;
  }
}

int Boxes::next_loop(Operand side, const BoxSteps& steps) const {
  for (int i = 0; i < loops_.size(); ++i) {
    if (const int loop = loop_at(side, i); steps[loop] < loops_[loop].extent) return loop;
  }
  return -1;
}

int64_t Boxes::points_in(const BoxSteps& steps) const {
  return std::accumulate(steps.begin(), steps.begin() + loops_.size(), int64_t{1}, std::multiplies<>());
}

float Boxes::overlap_of(const BoxSteps& steps) const {
  float overlap = 1;
  for (int i = 0; i < loops_.size(); ++i) {
    const int64_t extent = loops_[i].extent;
    overlap *= static_cast<float>(divide_up(extent, steps[i]) * steps[i]) / static_cast<float>(extent);
  }
  return overlap;
}

Boxes::Run Boxes::run_in(Operand side, const BoxSteps& steps, int64_t least_jump) const {
  Run run;
  for (int i = 0; i < loops_.size(); ++i) {
    const int loop = loop_at(side, i);
    const int64_t stride = std::abs(loops_[loop].stride[side]);
    if (stride >= run.span + least_jump) break;
    run.points *= steps[loop];
    run.span += (steps[loop] - 1) * stride;
  }
  return run;
}

std::vector<int> Boxes::order_of_boxes(BoxSteps steps) const {
  std::vector<int> order;
  const auto take = [&](int loop) {
    if (steps[loop] < loops_[loop].extent) order.push_back(loop);
    steps[loop] = loops_[loop].extent;
  };
  const int of_output = next_loop(kOut, steps);
  const int of_input = next_loop(kIn, steps);
  if (of_output < 0) return order;
  // Neighbours along the second loop are as many boxes apart as the first has chunks.
  const auto chunks = [&](int loop) { return divide_up(loops_[loop].extent, steps[loop]); };
  if (chunks(of_input) < chunks(of_output)) take(of_input);
  take(of_output);
  take(of_input);
  while (next_loop(kOut, steps) >= 0)
    take(next_loop(run_in(kIn, steps, 1).points < run_in(kOut, steps, 1).points ? kIn : kOut, steps));
  return order;
}

}  // namespace riffle::detail
