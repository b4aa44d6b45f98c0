// The order of a program's work: strip after strip, and within a strip burst after burst.
#pragma once

#include "cpu/program.h"
#include "planning/backend.h"

namespace riffle::detail::cpu {

struct Strip {
  char* at[kOperands];  // its first point in each tensor. The kernel alone knows which are written.
  int32_t extent[kAxes];
  bool starts_rows = true, ends_rows = true;  // it is the first, or the last, along x
  int32_t stacked = 1;                        // the strips that it is made of
};

// The part of a strip that one call of the kernel takes.
struct Burst {
  int32_t start[kAxes], extent[kAxes];
  int32_t repeated_rows;  // the first along y, which the burst before has had

  int64_t points() const { return int64_t{extent[kX]} * extent[kY] * extent[kZ]; }
};

// Counts through the strips.
class Cursor {
 public:
  Cursor(const Program& program, const Arguments& arguments, int64_t strip) : p_(program) {
    for (int operand = 0; operand < p_.operands; ++operand)
      address_[operand] =
          reinterpret_cast<uintptr_t>(arguments.memory[operand].handle()) + p_.origin[operand];
    std::copy_n(p_.extent, kAxes, extent_);
    for (int i = 0; i < p_.counter_count; ++i) {
      index_[i] = 0;
      if (p_.counters[i].axis == kX) ends_rows_ = false;
      if (strip == 0) continue;
      move(i, strip % p_.counters[i].count);
      strip /= p_.counters[i].count;
    }
  }

  Strip strip() const {
    Strip strip{{}, {extent_[kX], extent_[kY], extent_[kZ]}, starts_rows_, ends_rows_};
    for (int i = 0; i < kOperands; ++i)
      strip.at[i] = reinterpret_cast<char*>(address_[i]);  // NOLINT(performance-no-int-to-ptr)
    return strip;
  }

  // With as many of the next `left - 1` strips stacked on it as the program allows.
  Strip stack(int64_t left) const {
    Strip stack = strip();
    const auto [axis, most] = p_.stacking;
    if (most == 1 || extent_[axis] != p_.extent[axis]) return stack;
    const Counter& first = p_.counters[0];
    const bool ends_unevenly = first.axis >= 0 && first.last_extent != p_.extent[first.axis];
    const int64_t whole = first.count - index_[0] - (ends_unevenly ? 1 : 0);
    stack.stacked = static_cast<int32_t>(std::clamp<int64_t>(std::min(left, whole), 1, most));
    stack.extent[axis] *= stack.stacked;
    return stack;
  }

  // Goes past a stack.
  void pass(const Strip& stack) {
    if (stack.stacked > 1) move(0, stack.stacked - 1);
    advance();
  }

  void advance() {
    for (int i = 0; i < p_.counter_count; ++i) {
      if (index_[i] + 1 < p_.counters[i].count) return move(i, 1);
      move(i, -index_[i]);
    }
  }

 private:
  void move(int i, int64_t steps) {
    const Counter& counter = p_.counters[i];
    index_[i] += steps;
    for (int operand = 0; operand < kOperands; ++operand) address_[operand] += steps * counter.step[operand];
    if (counter.axis < 0) return;
    const bool is_last = index_[i] + 1 == counter.count;
    extent_[counter.axis] = is_last ? counter.last_extent : p_.extent[counter.axis];
    if (counter.axis != kX) return;
    starts_rows_ = index_[i] == 0;
    ends_rows_ = is_last;
  }

  const Program& p_;
  uintptr_t address_[kOperands] = {};  // integers, because an unused operand is null
  int32_t extent_[kAxes];
  bool starts_rows_ = true, ends_rows_ = true;
  int64_t index_[Loops::kCapacity];
};

// Calls visit(burst), along x first.
template <class Visit>
void for_each_burst(const Program& p, const Strip& strip, Visit visit) {
  const auto extent_from = [&](Axis axis, int32_t start) {
    const int32_t left = strip.extent[axis] - start;
    return left < p.burst[axis] + p.cell[axis] ? left : p.burst[axis];
  };
  const bool repeats_rows = p.variant().family == Family::tile;
  for (int32_t z = 0, depth = 0; z < strip.extent[kZ]; z += depth) {
    depth = extent_from(kZ, z);
    for (int32_t y = 0, rows = 0; y < strip.extent[kY]; y += rows) {
      rows = repeats_rows ? std::min(p.burst[kY], strip.extent[kY] - y) : extent_from(kY, y);
      const int32_t repeated = std::max(0, p.cell[kY] - rows);
      for (int32_t x = 0, length = 0; x < strip.extent[kX]; x += length) {
        length = extent_from(kX, x);
        visit(Burst{{x, y - repeated, z}, {length, rows + repeated, depth}, repeated});
      }
    }
  }
}

}  // namespace riffle::detail::cpu
