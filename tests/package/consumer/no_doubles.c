/* Stands in front of the OpenCL loader, and says that no device has double precision. */
#include <dlfcn.h>
#include <string.h>

int clGetDeviceInfo(void* device, unsigned what, size_t size, void* value, size_t* needed) {
  enum { kDoubleConfig = 0x1032 };
  int (*real)(void*, unsigned, size_t, void*, size_t*) = NULL;
  *(void**)&real = dlsym(dlopen("libOpenCX.so.1", RTLD_NOW), "clGetDeviceInfo");
  const int code = real(device, what, size, value, needed);
  if (what == kDoubleConfig && value != NULL) memset(value, 0, size);
  return code;
}
