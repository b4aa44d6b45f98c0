// One call of the C interface: turns its arguments into the C++ ones, and keeps the first that was wrong.
#pragma once

#include <optional>

#include "riffle/riffle.h"
#include "riffle/riffle_c.h"

namespace riffle::detail {

// Leaves a failure's message for riffle_last_error.
riffle_code report(const Status& status) noexcept;

// After a wrong argument a conversion returns a harmless value, and finish() does not run the call.
class CCall {
 public:
  explicit CCall(const char* function, const riffle_device* device = nullptr) noexcept;

  const Device& device() const { return device_; }
  const Status& status() const { return status_; }

  Dims dims(const char* name, const int64_t* values, size_t size) noexcept;
  TensorDesc desc(const char* name, const riffle_tensor* tensor) noexcept;
  // Null gives null memory.
  Memory memory(const char* name, const riffle_memory* memory) noexcept;
  Tensor tensor(const char* name, const riffle_tensor* tensor) noexcept;
  std::optional<TensorDesc> optional_desc(const char* name, const riffle_tensor* tensor) noexcept;
  std::optional<Tensor> optional_tensor(const char* name, const riffle_tensor* tensor) noexcept;

  bool require(const char* name, const void* pointer) noexcept;
  [[gnu::format(printf, 3, 4)]] void fail(Code code, const char* format, ...) noexcept;

  template <class Body>
  riffle_code finish(const Body& body) noexcept {
    return report(status_.ok() ? body() : status_);
  }

 private:
  const char* function_;
  Device device_;
  Status status_;
};

template <class T>
const T* or_null(const std::optional<T>& value) {
  return value ? &*value : nullptr;
}

}  // namespace riffle::detail
