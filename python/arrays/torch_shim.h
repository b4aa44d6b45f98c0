// PyTorch's stable C interface, which spares parsing Python's arguments and letting go of the GIL.
#pragma once

#include <optional>

#include "arrays/library.h"

namespace riffle::python {

class TorchShim {
 public:
  // None before PyTorch 2.15.
  static std::optional<TorchShim> find(nb::handle torch);

  // Sets the object and the data of an array whose type and shape are set. The interface gives no exceptions,
  // so it is not for sizes that may well not fit the memory.
  void allocate(Array& array, const Dims& element_strides) const;

  // Nothing if this release has no such function.
  std::optional<bool> is_neg(nb::handle tensor) const;

 private:
  struct Handle;

  // Each returns 0 if it succeeds.
  int32_t (*read_dtype_)(void* object, int32_t* dtype) = nullptr;
  int32_t (*empty_strided_)(int64_t rank, const int64_t* shape, const int64_t* strides, int32_t dtype,
                            int32_t device_type, int32_t device_index, Handle** tensor) = nullptr;
  int32_t (*get_data_)(Handle* tensor, void** data) = nullptr;
  int32_t (*wrap_)(Handle* tensor, void* python_type, void** object) = nullptr;
  int32_t (*release_)(Handle* tensor) = nullptr;
  int32_t (*unwrap_)(void* object, Handle** tensor) = nullptr;
  int32_t (*is_neg_)(Handle* tensor, bool* answer) = nullptr;  // may be null
  int32_t cpu_ = 0;
};

}  // namespace riffle::python
