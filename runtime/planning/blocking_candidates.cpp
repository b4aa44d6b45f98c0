// The neighbours of a choice, which the tuner climbs through.
#include "planning/planner.h"

namespace riffle::detail {

std::vector<Choice> blocking_candidates(const Choice& choice) {
  std::vector<Choice> choices;
  if (choice.variant == nullptr) return choices;
  const auto vary = [&](int Choice::*member, std::initializer_list<int> values) {
    for (const int value : values) {
      if (value == choice.*member || value < 1 || value > kMostRunBytes) continue;
      choices.push_back(choice);
      choices.back().*member = value;
    }
  };
  if (is_gpu(choice.variant->target)) {
    if (choice.variant->threads == 0) vary(&Choice::group, {128, 256, 512, 64, 1024});
    return choices;
  }
  vary(&Choice::store, {kDirect, kPrefetched, kStaged, kStreamed, kStreamedCells, kCopied});
  vary(&Choice::prefetch, {kNoPrefetch, kPrefetchInput, kPrefetchBoth});
  vary(&Choice::order, {kInputOrder, kOutputOrder});
  for (const auto run : {&Choice::out_run, &Choice::in_run}) {
    vary(run, {choice.*run * 2, choice.*run / 2, choice.*run * 4, choice.*run / 4});
  }
  return choices;
}

}  // namespace riffle::detail
