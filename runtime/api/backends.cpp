// The back ends of this build.
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "opencl/backend.h"
#include "opencl/program_cache.h"

namespace riffle {

const detail::BackendImpl* detail::find_backend(Backend backend) {
#if RIFFLE_HAS_CUDA
  if (backend == Backend::cuda) return &cuda::backend();
#endif
#if RIFFLE_HAS_OPENCL
  if (backend == Backend::opencl) return &opencl::backend();
#endif
  return backend == Backend::cpu ? &cpu::backend() : nullptr;
}

void release_opencl_context([[maybe_unused]] _cl_context* context) noexcept {
#if RIFFLE_HAS_OPENCL
  detail::opencl::release(context);
#endif
}

Status set_opencl_cache([[maybe_unused]] const char* folder) noexcept {
#if RIFFLE_HAS_OPENCL
  try {
    return detail::opencl::set_cache_folder(folder);
  } catch (const std::bad_alloc&) {
    return {Code::out_of_memory, "set_opencl_cache: out of memory"};
  }
#else
  return check_backend(Backend::opencl);
#endif
}

const char* version() noexcept { return RIFFLE_VERSION; }

}  // namespace riffle
