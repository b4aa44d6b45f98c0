// The back ends of this build.
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "opencl/backend.h"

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

const char* version() noexcept { return RIFFLE_VERSION; }

}  // namespace riffle
