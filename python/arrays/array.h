// An array of any library, as Riffle sees it.
#pragma once

#include <optional>
#include <string_view>

#include "interpreter.h"
#include "riffle/tensor.h"

namespace riffle::python {

class Library;

// What an array holds. Riffle's types do not tell the kinds of fp8, byte orders or records apart; names do.
struct Element {
  // `name` is NumPy's for the type, such as "float32", or any other that no different type has.
  static Element named(std::string_view name, int64_t size);
  // By NumPy's name for the type, or Riffle's.
  static std::optional<Element> of_numbers(std::string_view name);

  // Whether its DType means the same values, and not only the same size.
  bool holds_numbers() const;
  // Elements of a size that no DType has, such as records of 12 bytes, move as runs of u8.
  bool is_run_of_bytes() const { return dtype == u8 && size != 1; }

  DType dtype = u8;
  int64_t size = 0;                   // in bytes; 0 for a type that Riffle cannot move
  const std::string* name = nullptr;  // equal names are one object
};

inline constexpr int kHost = -1;

struct Array {
  Array() {}  // NOLINT(modernize-use-equals-default): a call has no time to clear the storage

  int64_t bytes() const;
  // Whether its address or strides are no multiples of what its DType needs, as in a field of packed records.
  bool is_misaligned() const;
  // With strides in elements, or in bytes if the elements are runs of bytes. It must not be misaligned.
  TensorDesc desc() const;

  nb::object object;
  nb::object keeper;  // holds the memory, if `object` alone does not
  nb::object type;    // NumPy's or PyTorch's dtype
  Library* library = nullptr;
  char* data = nullptr;
  Element element;
  Dims shape;
  Dims strides;     // in bytes
  int gpu = kHost;  // or the CUDA device
  bool writable = true;
};

// Those of a dense, row-major array whose elements have this size.
Dims row_major_strides(const Dims& shape, int64_t size);

// From strides in elements to strides in bytes. They may wrap around.
Dims scaled(Dims strides, int64_t size);

nb::tuple tuple_of(const Dims& values);
Dims dims_of(nb::handle integers);

}  // namespace riffle::python
