// An array of any library, as Riffle sees it.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>

#include "riffle/tensor.h"

namespace riffle::python {

struct View {
  static View from_dlpack(const nanobind::capsule& capsule);
  // From NumPy's __array_struct__, which unlike its DLPack takes bfloat16, and read-only arrays in every
  // version.
  static View from_numpy(const nanobind::capsule& capsule, int dtype);

  // Its type, if that is a plain integer or float in this processor's byte order.
  static std::optional<DType> numpy_number(const nanobind::capsule& capsule);

  nanobind::object owner;  // keeps the memory
  void* data = nullptr;
  TensorDesc desc;
  int gpu = -1;  // the CUDA device, or -1 for the host
  bool writable = true;
};

}  // namespace riffle::python
