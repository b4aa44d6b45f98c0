#include "opencl/backend.h"

#include "gpu/launcher.h"
#include "opencl/images.h"
#include "opencl/memory.h"
#include "operators/error.h"

namespace riffle::detail::opencl {
namespace {

using Kernels = std::vector<std::shared_ptr<Kernel>>;

Status find_limits(const Place& place, gpu::Limits& limits) {
  size_t threads = 0;
  uint64_t shared_bytes = 0;
  RIFFLE_TRY(query(driver().device_info, place.device, kMaxWorkGroupSize, threads));
  RIFFLE_TRY(query(driver().device_info, place.device, kLocalMemorySize, shared_bytes));
  limits.target = Target::opencl;
  limits.threads = static_cast<int>(std::min<size_t>(threads, limits.threads));
  limits.shared_bytes = static_cast<int>(std::min<uint64_t>(shared_bytes, limits.shared_bytes));
  return {};
}

// `most_threads` is lowered to what the kernels with a fixed work-group allow, if that is too few for one.
Status build(const gpu::Program& program, const Place& place, Kernels& kernels, int& most_threads) {
  kernels.resize(program.launches.size());
  for (size_t i = 0; i < kernels.size(); ++i) {
    const gpu::KernelCall text = gpu::source_of(program.launches[i]);
    RIFFLE_TRY(find_kernel(place, {text.source, true}, text.entry, "", kernels[i]));
    if (kernels[i]->most_threads < program.launches[i].variant->threads)
      most_threads = std::min(most_threads, kernels[i]->most_threads);
  }
  return {};
}

// A launch's buffers. Kernels count in 32 bits, so one that lies far into its object becomes a sub-buffer.
struct BoundLaunch {
  Status bind(const gpu::Launch& launch, const Arguments& arguments, const Arguments& roots,
              const Place& place) {
    for (int operand = 0; operand < kOperands; ++operand) {
      const gpu::Binding& binding = launch.bindings[operand];
      if (binding.source == gpu::Binding::kUnused) continue;
      _cl_mem* object = object_of(binding.memory(arguments));
      size_t offset = binding.memory(arguments).offset() + binding.offset;
      if ((offset + binding.bytes) / binding.width >= 2 * gpu::kMaxSpan) {
        uint32_t bits = 0;
        RIFFLE_TRY(query(driver().device_info, place.device, kBaseAddressAlignment, bits));
        const size_t start = binding.memory(roots).offset() + binding.offset;
        offset = start % (bits / 8);
        const size_t region[2] = {start - offset, offset + binding.bytes};
        int code = 0;
        Owned<_cl_mem> part(
            driver().create_sub_buffer(object_of(binding.memory(roots)), 0, kRegion, region, &code),
            driver().release_memory);
        RIFFLE_TRY(check(code, "clCreateSubBuffer"));
        object = part.get();
        parts.push_back(std::move(part));
      }
      handles.handle[operand] = reinterpret_cast<uintptr_t>(object);
      handles.shift[operand] = static_cast<int32_t>(offset / binding.width);
    }
    return {};
  }

  gpu::Handles handles;
  std::vector<Owned<_cl_mem>> parts;
};

Status submit(Kernel& kernel, const gpu::KernelCall& call, Submission& submission, bool last) {
  const std::lock_guard lock(kernel.mutex);
  uint32_t i = 0;
  for (; call.arguments[i] != nullptr; ++i) {
    RIFFLE_TRY(check(driver().set_argument(kernel.kernel.get(), i, call.sizes[i], call.arguments[i]),
                     "clSetKernelArg"));
  }
  // Halide's kernels end in an argument for local memory, which cannot be empty.
  RIFFLE_TRY(check(driver().set_argument(kernel.kernel.get(), i, std::max(call.shared_bytes, 1), nullptr),
                   "clSetKernelArg"));
  size_t global[3];
  size_t local[3];
  for (int axis = 0; axis < 3; ++axis) {
    local[axis] = call.threads[axis];
    global[axis] = local[axis] * call.blocks[axis];
  }
  return submission.enqueue(kernel, global, local, last);
}

class BufferExecutable final : public Executable {
 public:
  explicit BufferExecutable(const Footprint& checked) : footprint(checked) {}

  Status run(const Arguments& arguments, const Device& device) const override {
    Place place;
    Arguments roots;
    RIFFLE_TRY(find_place(device.opencl(), place));
    const gpu::Program* program = &programs.choose(arguments);
    RIFFLE_TRY(check_objects(footprint, arguments, program->workspace_size, place, roots));

    // All that can fail comes before the first launch.
    Kernels kernels;
    int most_threads = kAnyThreads;
    RIFFLE_TRY(build(*program, place, kernels, most_threads));
    if (most_threads != kAnyThreads) {
      program = &untiled;
      RIFFLE_TRY(build(*program, place, kernels, most_threads));
    }
    std::vector<BoundLaunch> bound(kernels.size());
    for (size_t i = 0; i < bound.size(); ++i)
      RIFFLE_TRY(bound[i].bind(program->launches[i], arguments, roots, place));

    Submission submission(device.opencl());
    Status status;
    for (size_t i = 0; i < bound.size() && status.ok(); ++i) {
      gpu::prepare_call(program->launches[i], bound[i].handles, kernels[i]->most_threads,
                        [&](const gpu::KernelCall& call) {
                          status = submit(*kernels[i], call, submission, i + 1 == bound.size());
                        });
    }
    return status;
  }

  static constexpr int kAnyThreads = 1 << 30;

  Footprint footprint;
  gpu::Programs programs;
  gpu::Program untiled;  // for a device on which a tile's work-group turns out too large
};

Status plan_buffers(const Request& request, const Place& place, std::unique_ptr<const Executable>& executable,
                    Outline& outline) {
  if (request.nest.number == Number::f64) {
    uint64_t doubles = 0;
    if (!query(driver().device_info, place.device, kDoubleConfig, doubles).ok() || doubles == 0) {
      return {Code::unsupported, "the type is f64, and this OpenCL device lacks cl_khr_fp64"};
    }
  }
  auto made = std::make_unique<BufferExecutable>(request.footprint);
  gpu::Limits limits;
  RIFFLE_TRY(find_limits(place, limits));
  for (int before = 0; before != limits.threads;) {
    before = limits.threads;
    Kernels kernels;
    RIFFLE_TRY(made->programs.make(request, limits));
    RIFFLE_TRY(build(made->programs.aligned, place, kernels, limits.threads));
  }
  limits.alignment = request.footprint.alignment;
  limits.tiles = false;
  RIFFLE_TRY(gpu::make_program(request.nest, limits, {}, made->untiled));
  outline = made->programs.outline();
  executable = std::move(made);
  return {};
}

class OpenClBackend final : public BackendImpl {
 public:
  Status check() const override {
    RIFFLE_TRY(driver().status);
    constexpr uint32_t kMost = 16;
    constexpr uint64_t kAllTypes = 0xFFFFFFFF;
    void* platforms[kMost];
    uint32_t count = 0;
    if (driver().platforms(kMost, platforms, &count) != 0) count = 0;
    for (uint32_t i = 0, devices = 0; i < std::min(count, kMost); ++i) {
      if (driver().devices(platforms[i], kAllTypes, 0, nullptr, &devices) == 0 && devices > 0) return {};
    }
    return {Code::unavailable, "no OpenCL platform has a device"};
  }

  Status check(const Device& device) const override {
    Place place;
    return find_place(device.opencl(), place);
  }

  Result<std::string> device_key(const Device& device) const override {
    Place place;
    char name[1024] = {};
    RIFFLE_TRY(find_place(device.opencl(), place));
    RIFFLE_TRY(query(driver().device_info, place.device, kDeviceName, name));
    return "opencl/" + std::string(name).substr(0, 200);
  }

  Status plan(const Request& request, const Device& device, std::unique_ptr<const Executable>& executable,
              Outline& outline) const override {
    Place place;
    RIFFLE_TRY(find_place(device.opencl(), place));
    const bool* image = request.footprint.image;
    if (image[kIn] || image[kOut] || image[kSlope]) return plan_images(request, place, executable, outline);
    return plan_buffers(request, place, executable, outline);
  }

  std::vector<const Variant*> candidates(const Nest& nest, const Device& device) const override {
    Place place;
    gpu::Limits limits;
    if (!find_place(device.opencl(), place).ok() || !find_limits(place, limits).ok()) return {};
    return gpu::candidates(nest, limits);
  }

  Status run_empty(const Device& device) const override {
    RIFFLE_TRY(check(device));
    const OpenCl& cl = device.opencl();
    if (cl.event == nullptr && cl.wait_count == 0) return {};
    return opencl::check(driver().enqueue_marker(cl.queue, cl.wait_count,
                                                 cl.wait_count == 0 ? nullptr : cl.wait_list, cl.event),
                         "clEnqueueMarkerWithWaitList");
  }
};

}  // namespace

const BackendImpl& backend() {
  static constexpr OpenClBackend kBackend;
  return kBackend;
}

}  // namespace riffle::detail::opencl
