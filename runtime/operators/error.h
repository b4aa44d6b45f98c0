// Building error messages, with no allocation.
#pragma once

#include "riffle/status.h"
#include "riffle/tensor.h"

namespace riffle::detail {

[[gnu::cold, gnu::format(printf, 2, 3)]] Status error(Code code, const char* format, ...) noexcept;
[[gnu::cold, gnu::format(printf, 1, 2)]] Status invalid(const char* format, ...) noexcept;

// "<context>: <message>", with the same code.
[[gnu::cold]] Status within(const char* context, const Status& status) noexcept;

// "[2, 3, 4]", cut short if it is long.
class ListText {
 public:
  explicit ListText(const Dims& values) noexcept;
  const char* c_str() const { return text_; }

 private:
  char text_[160];
};

}  // namespace riffle::detail

// Returns the status unless it is ok. It must not be that of a temporary Result.
#define RIFFLE_TRY(expression)                                                   \
  do {                                                                           \
    if (const ::riffle::Status& tried = (expression); !tried.ok()) return tried; \
  } while (false)
