// The ways in which a task converts rows: by the kernel, or by tables that the kernel fills.
#pragma once

#include <optional>
#include <utility>

#include "cpu/byte_table.h"
#include "cpu/converter.h"
#include "cpu/fp8_table.h"
#include "cpu/prefetcher.h"
#include "kernels/arguments.h"
#include "planning/default_arithmetic.h"

namespace riffle::detail::cpu {

// Calls the row kernel.
class RowCaller {
 public:
  RowCaller(const Converter& converter, const Arguments& arguments)
      : c_(converter), kernel_(*c_.kernel, scalars_, c_.table.data()) {
    scalars_[kFirstExtent + kZ] = 1;
    encode_formula(c_.pointwise, 0, scalars_ + first_formula_scalar(*c_.kernel));
    const Loop y = c_.looks_up ? Loop{1, {}} : c_.rows[0];  // a table is filled from one row
    for (const Operand operand : {kIn, kOut, kSlope}) {
      const auto last_row = static_cast<int32_t>((y.extent - 1) * y.stride[operand]);
      const int32_t row = (c_.row - 1) * (operand == kIn ? c_.kernel->step : 1) + 1;
      scalars_[kFirstBase + operand] = std::max(0, -last_row);
      kernel_.set_extent(operand, std::abs(last_row) + row);
    }
    for (int i = 0; i < kTerms; ++i) {
      const Term& term = c_.pointwise.terms[i];
      terms_[i] = term.array == Term::kNoArray
                      ? term.numbers
                      : static_cast<const float*>(arguments.extras[term.array].handle());
    }
  }

  // On `rows` rows of `length` elements, whose parameters start at `index`.
  bool call(const char* in, char* out, int64_t index, int32_t length, int32_t rows, StoreForm form) {
    scalars_[kOption] = form;
    scalars_[kFirstExtent + kX] = length;
    scalars_[kFirstExtent + kY] = rows;
    kernel_.set_host(kIn, in - base(kIn) * c_.nest.width);
    kernel_.set_host(kOut, out - base(kOut) * c_.nest.converted_width);
    if (index_ != index) set_terms(index);
    return kernel_.call();
  }

  // Each cell then prefetches what lies so many bytes further on in that tensor.
  void look_ahead(Operand side, int64_t bytes) {
    scalars_[first_ahead_scalar(*c_.kernel) + side] = ahead_scalar(bytes);
  }

  // What a table has to do in the place of such a call.
  ByteTable::Rows for_table(const char* in, char* out, int32_t length, int32_t rows, StoreForm form) const {
    const Loop& y = c_.rows[0];
    const int32_t* const ahead = scalars_ + first_ahead_scalar(*c_.kernel);
    return {in,
            out,
            rows,
            y.stride[kIn] * c_.nest.width,
            y.stride[kOut] * c_.nest.converted_width,
            length,
            c_.kernel->step,
            ahead[kIn],
            ahead[kOut],
            form == kStreamingStores};
  }

  // Of whole cells of a table.
  bool convert_list(const void* values, size_t count, int64_t index, void* results);
  // With the result for each value of a byte.
  bool fill(ByteTable& table, int64_t index);

  const float* values_of(TermName term) const { return terms_[term]; }

 private:
  // Where the rows go backwards, the kernel's buffer starts so many elements before the first.
  int64_t base(Operand operand) const { return scalars_[kFirstBase + operand]; }

  void set_terms(int64_t index) {
    const bool is_first = !index_;
    index_ = index;
    for (int i = 0; i < kTerms; ++i) {
      const bool varies = c_.pointwise.terms[i].varies;
      const float* values = terms_[i] + (varies ? index - base(kSlope) : 0);
      kernel_.set_host(kFirstTerm + i, c_.row_indices.empty() ? values : spelt_[i]);
      if (c_.row_indices.empty() || !c_.pointwise.uses(i)) continue;
      if (varies) {
        for (int x = 0; x < c_.row; ++x) spelt_[i][x] = values[c_.row_indices[x]];
      } else if (is_first) {
        std::fill_n(spelt_[i], c_.row, *values);
      }
    }
  }

  static constexpr int kScalars = kFirstStart + kAxes + kFormulaScalars + kAheadScalars;

  const Converter& c_;
  const DefaultArithmetic arithmetic_;
  int32_t scalars_[kScalars] = {};
  KernelArguments kernel_;
  const float* terms_[kTerms];
  std::optional<int64_t> index_;  // that the kernel's terms are set for
  alignas(kLineBytes) float spelt_[kTerms][kMostSpelt];
};

// Has the row kernel convert every value of a byte, and looks the rows up in those results.
class RowLookup {
 public:
  RowLookup(const Converter& converter, RowCaller& kernel) : c_(converter), kernel_(kernel) {}

  // As RowCaller's.
  bool call(const char* in, char* out, int64_t index, int32_t length, int32_t rows, StoreForm form) {
    const Loop& y = c_.rows[0];
    if (are_colours(rows)) {
      const int64_t next = y.stride[kSlope];
      ByteTable::look_up_colours({&table_for(index), &table_for(index + next), &table_for(index + 2 * next)},
                                 kernel_.for_table(in, out, length, rows, form));
      return sound_;
    }
    const int32_t alike = y.stride[kSlope] == 0 ? rows : 1;
    for (int32_t row = 0; row < rows; row += alike) {
      table_for(index + row * y.stride[kSlope])
          .look_up(kernel_.for_table(in + row * y.stride[kIn],
                                     out + row * y.stride[kOut] * c_.nest.converted_width, length, alike,
                                     form));
    }
    return sound_;
  }

 private:
  // Then their tables are also in different places, or the same.
  bool are_colours(int32_t rows) const {
    const Loop& y = c_.rows[0];
    return rows == ByteTable::kColours && c_.kernel->step >= ByteTable::kColours &&
           c_.nest.converted_width == 2 && y.stride[kIn] == 1 && std::abs(y.stride[kSlope]) <= 1;
  }

  const ByteTable& table_for(int64_t index) {
    const size_t place = index % kByteTables;
    if (std::exchange(indices_[place], index) != index) sound_ &= kernel_.fill(tables_[place], index);
    return tables_[place];
  }

  const Converter& c_;
  RowCaller& kernel_;
  std::optional<int64_t> indices_[kByteTables];  // that the tables are filled for
  ByteTable tables_[kByteTables];
  bool sound_ = true;
};

// A quantised PReLU with a slope for each lane. Its positive bytes share a table. For the negative ones, one
// product stands in for the formula's two and its division. That rounds otherwise near a tie, so it serves
// only if it gives the kernel's result for every such byte in every lane.
class RowProducts {
 public:
  RowProducts(const Converter& converter, RowCaller& kernel);

  bool is_exact() const { return is_exact_; }

  // As RowCaller's, if it is exact.
  bool call(const char* in, char* out, int64_t /*index*/, int32_t length, int32_t rows, StoreForm form) {
    table_.rectify(kernel_.for_table(in, out, length, rows, form), negatives_);
    return true;
  }

 private:
  bool agrees_with_kernel(const Converter& c);

  ByteTable table_;
  alignas(kLineBytes) float factors_[kMostSpelt];
  RowCaller& kernel_;
  ByteTable::Negatives negatives_{};
  bool is_exact_ = false;
};

// bf16 becomes fp8, with one scale or none.
class RowsToFp8 {
 public:
  RowsToFp8(const Converter& converter, RowCaller& kernel);

  // Not with an offset, or with a scale that is negative or near an end of f32's range.
  bool is_exact() const { return is_exact_; }

  // As RowCaller's, if it is exact.
  bool call(const char* in, char* out, int64_t /*index*/, int32_t length, int32_t rows, StoreForm form) {
    table_.look_up(kernel_.for_table(in, out, length, rows, form));
    return true;
  }

 private:
  // Has the kernel convert `count` values, at most 256, whose bits start at `first` and lie `apart`.
  bool convert(int first, int apart, int count, uint8_t* results);

  Fp8Table table_;
  RowCaller& kernel_;
  bool is_exact_ = false;
};

}  // namespace riffle::detail::cpu
