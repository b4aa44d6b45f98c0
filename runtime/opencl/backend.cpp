#include "opencl/backend.h"

#include <numeric>
#include <string_view>

#include "gpu/launcher.h"
#include "kernels/arguments.h"
#include "opencl/images.h"
#include "opencl/memory.h"
#include "opencl/staged_images.h"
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
    RIFFLE_TRY(find_kernel(place, program.launches[i], kernels[i]));
    if (kernels[i]->most_threads < program.launches[i].variant->threads)
      most_threads = std::min(most_threads, kernels[i]->most_threads);
  }
  return {};
}

// A kernel takes each buffer as an object and an offset, and its scalars in one struct:
// schedules/halide/opencl_text.h.
Status submit(Kernel& kernel, const gpu::KernelCall& call, const ClBuffer* buffers, Submission& submission,
              bool last) {
  const std::lock_guard lock(kernel.mutex);
  KernelSetter set(kernel);
  size_t first = 0;
  for (; call.kinds[first] == kBufferKind; ++first)
    RIFFLE_TRY(set.buffer(buffers[*static_cast<const uint64_t*>(call.arguments[first])]));
  // The widest scalars come first, so that struct has a gap only at its end.
  const std::string_view sizes = call.kinds + first;
  const int64_t bytes = round_up(std::accumulate(sizes.begin(), sizes.end(), 0), sizes[0]);
  char* const scalars = static_cast<char*>(__builtin_alloca(bytes));
  char* next = scalars;
  for (size_t i = 0; i < sizes.size(); ++i)
    next = std::copy_n(static_cast<const char*>(call.arguments[first + i]), sizes[i], next);
  std::fill(next, scalars + bytes, 0);
  RIFFLE_TRY(set.value(bytes, scalars));
  // Halide's kernels end in an argument for local memory, which cannot be empty.
  RIFFLE_TRY(set.value(std::max(call.shared_bytes, 1), nullptr));
  size_t global[3];
  size_t local[3];
  for (int axis = 0; axis < 3; ++axis) {
    local[axis] = call.threads[axis];
    global[axis] = local[axis] * call.blocks[axis];
  }
  return submission.enqueue(kernel, global, local, last);
}

Status queue(const gpu::Launch& launch, Kernel& kernel, const Arguments& arguments, Submission& submission,
             bool last) {
  ClBuffer buffers[kBuffers] = {};
  gpu::Handles positions;
  for (int i = 0; i < kBuffers; ++i) {
    positions[i] = i;
    const gpu::Binding& binding = launch.bindings[i];
    if (binding.source == gpu::Binding::kUnused) continue;
    const ConstMemory memory = binding.memory(arguments);
    buffers[i] = {object_of(memory), memory.offset() + binding.offset};
  }
  Status status;
  gpu::prepare_call(launch, positions, kernel.most_threads, [&](const gpu::KernelCall& call) {
    status = submit(kernel, call, buffers, submission, last);
  });
  return status;
}

class BufferExecutable final : public Executable {
 public:
  explicit BufferExecutable(const Footprint& checked) : footprint(checked) {}

  Status run(const Arguments& arguments, const Device& device) const override {
    Place place;
    uintptr_t hosts = 0;
    RIFFLE_TRY(find_place(device.opencl(), place));
    RIFFLE_TRY(check_objects(footprint, arguments, workspace_size(), place, hosts));
    const bool aligned = hosts % kVectorBytes == 0 && gpu::is_aligned(footprint, arguments);
    const gpu::Program* program = aligned ? &programs.aligned : &programs.unaligned;

    // All that can fail comes before the first launch.
    Kernels kernels;
    int most_threads = kAnyThreads;
    RIFFLE_TRY(build(*program, place, kernels, most_threads));
    if (most_threads != kAnyThreads) {
      program = &plain;
      RIFFLE_TRY(build(*program, place, kernels, most_threads));
    }
    Submission submission(device.opencl());
    for (size_t i = 0; i < kernels.size(); ++i)
      RIFFLE_TRY(queue(program->launches[i], *kernels[i], arguments, submission, i + 1 == kernels.size()));
    return {};
  }

  size_t workspace_size() const { return std::max(programs.aligned.workspace_size, plain.workspace_size); }

  static constexpr int kAnyThreads = 1 << 30;

  Footprint footprint;
  gpu::Programs programs;
  gpu::Program plain;  // for a device on which a fixed work-group turns out too large
};

Status plan_buffers(const Request& request, const Place& place, std::unique_ptr<const Executable>& executable,
                    Outline& outline) {
  if (request.nest.number == Number::f64) {
    uint64_t doubles = 0;
    if (!query(driver().device_info, place.device, kDoubleConfig, doubles).ok() || doubles == 0) {
      return {Code::unsupported, "the type is f64, and this OpenCL device lacks cl_khr_fp64"};
    }
  }
  const auto divides = [](const Part& part) { return part.pointwise.divides(); };
  if (request.parts != nullptr && std::any_of(request.parts->begin(), request.parts->end(), divides) &&
      !divides_exactly(place))
    return {Code::unsupported,
            "the chain divides, and this OpenCL device lacks CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT"};
  auto made = std::make_unique<BufferExecutable>(request.footprint);
  gpu::Limits limits;
  RIFFLE_TRY(find_limits(place, limits));
  limits.alignment = request.alignment;
  for (int before = 0; before != limits.threads;) {
    before = limits.threads;
    Kernels kernels;
    RIFFLE_TRY(made->programs.make(request, limits));
    RIFFLE_TRY(build(made->programs.aligned, place, kernels, limits.threads));
  }
  limits.alignment = request.footprint.least_alignment();
  limits.fixed_blocks = false;
  RIFFLE_TRY(gpu::make_program(request, limits, {}, made->plain));
  outline = made->programs.outline();
  outline.workspace_size = made->workspace_size();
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
    constexpr size_t kLongestName = 200;  // so that the key fits a tuning file's device line
    Place place;
    RIFFLE_TRY(find_place(device.opencl(), place));
    return "opencl/" + text_of(place.device, kDeviceName).substr(0, kLongestName);
  }

  Status plan(const Request& request, const Device& device, std::unique_ptr<const Executable>& executable,
              Outline& outline) const override {
    Place place;
    RIFFLE_TRY(find_place(device.opencl(), place));
    if (!request.footprint.has_image()) return plan_buffers(request, place, executable, outline);
    if (!request.footprint.composite) return plan_images(request, place, executable, outline);
    const Footprint footprint = without_images(request.footprint);
    RIFFLE_TRY(plan_buffers(
        {request.problem, footprint, request.nest, request.choice, request.alignment, request.parts}, place,
        executable, outline));
    return stage_images(request, place, executable, outline);
  }

  // A driver takes long over a kernel, so a call on unaligned memory does not ask for the aligned ones.
  Status run_once(const Request& request, const Arguments& arguments, const Device& device) const override {
    Request exact = request;
    if (!gpu::is_aligned(request.footprint, arguments)) exact.alignment = request.footprint.alignment;
    return BackendImpl::run_once(exact, arguments, device);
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
