#include "cpu/choose.h"

#include <cstdio>

#include "cpu/chunks.h"
#include "cpu/cut.h"
#include "cpu/limits.h"
#include "planning/backend.h"
#include "planning/default_arithmetic.h"

namespace riffle::detail::cpu {
namespace {

std::optional<Match> match_of(const Situation& s, const Variant& wanted) {
  bool is_listed = false;
  s.forms.for_each_variant([&](const Variant& v) { is_listed = is_listed || &v == &wanted; });
  return is_listed && s.machine.runs(wanted) ? s.forms.match(wanted) : std::nullopt;
}

// Some kernels leave no choice of how their results are stored.
int allowed_store(const Match& match, int wanted, Placement placement) {
  if (!match.nest.writes_out) return kStaged;  // and never emptied
  if (match.variant.is_scalar()) return kDirect;
  if (wanted == kPrefetched && !can_prefetch_stores(match.variant)) return kDirect;
  if (wanted == kCopied && !match.can_be_copied()) return kDirect;
  if (wanted == kStreamedCells && (placement.misaligned || placement.in_place || !match.can_stream_cells()))
    wanted = kStreamed;
  return (wanted == kStaged || wanted == kStreamed) && !match.can_be_staged() ? kDirect : wanted;
}

std::string to_text(const Estimate& e) {
  char text[128];
  (void)std::snprintf(text, sizeof text, "%.3g cycles a byte (cell %.3g, overlap x%.2f, caches x%.2f)",
                      e.cycles(), e.cell, e.overlap, e.cache);
  return text;
}

}  // namespace

Ranked fastest(const Situation& s, const Variant* excluded) {
  Ranked best;
  float least = best.estimate.cycles();
  const auto may_win = [&](const Variant& v) {
    return least_cycles(v) <= least && s.machine.runs(v) && &v != excluded;
  };
  const auto consider = [&](const Match& match) {
    const Estimate guess = estimate(match, s);
    if (guess.cycles() > least) return;  // a tie goes to the higher level
    best.match.emplace(match);
    best.estimate = guess;
    least = guess.cycles();
  };
  s.forms.for_each_variant([&](const Variant& v) {
    if (v.family == Family::block) return;
    if (const auto match = s.forms.match(v); match && may_win(v)) consider(*match);
  });
  // The block family comes last, because the lower the estimate to beat, the sooner its pattern is given up.
  if (!s.forms.grouping(Family::block).valid) return best;
  // Going down, it needs no pattern to be estimated.
  for (const bool down : {true, false}) {
    for (const Variant& v : variants_for(false, Algorithm::move, Number::bits, 1)) {
      if (v.family != Family::block || v.down != down || !may_win(v)) continue;
      if (const auto match = s.forms.match(v, most_windows(v, least))) consider(*match);
    }
  }
  return best;
}

// Never inlined: its forms must leave the stack before a one-shot call runs.
[[gnu::noinline]] Status make_program(const Nest& nest, const Choice& wanted, const Machine& machine,
                                      Placement placement, Program& program) {
  const DefaultArithmetic arithmetic;
  const Forms forms(nest);
  const Situation situation(forms, machine, placement);
  const bool is_forced = wanted.variant != nullptr;
  const std::optional<Match> match =
      is_forced ? match_of(situation, *wanted.variant) : fastest(situation).match;
  if (!match) return is_forced ? cannot_serve(*wanted.variant) : no_kernel(nest);
  Choice choice;
  const auto complete = [&](const Situation& where) {
    choice = wanted;
    choice.variant = &match->variant;
    choice.store = allowed_store(*match, wanted.store, where.placement);
    // The tuner times a kernel alone, and so cannot see what streaming costs the output's reader.
    if (is_streamed(choice.store) && stays_for_reader(match->variant, where)) choice.store = 0;
    program.prefetching = complete_blocking(*match, where, choice);
    program.staging = staging_of(*match, where, choice);
  };
  complete(situation);
  if (choice.store == kStreamedCells && cuts_within_lines(*match, choice)) {
    Situation off_lines = situation;
    off_lines.placement.misaligned = true;  // as its strips are
    complete(off_lines);
  }
  program.differs_off_lines = differs_off_lines(choice, situation);
  cut(*match, choice, placement, program);
  return {};
}

std::string explain(const Nest& nest, const Variant& variant, const Machine& machine, Placement placement) {
  const Forms forms(nest);
  const Situation situation(forms, machine, placement);
  const std::optional<Match> own = match_of(situation, variant);
  if (!own) return "it cannot serve";
  const Ranked rival = fastest(situation, &variant);
  return "estimated at " + to_text(estimate(*own, situation)) +
         (rival.match
              ? std::string(", against ") + rival.match->variant.name + " at " + to_text(rival.estimate)
              : ", and no other kernel can serve");
}

}  // namespace riffle::detail::cpu
