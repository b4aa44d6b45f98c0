#include "cpu/relayout.h"

#include "cpu/heuristics.h"
#include "planning/simplify.h"

namespace riffle::detail::cpu {
namespace {

// What a kernel of rows takes at once, with any rows that join the first. Never inlined, like the next two,
// so that its forms leave a one-shot call's stack.
[[gnu::noinline]] int64_t row_of(const Nest& nest) {
  return Forms(nest).grouping(Family::rows).axis[kX].size;
}

[[gnu::noinline]] int64_t row_after_move(const Nest& nest, Operand moved) {
  return row_of(backward_in_dx(nest, moved));
}

[[gnu::noinline]] bool serves_after_move(const Nest& nest, Operand moved, const Variant& variant) {
  return Forms(backward_in_dx(nest, moved)).match(variant).has_value();
}

// Where x and dy both have dx's rows, but those are short, and one of the two keeps them from being joined.
std::optional<Operand> move_that_joins_rows(const Nest& nest) {
  if (!repays_relayout(nest.bytes()) || !is_short_for_backward(nest, nest.loops[0].extent))
    return std::nullopt;
  for (const Operand moved : {kGrad, kIn}) {
    if (!nest.loops.are_alike(moved, kOut) && repays_joining(nest, row_of(nest), row_after_move(nest, moved)))
      return moved;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Operand> operand_to_move(const Nest& nest, const Choice& choice, Placement placement) {
  if (!nest.backward || !nest.writes_out || nest.empty) return std::nullopt;
  const Loop& row = nest.loops[0];
  // In place, dx holds dy.
  if (row.stride[kOut] != 1 || placement.in_place) return std::nullopt;
  if (variants_for(false, Algorithm::move, Number::bits, nest.width).first == nullptr) return std::nullopt;
  const Variant* const chosen = choice.variant;
  if (chosen != nullptr && (chosen->family != Family::rows || chosen->is_strided())) return std::nullopt;

  const bool x_fits = row.stride[kIn] == 1;
  const bool dy_fits = row.stride[kGrad] == 1 || row.stride[kGrad] == 0;
  if (!x_fits && !dy_fits) return std::nullopt;
  if (x_fits && dy_fits) {
    const std::optional<Operand> moved = move_that_joins_rows(nest);
    return moved && (chosen == nullptr || serves_after_move(nest, *moved, *chosen)) ? moved : std::nullopt;
  }
  const Operand moved = x_fits ? kGrad : kIn;
  if (chosen != nullptr) return moved;
  if (!repays_relayout(nest.bytes())) return std::nullopt;
  return fills_a_vector(row.extent) || fills_a_vector(row_after_move(nest, moved)) ? std::optional(moved)
                                                                                   : std::nullopt;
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
