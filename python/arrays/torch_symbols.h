// Finds C functions in the libraries that PyTorch has loaded, so that nothing is built against it.
#pragma once

#include <dlfcn.h>

#include "interpreter.h"

namespace riffle::python {

class TorchSymbols {
 public:
  explicit TorchSymbols(nb::handle torch)
      : extension_(dlopen(text_of(torch.attr("_C").attr("__file__")).c_str(), RTLD_LAZY | RTLD_NOLOAD)) {}

  // In the dynamic linker's order: a preloaded library comes before those that PyTorch brings.
  template <class Function>
  void find(Function*& function, const char* name) {
    void* address = dlsym(RTLD_DEFAULT, name);
    if (address == nullptr && extension_ != nullptr) address = dlsym(extension_, name);
    function = reinterpret_cast<Function*>(address);
    found_all_ = found_all_ && address != nullptr;
  }
  bool found_all() const { return found_all_; }

 private:
  void* extension_;
  bool found_all_ = true;
};

}  // namespace riffle::python
