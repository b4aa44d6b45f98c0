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

  // Some drivers hand their functions out through one of their own, once another has been called.
  void ask_through(const char* enable, const char* look_up) {
    if (void* function = dlsym(handle_, enable)) reinterpret_cast<void (*)()>(function)();
    look_up_ = reinterpret_cast<LookUp>(dlsym(handle_, look_up));
  }

  template <class Function>
  void find(const char* name, Function*& function) {
    function = reinterpret_cast<Function*>(look_up_ != nullptr ? look_up_(name) : dlsym(handle_, name));
    if (function == nullptr && missing_ == nullptr) missing_ = name;
  }

 private:
  using LookUp = void* (*)(const char*);

  void* handle_ = nullptr;
  LookUp look_up_ = nullptr;
  const char* missing_ = nullptr;
};

}  // namespace riffle::detail::gpu
