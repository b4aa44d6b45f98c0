#include "arrays/torch_shim.h"

#include "arrays/torch_symbols.h"

namespace riffle::python {

std::optional<TorchShim> TorchShim::find(nb::handle torch) {
  TorchSymbols symbols(torch);
  TorchShim shim;
  int32_t (*cpu)() = nullptr;
  symbols.find(cpu, "aoti_torch_device_type_cpu");
  symbols.find(shim.read_dtype_, "torch_dtype_from_pyobject");
  symbols.find(shim.empty_strided_, "aoti_torch_empty_strided");
  symbols.find(shim.get_data_, "aoti_torch_get_data_ptr");
  symbols.find(shim.wrap_, "torch_tensor_to_pyobject");
  symbols.find(shim.release_, "aoti_torch_delete_tensor_object");
  symbols.find(shim.unwrap_, "torch_tensor_from_pyobject");
  if (!symbols.found_all()) return {};
  symbols.find(shim.is_neg_, "torch_is_neg");
  shim.cpu_ = cpu();
  return shim;
}

void TorchShim::allocate(Array& array, const Dims& element_strides) const {
  int32_t dtype = 0;
  Handle* tensor = nullptr;
  void* data = nullptr;
  void* object = nullptr;
  const auto rank = static_cast<int64_t>(array.shape.size());
  const bool is_made =
      read_dtype_(array.type.ptr(), &dtype) == 0 &&
      empty_strided_(rank, array.shape.begin(), element_strides.begin(), dtype, cpu_, 0, &tensor) == 0 &&
      get_data_(tensor, &data) == 0 && wrap_(tensor, nullptr, &object) == 0;
  if (tensor != nullptr) release_(tensor);
  if (!is_made) throw std::bad_alloc();
  array.object = nb::steal(static_cast<PyObject*>(object));
  array.data = static_cast<char*>(data);
}

std::optional<bool> TorchShim::is_neg(nb::handle tensor) const {
  Handle* handle = nullptr;
  if (is_neg_ == nullptr || unwrap_(tensor.ptr(), &handle) != 0) return {};
  bool answer = false;
  const bool answered = is_neg_(handle, &answer) == 0;
  release_(handle);
  return answered ? std::optional(answer) : std::nullopt;
}

}  // namespace riffle::python
