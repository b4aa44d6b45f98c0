#include "operators/nest.h"

#include <cstdlib>

namespace riffle::detail {

void Loops::merge() {
  int kept = 0;
  for (int i = 0; i < size_; ++i) {
    if (loops_[i].extent == 1) continue;
    if (kept > 0 && loops_[kept - 1].continues_into(loops_[i])) {
      loops_[kept - 1].extent *= loops_[i].extent;
    } else {
      if (kept != i) loops_[kept] = loops_[i];
      ++kept;
    }
  }
  size_ = kept;
}

// By insertion: the list is short, and std::stable_sort allocates.
void Loops::sort(Operand operand) {
  for (int i = 1; i < size_; ++i) {
    for (int j = i; j > 0 && std::abs(loops_[j].stride[operand]) < std::abs(loops_[j - 1].stride[operand]);
         --j) {
      std::swap(loops_[j], loops_[j - 1]);
    }
  }
}

void reverse(Nest& nest, Loop& loop) {
  for (int operand = 0; operand < kOperands; ++operand) {
    nest.base[operand] += (loop.extent - 1) * loop.stride[operand];
    loop.stride[operand] = -loop.stride[operand];
  }
}

void follow(Nest& nest, Operand operand) {
  for (Loop& loop : nest.loops) {
    if (loop.stride[operand] < 0) reverse(nest, loop);
  }
  nest.loops.sort(operand);
}

Nest cut_off(Nest& first, int loop, int64_t steps) {
  Nest rest = first;
  for (int operand = 0; operand < kOperands; ++operand)
    rest.base[operand] += steps * first.loops[loop].stride[operand];
  rest.loops[loop].extent -= steps;
  first.loops[loop].extent = steps;
  return rest;
}

void split_complex_numbers(Nest& nest) {
  nest.width /= 2;
  for (Loop& loop : nest.loops) {
    for (int64_t& stride : loop.stride) stride *= 2;
  }
  for (int64_t& base : nest.base) base *= 2;
  nest.loops.push_back({2, {1, 1}});
}

}  // namespace riffle::detail
