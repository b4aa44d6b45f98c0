// Which shared library is the OpenCL driver. The harness must make its queues in the same one.
#pragma once

#include <cstdlib>

#include "gpu/library.h"

namespace riffle::detail::opencl {

// Null unless the user has named one.
inline const char* named_library() {
  const char* name = std::getenv("RIFFLE_OPENCL_LIBRARY");
  return name != nullptr && *name != '\0' ? name : nullptr;
}

inline gpu::Library open_library() {
  // The loaders of Linux, the drivers of Android's makers, and Apple's.
  gpu::Library library = named_library() != nullptr
                             ? gpu::Library({named_library()})
                             : gpu::Library({"libOpenCL.so.1", "libOpenCL.so", "libOpenCL-pixel.so",
                                             "libGLES_mali.so", "libmali.so", "libPVROCL.so",
                                             "/System/Library/Frameworks/OpenCL.framework/OpenCL"});
  if (library.loaded()) library.ask_through("enableOpenCL", "loadOpenCLPointer");  // a Pixel's
  return library;
}

}  // namespace riffle::detail::opencl
