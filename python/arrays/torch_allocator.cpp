#include "arrays/torch_allocator.h"

#include "arrays/torch_symbols.h"

namespace riffle::python {

std::optional<TorchAllocator> TorchAllocator::find(nb::handle torch) {
  TorchSymbols symbols(torch);
  TorchAllocator allocator;
  int32_t (*cpu)() = nullptr;
  symbols.find(cpu, "aoti_torch_device_type_cpu");
  symbols.find(allocator.read_dtype_, "torch_dtype_from_pyobject");
  symbols.find(allocator.empty_strided_, "aoti_torch_empty_strided");
  symbols.find(allocator.get_data_, "aoti_torch_get_data_ptr");
  symbols.find(allocator.wrap_, "torch_tensor_to_pyobject");
  symbols.find(allocator.release_, "aoti_torch_delete_tensor_object");
  if (!symbols.found_all()) return {};
  allocator.cpu_ = cpu();
  return allocator;
}

void TorchAllocator::allocate(Array& array, const Dims& element_strides) const {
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

}  // namespace riffle::python
