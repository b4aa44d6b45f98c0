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

}  // namespace riffle::detail
