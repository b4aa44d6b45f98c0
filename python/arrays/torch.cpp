#include "arrays/torch.h"

namespace riffle::python {

using dlpack::kOtherDevice;

TorchLibrary::TorchLibrary(const nb::object& adapter)
    : Library(adapter),
      torch_(adapter.attr("torch")),
      tensor_(torch_.attr("Tensor")),
      parameter_(torch_.attr("nn").attr("Parameter")),
      strided_(torch_.attr("strided")),
      is_grad_enabled_(torch_.attr("is_grad_enabled")),
      forward_ad_(torch_.attr("autograd").attr("forward_ad")),
      empty_on_cpu_(adapter.attr("empty_on_cpu")),
      empty_on_cuda_(adapter.attr("empty_on_cuda")),
      current_gpu_(adapter.attr("current_gpu")),
      requires_grad_(tensor_, "requires_grad"),
      dtype_(tensor_, "dtype"),
      shape_(tensor_, "shape"),
      nbytes_(tensor_, "nbytes"),
      is_cpu_(tensor_, "is_cpu"),
      is_cuda_(tensor_, "is_cuda"),
      layout_(tensor_, "layout"),
      is_nested_(tensor_, "is_nested"),
      is_contiguous_(tensor_.attr("is_contiguous")),
      is_neg_(tensor_.attr("is_neg")),
      is_conj_(tensor_.attr("is_conj")),
      data_ptr_(tensor_.attr("data_ptr")),
      stride_(tensor_.attr("stride")),
      get_device_(tensor_.attr("get_device")),
      table_(dlpack::exchange_table_of(tensor_)),
      shim_(TorchShim::find(torch_)),
      is_rocm_(!torch_.attr("version").attr("hip").is_none()),
      looks_for_obstacles_(table_ == nullptr) {}

bool TorchLibrary::has_plain_type(nb::handle object) const {
  return object.type().is(tensor_) || object.type().is(parameter_);
}

bool TorchLibrary::needs_gradient(nb::handle tensor) const {
  return is_true(requires_grad_.of(tensor)) && is_true(call(is_grad_enabled_));
}

void TorchLibrary::read_type(nb::handle tensor, Array& array) {
  array.object = nb::borrow(tensor);
  array.library = this;
  array.type = dtype_.of(tensor);
  array.element = element_of(array.type);
}

int64_t TorchLibrary::bytes_in(nb::handle tensor) const try {
  const nb::object bytes = nbytes_.of(tensor);
  return PyLong_CheckExact(bytes.ptr()) ? nb::cast<int64_t>(bytes) : 0;
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_RuntimeError)) throw;
  return 0;
}

bool TorchLibrary::is_in_forward_mode() const {
  static const Name current_level("_current_level");
  return nb::cast<int>(attribute(forward_ad_, current_level)) >= 0;
}

// Why the tensor has no strided memory that Riffle can reach, or null.
const char* TorchLibrary::obstacle(nb::handle tensor) const {
  if (!is_on_cpu(tensor) && (is_rocm_ || !is_true(is_cuda_.of(tensor)))) return kOtherDevice;
  if (!layout_.of(tensor).is(strided_) || is_true(is_nested_.of(tensor)))
    return "it is sparse, nested or opaque; expected a strided tensor";
  return nullptr;
}

char* TorchLibrary::data_of(nb::handle tensor) const {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<char*>(nb::cast<uintptr_t>(call(data_ptr_, tensor)));
}

bool TorchLibrary::is_negated(nb::handle tensor) const {
  const std::optional<bool> answer = shim_ ? shim_->is_neg(tensor) : std::nullopt;
  return answer ? *answer : is_true(call(is_neg_, tensor));
}

// What the table tells. The DLPack of releases without it is no substitute: it alters strides, and lacks fp8.
void TorchLibrary::read_attributes(Array& array) const {
  array.data = data_of(array.object);
  array.shape = dims_of(shape_.of(array.object));
  array.strides = scaled(dims_of(call(stride_, array.object)), array.element.size);
  array.gpu = nb::cast<int>(call(get_device_, array.object));
}

// For an array whose element is set. Gives why its memory is not its values, or null.
const char* TorchLibrary::read_memory(Array& array) try {
  const nb::handle tensor = array.object;
  if (const char* why = looks_for_obstacles_ ? obstacle(tensor) : nullptr) return why;
  if (table_ == nullptr) {
    read_attributes(array);
  } else {
    dlpack::Tensor view;
    if (table_->view(tensor.ptr(), &view) != 0) throw nb::python_error();
    if (!dlpack::is_on_cpu_or_cuda(view)) return kOtherDevice;
    dlpack::read_tensor(view, array);
  }
  const DType type = array.element.dtype;
  const bool complex = type == c32 || type == c64 || type == c128;
  if (is_negated(tensor) || (complex && is_true(call(is_conj_, tensor))))
    return "it has a pending conjugation or negation: resolve that first";
  return nullptr;
} catch (const nb::python_error& error) {
  if (!error.matches(PyExc_RuntimeError) && !error.matches(PyExc_BufferError)) throw;
  looks_for_obstacles_ = true;
  const char* why = obstacle(array.object);
  return why != nullptr ? why : "it has no memory of its own, as inside a transform: use riffle.torch";
}

void TorchLibrary::view(Array& array) {
  static const Name check_subclass("check_subclass");
  static const Name check_tangent("check_tangent");
  if (!has_plain_type(array.object)) call_method(adapter_, check_subclass, array.object);
  if (needs_gradient(array.object))
    throw nb::value_error("it requires a gradient: use riffle.torch, or detach it");
  if (is_in_forward_mode()) call_method(adapter_, check_tangent, array.object);
  read_type(array.object, array);
  if (const char* why = array.element.size == 0 ? nullptr : read_memory(array)) throw nb::value_error(why);
}

bool TorchLibrary::try_view(nb::handle tensor, Array& array) {
  read_type(tensor, array);
  // A tensor that is empty, known to be zero or being functionalised has no address.
  return array.element.size != 0 && read_memory(array) == nullptr && array.data != nullptr &&
         array.shape.size() <= kMaxRank;
}

bool TorchLibrary::try_outline(nb::handle tensor, Array& array) {
  read_type(tensor, array);
  const auto extents = nb::borrow<nb::tuple>(shape_.of(tensor));
  for (const nb::handle extent : extents) {
    if (!PyLong_CheckExact(extent.ptr())) return false;
  }
  array.shape = dims_of(extents);
  return true;
}

Array TorchLibrary::empty(const Array& like, const Geometry& geometry) {
  static const Name new_empty_strided("new_empty_strided");
  constexpr int64_t kMostShimBytes = 64 << 10;  // a larger allocation may fail, and the shim cannot say why
  Array array;
  array.library = this;
  array.type = like.type;
  array.element = like.element;
  array.shape = geometry.shape;
  array.strides = geometry.strides;
  array.gpu = like.gpu;
  const bool on_cpu = like.gpu == kHost;
  const bool is_plain = has_plain_type(like.object);
  if (shim_ && is_plain && on_cpu && array.bytes() <= kMostShimBytes) {
    shim_->allocate(array, geometry.element_strides);
    return array;
  }
  if (is_plain && (on_cpu || nb::cast<int>(call(current_gpu_)) == like.gpu)) {
    array.object = call(on_cpu ? empty_on_cpu_ : empty_on_cuda_, geometry.shape_tuple, geometry.strides_tuple,
                        like.type);
  } else {
    array.object = call_method(like.object, new_empty_strided, geometry.shape_tuple, geometry.strides_tuple);
  }
  array.data = data_of(array.object);
  return array;
}

CUstream_st* TorchLibrary::current_stream(const Array& array) {
  if (table_ == nullptr) return Library::current_stream(array);
  void* stream = nullptr;
  if (table_->current_stream(dlpack::kCuda, array.gpu, &stream) != 0) throw nb::python_error();
  return static_cast<CUstream_st*>(stream);
}

}  // namespace riffle::python
