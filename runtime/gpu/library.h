// A driver's shared library, which is loaded at run time and then stays.
#pragma once

#include <dlfcn.h>

#include <initializer_list>

namespace riffle::detail::gpu {

class Library {
 public:
  explicit Library(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (handle_ == nullptr) handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
  }

  bool loaded() const { return handle_ != nullptr; }
  // The first function that was not found, or null.
  const char* missing() const { return missing_; }

  template <class Function>
  void find(const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(dlsym(handle_, name));
    if (function == nullptr && missing_ == nullptr) missing_ = name;
  }

 private:
  void* handle_ = nullptr;
  const char* missing_ = nullptr;
};

}  // namespace riffle::detail::gpu
