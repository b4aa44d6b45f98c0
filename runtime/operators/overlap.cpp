#include "operators/overlap.h"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace riffle::detail {
namespace {

// The search for a shared byte gives up after so many.
constexpr int kMostTries = 1 << 16;

// One or more axes of the two tensors. They come by increasing `bytes`.
struct Addend {
  int64_t bytes, most;
  int64_t below;    // what the addends before it reach together
  int64_t divisor;  // of all addends but the first, up to this one
};

// Whether `target` is a sum of bytes * steps over the first `count` addends. True too once the budget is
// spent.
bool is_sum(const Addend* addends, int count, int64_t target, int& budget) {
  const Addend& addend = addends[count - 1];
  if (count == 1) return target <= addend.most;  // its steps are single bytes
  if (target % addend.divisor > addends[0].most) return false;
  const int64_t fewest = target <= addend.below ? 0 : (target - addend.below - 1) / addend.bytes + 1;
  for (int64_t steps = std::min(addend.most, target / addend.bytes); steps >= fewest; --steps) {
    if (--budget < 0 || is_sum(addends, count - 1, target - steps * addend.bytes, budget)) return true;
  }
  return false;
}

}  // namespace

void Spacing::set(const TensorDesc& tensor) {
  count_ = 0;
  if (tensor.strides.empty() || element_count(tensor.shape) == 0) return;
  const auto size = static_cast<int64_t>(size_of(tensor.dtype));
  axes_[count_++] = {1, size - 1};
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] == 1 || tensor.strides[axis] == 0) continue;
    if (count_ == kCapacity) {
      count_ = 0;
      return;
    }
    axes_[count_++] = {std::abs(tensor.strides[axis]) * size, tensor.shape[axis] - 1};
  }
}

// Counting the first tensor up from its lowest byte, and the second down from its highest, a shared byte is a
// sum of both tensors' steps that covers the way between those two.
bool share_a_byte(const Spacing& first, Span first_span, const Spacing& second, Span second_span,
                  int64_t distance) {
  Spacing::Axis axes[2 * Spacing::kCapacity];
  Spacing::Axis* end = axes;
  for (const auto& [spacing, span] : {std::pair(&first, first_span), std::pair(&second, second_span)}) {
    if (spacing->count_ == 0) *end++ = {1, span.high - span.low - 1};
    end = std::copy_n(spacing->axes_, spacing->count_, end);
  }
  std::sort(axes, end, [](const Spacing::Axis& a, const Spacing::Axis& b) { return a.bytes < b.bytes; });

  Addend addends[std::size(axes)] = {{1, 0, 0, 0}};
  int count = 1;
  for (const Spacing::Axis* axis = axes; axis != end; ++axis) {
    Addend& last = addends[count - 1];
    if (axis->bytes % last.bytes == 0 && axis->bytes / last.bytes <= last.most + 1) {
      last.most += axis->bytes / last.bytes * axis->most;  // together they reach every multiple
    } else {
      addends[count++] = {axis->bytes, axis->most, last.below + last.bytes * last.most,
                          std::gcd(last.divisor, axis->bytes)};
    }
  }
  int budget = kMostTries;
  return is_sum(addends, count, distance + (second_span.high - second_span.low - 1), budget);
}

}  // namespace riffle::detail
