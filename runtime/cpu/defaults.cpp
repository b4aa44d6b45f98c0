#include "cpu/defaults.h"

#include "cpu/processor.h"

namespace riffle::detail::cpu {

const Variant* best_variant(const Forms& forms) {
  const Processor& host = processor();
  const Variant* best = nullptr;
  float least = 0;
  forms.for_each_variant([&](const Variant& v) {
    const float cost = host.runs(v.target) ? forms.cost(v) : 0;
    if (cost == 0 || (best != nullptr && cost > least)) return;  // a tie goes to the higher level
    best = &v;
    least = cost;
  });
  return best;
}

void complete(const Forms& forms, Choice& choice) {
  const Variant& v = *choice.variant;
  const Nest& nest = forms.nest(v);
  const bool large = nest.bytes() >= std::min<int64_t>(processor().cache_bytes, 32 << 20) * 3 / 4;
  const auto otherwise = [](int& value, int rule) { value = value == 0 ? rule : value; };
  otherwise(choice.store, large ? kStreamed : kDirect);
  otherwise(choice.prefetch, large ? kPrefetchBoth : kNoPrefetch);
  otherwise(choice.order, large ? kInputOrder : kOutputOrder);
  otherwise(choice.out_run, v.family == Family::tile ? 256 : large ? 1024 : 16384);
  otherwise(choice.in_run, v.family == Family::tile ? 512 : 16384);
}

}  // namespace riffle::detail::cpu
