#include "operators/error.h"

#include <algorithm>
#include <cinttypes>
#include <cstdarg>
#include <cstdio>

namespace riffle {

Status::Status(Code code, const char* message) noexcept : code_(code) {
  const size_t length =
      message == nullptr || code == Code::ok ? 0 : std::min(std::strlen(message), sizeof message_ - 1);
  std::copy_n(message, length, message_);
  message_[length] = '\0';
}

namespace detail {
namespace {

Status format_status(Code code, const char* format, va_list arguments) {
  char text[sizeof(Status)];
  (void)std::vsnprintf(text, sizeof text, format, arguments);  // NOLINT(clang-analyzer-valist.Uninitialized)
  return {code, text};
}

}  // namespace

Status error(Code code, const char* format, ...) noexcept {
  va_list arguments;
  va_start(arguments, format);
  Status status = format_status(code, format, arguments);
  va_end(arguments);
  return status;
}

Status invalid(const char* format, ...) noexcept {
  va_list arguments;
  va_start(arguments, format);
  Status status = format_status(Code::invalid_argument, format, arguments);
  va_end(arguments);
  return status;
}

Status within(const char* context, const Status& status) noexcept {
  return error(status.code(), "%s: %s", context, status.message());
}

ListText::ListText(const Dims& values) noexcept : text_{'['} {
  constexpr size_t kReserve = 32;  // for one more value and the ending
  size_t length = 1;
  size_t shown = 0;
  for (const int64_t value : values) {
    if (length > sizeof text_ - kReserve) break;
    length +=
        std::snprintf(text_ + length, sizeof text_ - length, "%s%" PRId64, shown++ == 0 ? "" : ", ", value);
  }
  (void)std::snprintf(text_ + length, sizeof text_ - length, "%s]", shown < values.size() ? ", ..." : "");
}

}  // namespace detail
}  // namespace riffle
