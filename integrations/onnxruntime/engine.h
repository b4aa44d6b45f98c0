// Calls into ONNX Runtime, with Riffle's Status for its errors.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "api.h"
#include "riffle/status.h"
#include "riffle/tensor.h"

namespace riffle::ort {

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// One of the engine's tensors, which are dense.
struct TensorView {
  DType dtype = f32;
  Dims shape;
  void* data = nullptr;
};

// Of a number of ONNX's TensorProto.DataType. None for a type that is no whole bytes.
std::optional<DType> dtype_of(int64_t onnx_type);

class Engine {
 public:
  explicit Engine(const OrtApi* api) : api_(api) {}

  template <class Signature, class... Arguments>
  Status call(Entry<Signature> entry, Arguments... arguments) const {
    return from_engine(entry.in(api_)(arguments...));
  }

  template <class Object>
  Owned<Object> own(Object* object, Release<Object> release) const {
    return {object, release.in(api_)};
  }

  // Null for ok. The engine releases any other.
  OrtStatus* to_engine(const Status& status) const;

  Status view(const OrtValue* value, TensorView& tensor) const;
  Status read_attribute(const OrtKernelInfo* info, const char* name, std::string& text) const;

 private:
  Status from_engine(OrtStatus* status) const;

  const OrtApi* api_;
};

}  // namespace riffle::ort
