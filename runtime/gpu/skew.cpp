#include "gpu/skew.h"

namespace riffle::detail::gpu {

bool can_skew(const Mapping& m, const Limits& limits) {
  // What lies before a reversed tensor's lowest element is not the tensor's.
  const auto stays_within = [&](Operand operand) {
    return start_of_skewed_buffer(m, operand) >= std::min<int64_t>(0, m.reach(operand).low);
  };
  return limits.alignment >= kVectorBytes && m.axis[kY].points() >= m.variant->cell[kY] &&
         stays_within(kIn) && stays_within(kOut);
}

int64_t most_skew(const Mapping& m) {
  const int64_t sector = kSectorBytes / m.variant->width_in(kOut);
  int64_t offsets = sector | m.base[kOut];
  for (const Axis axis : {kY, kZ}) {
    for (const Loop& loop : m.axis[axis]) offsets |= loop.stride[kOut];
  }
  return sector - (offsets & -offsets);
}

int64_t skewed_row(const Mapping& m) {
  const int cell = m.variant->cell[kX];
  const int64_t before = std::min<int64_t>(most_skew(m), kSectorBytes / m.variant->width - cell);
  return std::max<int64_t>(1, before + m.axis[kX].points() - (cell - 1));
}

int64_t start_of_skewed_buffer(const Mapping& m, Operand operand) {
  const int64_t unit = (operand == kIn ? kWordBytes : kSectorBytes) / m.variant->width;
  return m.reach(operand).low & -unit;
}

void encode_skew(const Mapping& m, int32_t* scalars) {
  scalars[kBlocksInRow] = static_cast<int32_t>(blocks_along(m, kX));
  scalars[kInputLength] = static_cast<int32_t>(m.reach(kIn).high + 1 - start_of_skewed_buffer(m, kIn));
}

}  // namespace riffle::detail::gpu
