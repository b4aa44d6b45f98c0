#include "operators/overlap.h"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace riffle::detail {
namespace {

// By increasing `bytes`.
struct Term {
  int64_t bytes, most;
  int64_t below;    // what the terms before it reach together
  int64_t divisor;  // of all terms but the first, up to this one
};

// Whether `target` is a sum of bytes * steps over the first `count` terms. True too once the budget is spent.
bool is_sum(const Term* terms, int count, int64_t target, int& budget) {
  const Term& term = terms[count - 1];
  if (count == 1) return target <= term.most;  // its steps are single bytes
  if (target % term.divisor > terms[0].most) return false;
  const int64_t fewest = target <= term.below ? 0 : (target - term.below - 1) / term.bytes + 1;
  for (int64_t steps = std::min(term.most, target / term.bytes); steps >= fewest; --steps) {
    if (--budget < 0 || is_sum(terms, count - 1, target - steps * term.bytes, budget)) return true;
  }
  return false;
}

}  // namespace

void Spacing::set(const TensorDesc& tensor) {
  count_ = 0;
  if (tensor.strides.empty() || element_count(tensor.shape) == 0) return;
  const auto size = static_cast<int64_t>(size_of(tensor.dtype));
  steps_[count_++] = {1, size - 1};
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] == 1 || tensor.strides[axis] == 0) continue;
    if (count_ == kCapacity) {
      count_ = 0;
      return;
    }
    steps_[count_++] = {std::abs(tensor.strides[axis]) * size, tensor.shape[axis] - 1};
  }
}

// Counting the first tensor up from its lowest byte, and the second down from its highest, a shared byte is a
// sum of both tensors' steps that covers the way between those two.
bool share_a_byte(const Spacing& first, Span first_span, const Spacing& second, Span second_span,
                  int64_t distance) {
  Spacing::Step steps[2 * Spacing::kCapacity];
  Spacing::Step* end = steps;
  for (const auto& [spacing, span] : {std::pair(&first, first_span), std::pair(&second, second_span)}) {
    if (spacing->count_ == 0) *end++ = {1, span.high - span.low - 1};
    end = std::copy_n(spacing->steps_, spacing->count_, end);
  }
  std::sort(steps, end, [](const Spacing::Step& a, const Spacing::Step& b) { return a.bytes < b.bytes; });

  Term terms[std::size(steps)] = {{1, 0, 0, 0}};
  int count = 1;
  for (const Spacing::Step* step = steps; step != end; ++step) {
    Term& last = terms[count - 1];
    if (step->bytes % last.bytes == 0 && step->bytes / last.bytes <= last.most + 1) {
      last.most += step->bytes / last.bytes * step->most;  // together they reach every multiple
    } else {
      terms[count++] = {step->bytes, step->most, last.below + last.bytes * last.most,
                        std::gcd(last.divisor, step->bytes)};
    }
  }
  int budget = 1 << 16;
  return is_sum(terms, count, distance + (second_span.high - second_span.low - 1), budget);
}

}  // namespace riffle::detail
