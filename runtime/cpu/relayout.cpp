#include "cpu/relayout.h"

#include "cpu/heuristics.h"
#include "planning/simplify.h"

namespace riffle::detail::cpu {

std::optional<Operand> operand_to_move(const Nest& nest, const Choice& choice, Placement placement) {
  if (!nest.backward || !nest.writes_out || nest.empty) return std::nullopt;
  const Loop& row = nest.loops[0];
  const bool x_fits = row.stride[kIn] == 1;
  const bool dy_fits = row.stride[kGrad] == 1 || row.stride[kGrad] == 0;
  // In place, dx holds dy.
  if (row.stride[kOut] != 1 || x_fits == dy_fits || placement.in_place) return std::nullopt;
  if (variants_for(false, Algorithm::move, Number::bits, nest.width).first == nullptr) return std::nullopt;
  const bool wanted = choice.variant != nullptr
                          ? choice.variant->family == Family::rows && !choice.variant->is_strided()
                          : repays_relayout(nest.bytes(), row.extent);
  return wanted ? std::optional(x_fits ? kGrad : kIn) : std::nullopt;
}

Nest move_into_dx(const Nest& nest, Operand moved) {
  Nest move;
  for (const Loop& loop : nest.loops)
    move.loops.push_back({loop.extent, {loop.stride[moved], loop.stride[kOut]}});
  move.base[kIn] = nest.base[moved];
  move.base[kOut] = nest.base[kOut];
  move.width = nest.width;
  simplify(move);
  return move;
}

Nest backward_in_dx(const Nest& nest, Operand moved) {
  Nest backward = nest;
  for (Loop& loop : backward.loops) loop.stride[moved] = loop.stride[kOut];
  backward.base[moved] = nest.base[kOut];
  simplify(backward);
  return backward;
}

Arguments arguments_of_move(Arguments arguments, Operand moved) {
  arguments.memory[kIn] = arguments.memory[moved];
  return arguments;
}

Arguments arguments_in_dx(Arguments arguments, Operand moved) {
  arguments.memory[moved] = arguments.memory[kOut];
  return arguments;
}

}  // namespace riffle::detail::cpu
