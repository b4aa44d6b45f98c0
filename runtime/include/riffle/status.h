// How Riffle reports errors: it never throws, prints or aborts.
#pragma once

#include <cstddef>
#include <cstring>
#include <utility>

namespace riffle {

// Later releases may add codes.
enum class Code : int {
  ok = 0,
  invalid_argument = 1,
  unsupported = 2,  // valid, but this build or device cannot do it; also a chain that is no single pass
  unavailable = 3,  // the back end is not built, or its driver or device is absent
  device_error = 4,
  out_of_memory = 5,
};

class [[nodiscard]] Status {
 public:
  Status() noexcept { message_[0] = '\0'; }
  Status(Code code, const char* message) noexcept;
  Status(const Status& other) noexcept { *this = other; }
  Status& operator=(const Status& other) noexcept {
    code_ = other.code_;
    message_[0] = other.message_[0];
    if (!other.ok() && this != &other) std::memcpy(message_, other.message_, sizeof message_);
    return *this;
  }
  ~Status() = default;

  bool ok() const noexcept { return code_ == Code::ok; }
  Code code() const noexcept { return code_; }
  // Names the operator, the argument and the cause. Empty if ok().
  const char* message() const noexcept { return message_; }

 private:
  Code code_ = Code::ok;
  char message_[508];  // inline, so that reporting an error cannot fail
};

// A value, or why there is none. After an error the value is an empty T, which is safe to use: an empty
// plan, for one, gives an error when it is run.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) noexcept : value_(std::move(value)) {}
  Result(const Status& error) noexcept : status_(error) {}

  bool ok() const noexcept { return status_.ok(); }
  const Status& status() const noexcept { return status_; }
  const T& operator*() const& noexcept { return value_; }
  T operator*() && noexcept { return std::move(value_); }
  const T* operator->() const noexcept { return &value_; }

 private:
  Status status_;
  T value_{};
};

}  // namespace riffle
