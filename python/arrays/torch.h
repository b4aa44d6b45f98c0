#pragma once

#include "arrays/dlpack.h"
#include "arrays/library.h"
#include "arrays/torch_shim.h"

namespace riffle::python {

// Every question to a tensor costs some 30 ns, and PyTorch runs a whole small operator in forty times that.
class TorchLibrary final : public Library {
 public:
  explicit TorchLibrary(const nb::object& adapter);

  // Refuses a tensor that has a derivative, which the result would lose.
  void view(Array& array) override;
  Array empty(const Array& like, const Geometry& geometry) override;
  CUstream_st* current_stream(const Array& array) override;
  bool is_mutable(const Array& /*array*/) override { return true; }
  bool is_torch() const override { return true; }

  // Whether it is a Tensor or a Parameter, and of no subclass.
  bool has_plain_type(nb::handle object) const;
  bool needs_gradient(nb::handle tensor) const;
  bool is_on_cpu(nb::handle tensor) const { return is_true(is_cpu_.of(tensor)); }
  bool is_row_major(nb::handle tensor) const { return is_true(call(is_contiguous_, tensor)); }
  // 0 if it has no plain size, as a sparse or a symbolic tensor has not.
  int64_t bytes_in(nb::handle tensor) const;
  // Whether forward-mode derivatives are being taken, of any tensor.
  bool is_in_forward_mode() const;
  // Views a tensor of a plain type, whatever its derivatives. False if its values are not simply the elements
  // in strided memory of the CPU or CUDA.
  bool try_view(nb::handle tensor, Array& array);
  // Sets the element and the shape alone, of any tensor. False if the shape is symbolic.
  bool try_outline(nb::handle tensor, Array& array);

 private:
  void read_type(nb::handle tensor, Array& array);
  const char* obstacle(nb::handle tensor) const;
  const char* read_memory(Array& array);
  void read_attributes(Array& array) const;
  bool is_negated(nb::handle tensor) const;
  char* data_of(nb::handle tensor) const;

  nb::object torch_, tensor_, parameter_, strided_, is_grad_enabled_, forward_ad_;
  nb::object empty_on_cpu_, empty_on_cuda_, current_gpu_;
  Property requires_grad_, dtype_, shape_, nbytes_, is_cpu_, is_cuda_, layout_, is_nested_;
  nb::object is_contiguous_, is_neg_, is_conj_, data_ptr_, stride_, get_device_;  // unbound methods
  const dlpack::ExchangeTable* table_;                                            // null before PyTorch 2.10
  std::optional<TorchShim> shim_;
  bool is_rocm_;
  // The table fails on a tensor with no plain memory, which takes it milliseconds. After the first such
  // tensor, each is asked beforehand.
  bool looks_for_obstacles_;
};

}  // namespace riffle::python
