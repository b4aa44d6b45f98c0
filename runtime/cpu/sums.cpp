#include "cpu/sums.h"

#include <cstddef>
#include <cstring>

#include "kernels/arguments.h"
#include "planning/default_arithmetic.h"

namespace riffle::detail::cpu {
namespace {

// out[i * out_step] = the sum over t of in[i + t * term_step], rounded to the kernel's type
bool add_up(const Variant& kernel, const void* in, int32_t count, int32_t terms, int32_t term_step, char* out,
            int32_t out_step) {
  constexpr int kScalars = kFirstLevel + 2 * kLevelScalars;
  const int32_t base = std::max(0, (1 - count) * out_step);
  int32_t scalars[kScalars] = {count, terms, 1, terms};
  scalars[kFirstBase + kOut] = base;
  scalars[kFirstLevel + kFirstCoefficient + kIn] = 1;
  scalars[kFirstLevel + kFirstCoefficient + kOut] = out_step;
  scalars[kFirstLevel + kLevelScalars + kFirstCoefficient + kIn] = term_step;
  KernelArguments arguments(kernel, scalars, nullptr);
  arguments.set_host(kIn, in);
  arguments.set_extent(kIn, count + (terms - 1) * term_step);
  arguments.set_host(kOut, out - int64_t{base} * kernel.width);
  arguments.set_extent(kOut, (count - 1) * std::abs(out_step) + 1);
  return arguments.call();
}

char* partial_sums(const Reduction& r, const Arguments& arguments, int64_t unit) {
  return static_cast<char*>(arguments.workspace.memory.handle()) + unit * r.slopes * r.partial->width;
}

// Of adjacent terms. Several sums side by side let the compiler use vectors.
template <class Number>
double sum_of(const Number* terms, int count) {
  constexpr int kLanes = 4;
  double lanes[kLanes] = {};
  int i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += terms[i + lane];
  }
  for (; i < count; ++i) lanes[0] += terms[i];
  return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
}

template <class Number>
void fold_into(double* __restrict totals, Number* __restrict accumulators, const Reduction& r) {
  const ptrdiff_t slopes = r.slopes;
  if (r.slope_step == 1) {
    for (ptrdiff_t term = 0; term < r.terms; ++term) {
      for (ptrdiff_t i = 0; i < slopes; ++i) totals[i] += accumulators[term * r.term_step + i];
    }
  } else {
    for (ptrdiff_t i = 0; i < slopes; ++i) totals[i] += sum_of(accumulators + i * r.slope_step, r.terms);
  }
  std::fill_n(accumulators, slopes * r.terms, Number{0});
}

}  // namespace

void Sums::start_segment() {
  const Reduction& r = p_.reduction;
  std::memset(&accumulators_, 0,
              size_t{1} * r.slopes * r.terms * width_of(accumulator_of(p_.variant().number)));
  std::fill_n(totals_, r.slopes, 0.0);
  terms_ = 0;
}

void Sums::make_room(const Strip& strip) {
  const Reduction& r = p_.reduction;
  if (r.finish == nullptr) return;
  const int32_t in_plane = r.sums_x ? (strip.extent[kX] + p_.cell[kX] - 1) / p_.cell[kX] : strip.extent[kY];
  const int terms = in_plane * strip.extent[kZ];
  if (terms_ + terms > kMostTerms) fold();
  terms_ += terms;
}

void Sums::fold() {
  if (p_.variant().number == Number::f64) {
    fold_into(totals_, accumulators_.f64, p_.reduction);
  } else {
    fold_into(totals_, accumulators_.f32, p_.reduction);
  }
  terms_ = 0;
}

bool Sums::finish_segment(const Arguments& arguments, int64_t unit) {
  const Reduction& r = p_.reduction;
  if (r.finish == nullptr) return true;
  fold();
  const int64_t segments = p_.segments_within(arguments.workspace.size);
  const Strip first = Cursor(p_, arguments, unit / segments * r.column_strips).strip();
  const int32_t slopes = r.slopes_in(first.extent);
  const void* totals = totals_;
  if (p_.variant().number != Number::f64) {
    std::transform(totals_, totals_ + slopes, accumulators_.f32,
                   [](double total) { return static_cast<float>(total); });
    totals = accumulators_.f32;
  }
  const bool is_finished = r.finish == r.partial && (r.out_step == 1 || slopes == 1);  // as dslope wants it
  if (segments == 1 && !is_finished)
    return add_up(*r.finish, totals, slopes, 1, 0, first.at[kSums], r.out_step);
  std::memcpy(segments == 1 ? first.at[kSums] : partial_sums(r, arguments, unit), totals,
              size_t{1} * slopes * r.partial->width);
  return true;
}

bool add_up_segments(const Program& program, const Arguments& arguments) {
  const Reduction& r = program.reduction;
  if (program.segments_within(arguments.workspace.size) == 1 || r.finish == nullptr) return true;
  const DefaultArithmetic arithmetic;
  bool sound = true;
  for (int64_t column = 0; column < r.columns; ++column) {
    const Strip first = Cursor(program, arguments, column * r.column_strips).strip();
    sound &= add_up(*r.finish, partial_sums(r, arguments, column * r.segments), r.slopes_in(first.extent),
                    static_cast<int32_t>(r.segments), r.slopes, first.at[kSums], r.out_step);
  }
  return sound;
}

}  // namespace riffle::detail::cpu
