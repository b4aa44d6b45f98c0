#include "cuda/backend.h"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "cuda/context.h"
#include "cuda/presence.h"
#include "gpu/launcher.h"
#include "gpu/packed_text.h"
#include "kernels/registry.h"
#include "operators/error.h"
#include "planning/default_arithmetic.h"

namespace riffle::detail::cuda {
namespace {

// A library belongs to no context: the driver loads it into each that uses it, and again after a reset.
Status find_kernel(const gpu::Launch& launch, Kernel& kernel) {
  const VariantRange all = all_variants();
  static auto* const kernels = new std::atomic<Kernel>[all.end() - all.begin()]();
  std::atomic<Kernel>& known = kernels[launch.variant - all.begin()];
  kernel = known.load(std::memory_order_acquire);
  if (kernel != nullptr) return {};

  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  kernel = known.load(std::memory_order_acquire);
  if (kernel != nullptr) return {};
  const Driver& d = driver();
  const gpu::KernelCall text = gpu::source_of(launch);
  const std::string source = gpu::unpack(text.source);  // the driver keeps a copy
  void* library = nullptr;
  RIFFLE_TRY(d.check(d.load_library(&library, source.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
                     "cuLibraryLoadData"));
  RIFFLE_TRY(d.check(d.library_kernel(&kernel, library, text.entry), "cuLibraryGetKernel"));
  known.store(kernel, std::memory_order_release);
  return {};
}

// Has the driver compile the kernels now, if there is a context to do it in. That waits for the whole device.
Status load(const gpu::Program& program, const ContextScope& scope) {
  for (const gpu::Launch& launch : program.launches) {
    Kernel kernel = nullptr;
    void* function = nullptr;
    RIFFLE_TRY(find_kernel(launch, kernel));
    if (scope.has_context())
      RIFFLE_TRY(driver().check(driver().kernel_function(&function, kernel), "cuKernelGetFunction"));
  }
  return {};
}

bool always_checks_pointers() {
  static const bool wanted = [] {
    const char* value = std::getenv("RIFFLE_CHECK_POINTERS");
    return value != nullptr && *value != '\0' && std::strcmp(value, "0") != 0;
  }();
  return wanted;
}

Status check_pointer(const char* name, ConstMemory memory, Span span) {
  for (const int64_t offset : {span.low, span.high - 1}) {
    uint64_t reached = 0;
    if (!span.empty() &&
        driver().pointer_attribute(&reached, kDevicePointer,
                                   reinterpret_cast<uintptr_t>(memory.handle()) + offset) != 0) {
      return invalid("%s, at %p, %s memory that the CUDA device can reach", name, memory.handle(),
                     offset == span.low ? "is not in" : "ends outside the");
    }
  }
  return {};
}

Status queue(const gpu::Launch& launch, const Arguments& arguments, CUstream_st* stream) {
  Kernel kernel = nullptr;
  RIFFLE_TRY(find_kernel(launch, kernel));
  gpu::Handles handles{};
  for (int i = 0; i < kBuffers; ++i) {
    const gpu::Binding& binding = launch.bindings[i];
    if (binding.source == gpu::Binding::kUnused) continue;
    handles[i] = reinterpret_cast<uintptr_t>(binding.memory(arguments).handle()) + binding.offset;
  }
  int most_threads = 256;  // so many fit however many registers the kernel takes
  if (launch.scalars[kGroupSize] > most_threads) {
    constexpr int kMaxThreadsAttribute = 0;  // CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
    void* function = nullptr;
    RIFFLE_TRY(driver().check(driver().kernel_function(&function, kernel), "cuKernelGetFunction"));
    RIFFLE_TRY(driver().check(driver().function_attribute(&most_threads, kMaxThreadsAttribute, function),
                              "cuFuncGetAttribute"));
  }
  int code = 0;
  gpu::prepare_call(launch, handles, most_threads, [&](const gpu::KernelCall& c) {
    code = driver().launch(kernel, c.blocks[0], c.blocks[1], c.blocks[2], c.threads[0], c.threads[1],
                           c.threads[2], c.shared_bytes, stream, c.arguments, nullptr);
  });
  return driver().check(code, "cuLaunchKernel");
}

Status run_program(const gpu::Program& program, const Footprint& footprint, const Arguments& arguments,
                   const Cuda& cuda) {
  ContextScope scope;
  RIFFLE_TRY(scope.enter(cuda.stream, arguments.memory[footprint.span[kOut].empty() ? kSums : kOut].handle(),
                         arguments.follows_memory));
  if (cuda.check_pointers || always_checks_pointers()) {
    for (int i = 0; i < kOperands; ++i)
      RIFFLE_TRY(check_pointer(footprint.name_of(i), arguments.memory[i], footprint.span[i]));
    for (size_t i = 0; i < footprint.extras.size(); ++i)
      RIFFLE_TRY(check_pointer(footprint.extras[i].name, arguments.extras[i], footprint.extras[i].span));
    RIFFLE_TRY(check_pointer("the workspace", arguments.workspace.memory,
                             {0, static_cast<int64_t>(program.workspace_size)}));
  }
  if (program.launches.size() > 1)
    RIFFLE_TRY(load(program, scope));  // so that a failure comes before any write
  for (const gpu::Launch& launch : program.launches) RIFFLE_TRY(queue(launch, arguments, cuda.stream));
  return {};
}

class CudaExecutable final : public Executable {
 public:
  explicit CudaExecutable(const Footprint& checked) : footprint(checked) {}

  Status run(const Arguments& arguments, const Device& device) const override {
    return run_program(gpu::is_aligned(footprint, arguments) ? programs.aligned : programs.unaligned,
                       footprint, arguments, device.cuda());
  }

  Footprint footprint;
  gpu::Programs programs;
};

class CudaBackend final : public BackendImpl {
 public:
  Status check() const override { return check_presence(); }
  Status check(const Device& /*device*/) const override { return driver().status; }

  Result<std::string> device_key(const Device& device) const override {
    const Driver& d = driver();
    ContextScope scope;
    RIFFLE_TRY(scope.enter(device.cuda().stream, nullptr));
    int ordinal = 0;
    if (scope.has_context()) RIFFLE_TRY(d.check(d.current_device(&ordinal), "cuCtxGetDevice"));
    char name[128] = {};
    RIFFLE_TRY(d.check(d.device_name(name, sizeof name - 1, ordinal), "cuDeviceGetName"));
    return std::string("cuda/") + name;
  }

  Status plan(const Request& request, const Device& device, std::unique_ptr<const Executable>& executable,
              Outline& outline) const override {
    auto made = std::make_unique<CudaExecutable>(request.footprint);
    RIFFLE_TRY(made->programs.make(request, {}));
    ContextScope scope;
    RIFFLE_TRY(scope.enter(device.cuda().stream, nullptr));
    RIFFLE_TRY(load(made->programs.aligned, scope));
    RIFFLE_TRY(load(made->programs.unaligned, scope));
    outline = made->programs.outline();
    executable = std::move(made);
    return {};
  }

  Status run_once(const Request& request, const Arguments& arguments, const Device& device) const override {
    gpu::Limits limits;
    if (!gpu::is_aligned(request.footprint, arguments)) limits.alignment = request.footprint.alignment;
    gpu::Program program;
    const DefaultArithmetic arithmetic;
    RIFFLE_TRY(gpu::make_program(request.nest, limits, request.choice, program));
    RIFFLE_TRY(check_memory(request.footprint, arguments, program.workspace_size, Backend::cuda));
    return run_program(program, request.footprint, arguments, device.cuda());
  }

  std::vector<const Variant*> candidates(const Nest& nest, const Device& /*device*/) const override {
    return gpu::candidates(nest, {});
  }
};

}  // namespace

const BackendImpl& backend() {
  static constexpr CudaBackend kBackend;
  return kBackend;
}

}  // namespace riffle::detail::cuda
