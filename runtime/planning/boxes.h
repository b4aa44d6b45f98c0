// The ways to cut a nest into equal boxes that fit a cache or shared memory. The useful boxes have the
// innermost loops of both tensors whole, and a chunk of the next loop of each. The last chunk of a loop
// overlaps the one before.
#pragma once

#include <array>
#include <functional>
#include <vector>

#include "operators/nest.h"

namespace riffle::detail {

// The steps that a box takes of each loop.
using BoxSteps = std::array<int64_t, Loops::kCapacity>;

class Boxes {
 public:
  explicit Boxes(const Loops& loops);

  // The loop at this position in the input's or the output's order.
  int loop_at(Operand side, int position) const { return orders_[side][position]; }
  bool has_one_order() const { return orders_[kIn] == orders_[kOut]; }

  // Visits boxes of at most `most_points`. Where there is room, a chunk is a multiple of `unit`, or of a half
  // or a quarter of it.
  void for_each(int64_t most_points, int64_t unit, const std::function<void(const BoxSteps&)>& visit) const;

  int64_t points_in(const BoxSteps& steps) const;
  // The points of all boxes, over those of the nest.
  float overlap_of(const BoxSteps& steps) const;
  // The points of a box that follow each other in that tensor, and the elements from the first to the last.
  // A stride of `least_jump` more than what lies inside it ends the run.
  struct Run {
    int64_t points = 1, span = 1;
  };
  Run run_in(Operand side, const BoxSteps& steps, int64_t least_jump) const;

  // The loops that are not whole in a box, in an order that keeps the boxes which share a cache line close.
  // The first two are those that the box has a chunk of, if any.
  std::vector<int> order_of_boxes(BoxSteps steps) const;

 private:
  // The side's innermost loop that is not whole, or -1.
  int next_loop(Operand side, const BoxSteps& steps) const;
  void add_chunks(BoxSteps steps, int64_t room, int64_t unit,
                  const std::function<void(const BoxSteps&)>& visit) const;

  const Loops& loops_;
  std::array<int, Loops::kCapacity> orders_[2] = {};  // by kIn and kOut
};

}  // namespace riffle::detail
