#include <array>
#include <optional>

#include "cpu/converter.h"
#include "cpu/run.h"
#include "cpu/threads.h"
#include "kernels/arguments.h"
#include "planning/default_arithmetic.h"

namespace riffle::detail::cpu {
namespace {

// In the input, the output and the parameters.
using Offsets = std::array<int64_t, kSlope + 1>;

void add_steps(const Loop& loop, int64_t steps, Offsets& offsets) {
  for (size_t operand = 0; operand < offsets.size(); ++operand)
    offsets[operand] += steps * loop.stride[operand];
}

// Calls the row kernel.
class RowCaller {
 public:
  RowCaller(const Converter& converter, const Arguments& arguments)
      : c_(converter), kernel_(*c_.kernel, scalars_, c_.table.data()) {
    const Loop& y = c_.rows[0];
    scalars_[kFirstExtent + kX] = c_.row;
    scalars_[kFirstExtent + kY] = static_cast<int32_t>(y.extent);
    scalars_[kFirstExtent + kZ] = 1;
    encode_formula(c_.pointwise, 0, scalars_ + first_formula_scalar(*c_.kernel));
    for (const Operand operand : {kIn, kOut, kSlope})
      kernel_.set_extent(operand, static_cast<int32_t>((y.extent - 1) * y.stride[operand] + c_.row));
    for (int i = 0; i < kTerms; ++i) {
      const Term& term = c_.pointwise.terms[i];
      terms_[i] = term.array == Term::kNoArray
                      ? term.numbers
                      : static_cast<const float*>(arguments.extras[term.array].handle());
    }
  }

  // On a piece, whose parameters start at `index`.
  bool convert(const char* in, char* out, int64_t index) {
    const Loops& rows = c_.rows;
    int64_t steps[Loops::kCapacity];
    std::fill_n(steps, rows.size(), 0);
    Offsets at{0, 0, index};
    for (bool sound = true;;) {
      kernel_.set_host(kIn, in + at[kIn] * c_.nest.width);
      kernel_.set_host(kOut, out + at[kOut] * c_.nest.converted_width);
      if (index_ != at[kSlope]) set_terms(at[kSlope]);
      sound &= kernel_.call();
      int i = 1;
      for (; i < rows.size() && ++steps[i] == rows[i].extent; ++i) {
        add_steps(rows[i], 1 - rows[i].extent, at);
        steps[i] = 0;
      }
      if (i == rows.size()) return sound;
      add_steps(rows[i], 1, at);
    }
  }

 private:
  void set_terms(int64_t index) {
    const bool is_first = !index_;
    index_ = index;
    for (int i = 0; i < kTerms; ++i) {
      const bool varies = c_.pointwise.terms[i].varies;
      const float* values = terms_[i] + (varies ? index : 0);
      kernel_.set_host(kFirstTerm + i, c_.row_indices.empty() ? values : spelt_[i]);
      if (c_.row_indices.empty() || !c_.pointwise.uses(i)) continue;
      if (varies) {
        for (int x = 0; x < c_.row; ++x) spelt_[i][x] = values[c_.row_indices[x]];
      } else if (is_first) {
        std::fill_n(spelt_[i], c_.row, *values);
      }
    }
  }

  static constexpr int kScalars = kFirstStart + kAxes + kFormulaScalars;

  const Converter& c_;
  const DefaultArithmetic arithmetic_;
  int32_t scalars_[kScalars] = {};
  KernelArguments<kScalars> kernel_;
  const float* terms_[kTerms];
  std::optional<int64_t> index_;  // that the kernel's terms are set for
  alignas(kLineBytes) float spelt_[kTerms][kMostSpelt];
};

Offsets start_of(const Converter& c, int64_t piece) {
  Offsets offsets{c.nest.base[kIn], c.nest.base[kOut], c.nest.base[kSlope]};
  for (int i = 0; i < c.nest.loops.size(); ++i) {
    const Loop& loop = c.nest.loops[i];
    if (c.extents[i] == loop.extent) continue;
    const int64_t count = divide_up(loop.extent, c.extents[i]);
    add_steps(loop, std::min(piece % count * c.extents[i], loop.extent - c.extents[i]), offsets);
    piece /= count;
  }
  return offsets;
}

bool run_pieces(const Converter& c, const Arguments& arguments, int64_t first, int64_t last) {
  alignas(kLineBytes) char buffer[kBufferBytes];
  char* const converted = buffer + (c.movers[kIn] ? round_up(c.piece_points * c.nest.width, kLineBytes) : 0);
  RowCaller rows(c, arguments);
  bool sound = true;
  for (int64_t piece = first; piece < last; ++piece) {
    const Offsets at = start_of(c, piece);
    const char* in = static_cast<const char*>(arguments.memory[kIn].handle()) + at[kIn] * c.nest.width;
    char* out = static_cast<char*>(const_cast<void*>(arguments.memory[kOut].handle())) +
                at[kOut] * c.nest.converted_width;
    if (c.movers[kIn]) sound &= run_unstaged(*c.movers[kIn], {{in, buffer}});
    sound &= rows.convert(c.movers[kIn] ? buffer : in, c.movers[kOut] ? converted : out, at[kSlope]);
    if (c.movers[kOut]) sound &= run_unstaged(*c.movers[kOut], {{converted, out}});
  }
  return sound;
}

}  // namespace

Status run_converter(const Converter& c, const Arguments& arguments, const Cpu& cpu) {
  RIFFLE_TRY(check_threads(cpu));
  const int64_t bytes = c.nest.loops.points() * std::max(c.nest.width, c.nest.converted_width);
  const int threads = thread_count(c.pieces, bytes, arguments.thread_bytes, cpu);
  const bool sound = share_out(c.pieces, threads, cpu, [&](int64_t first, int64_t last) {
    return run_pieces(c, arguments, first, last);
  });
  return sound ? Status() : assertion_failed(*c.kernel);
}

}  // namespace riffle::detail::cpu
