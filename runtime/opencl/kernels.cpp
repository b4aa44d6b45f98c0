#include "opencl/kernels.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "gpu/launcher.h"
#include "gpu/packed_text.h"
#include "opencl/backend.h"
#include "opencl/program_cache.h"
#include "operators/error.h"

namespace riffle::detail::opencl {
namespace {

using Key = std::tuple<_cl_context*, DeviceId, const void*, std::string>;
using Kernels = std::map<Key, std::shared_ptr<Kernel>>;

std::mutex cache_mutex;
Kernels* cache = nullptr;  // not deleted at exit, when the driver may be gone

// The build comes later, under the kernel's own mutex: it holds up only those who want the same kernel.
std::shared_ptr<Kernel> slot_for(const Place& place, const void* identity, const std::string& options) {
  const std::lock_guard lock(cache_mutex);
  if (cache == nullptr) cache = new Kernels;
  std::shared_ptr<Kernel>& slot = (*cache)[{place.context, place.device, identity, options}];
  if (!slot) slot = std::make_shared<Kernel>();
  return slot;
}

Status build_failure(const Place& place, ProgramId program, int code) {
  size_t size = 0;
  driver().build_info(program, place.device, kBuildLog, 0, nullptr, &size);
  std::string log(size, '\0');
  driver().build_info(program, place.device, kBuildLog, size, log.data(), nullptr);
  return error(Code::device_error, "%s: %s", check(code, "clBuildProgram").message(), log.c_str());
}

bool has_extension(const Place& place, const char* name) {
  return text_of(place.device, kDeviceExtensions).find(name) != std::string::npos;
}

// The kernels' offsets and their divisions need them.
bool has_long_integers(const Place& place) {
  return text_of(place.device, kDeviceProfile) != "EMBEDDED_PROFILE" ||
         has_extension(place, "cles_khr_int64");
}

std::string options_for(const Variant& v, const Place& place) {
  std::string options;
  if (v.algorithm == Algorithm::convert && divides_exactly(place))
    options = "-cl-fp32-correctly-rounded-divide-sqrt";
  if (v.needs_registers() && has_extension(place, "cl_nv_compiler_options"))
    options.append(options.empty() ? "" : " ").append("-cl-nv-maxrregcount=" + std::to_string(v.registers));
  return options;
}

Status build(const Place& place, const char* source, const char* entry, const std::string& options,
             Kernel& built) {
  if (!has_long_integers(place))
    return {Code::unsupported, "this OpenCL device has the embedded profile, and lacks cles_khr_int64"};
  const Driver& d = driver();
  uint64_t constant_bytes = 0;
  uint32_t constant_arguments = 0;
  size_t item_sizes[16] = {};
  RIFFLE_TRY(query(d.device_info, place.device, kMaxConstantBufferSize, constant_bytes));
  RIFFLE_TRY(query(d.device_info, place.device, kMaxConstantArguments, constant_arguments));
  RIFFLE_TRY(query(d.device_info, place.device, kMaxWorkItemSizes, item_sizes));
  // Halide's source expects the two limits. Some drivers print a count of warnings.
  const std::string all = "-w -DMAX_CONSTANT_BUFFER_SIZE=" + std::to_string(constant_bytes) +
                          " -DMAX_CONSTANT_ARGS=" + std::to_string(constant_arguments) + " " + options;

  Owned<KernelObject> kernel(nullptr, d.release_kernel);
  const auto finish = [&]() -> Status {
    int code = d.build_program(built.program.get(), 1, &place.device, all.c_str(), nullptr, nullptr);
    if (code != 0) return build_failure(place, built.program.get(), code);
    kernel.reset(d.create_kernel(built.program.get(), entry, &code));
    return check(code, "clCreateKernel");
  };
  const CachedProgram cached(place, source, all);
  built.program = cached.load();
  if (!built.program || !finish().ok()) {
    int code = 0;
    built.program.reset(d.create_program(place.context, 1, &source, nullptr, &code));
    RIFFLE_TRY(check(code, "clCreateProgramWithSource"));
    RIFFLE_TRY(finish());
    cached.store(built.program.get());
  }
  size_t threads = 0;
  RIFFLE_TRY(check(
      d.kernel_info(kernel.get(), place.device, kKernelWorkGroupSize, sizeof threads, &threads, nullptr),
      "clGetKernelWorkGroupInfo"));
  built.most_threads = static_cast<int>(std::min({threads, item_sizes[0], size_t{1024}}));
  built.kernel = std::move(kernel);
  return {};
}

}  // namespace

Status find_place(const OpenCl& opencl, Place& place) {
  RIFFLE_TRY(driver().status);
  if (opencl.queue == nullptr) return invalid("the OpenCL queue is null");
  if (opencl.wait_count != 0 && opencl.wait_list == nullptr)
    return invalid("wait_list is null, and wait_count is %u", opencl.wait_count);
  RIFFLE_TRY(query(driver().queue_info, opencl.queue, kQueueContext, place.context));
  return query(driver().queue_info, opencl.queue, kQueueDevice, place.device);
}

bool keeps_order(_cl_command_queue* queue) {
  uint64_t properties = 0;
  return query(driver().queue_info, queue, kQueueProperties, properties).ok() &&
         (properties & kOutOfOrder) == 0;
}

bool divides_exactly(const Place& place) {
  constexpr uint64_t kCorrectlyRoundedDivide = 1 << 7;
  uint64_t config = 0;
  return query(driver().device_info, place.device, kSingleConfig, config).ok() &&
         (config & kCorrectlyRoundedDivide) != 0;
}

Status find_kernel(const Place& place, const gpu::Launch& launch, std::shared_ptr<Kernel>& kernel) {
  kernel = slot_for(place, launch.variant, {});
  const std::lock_guard lock(kernel->mutex);
  if (kernel->kernel) return {};
  const gpu::KernelCall text = gpu::source_of(launch);
  return build(place, gpu::unpack(text.source).c_str(), text.entry, options_for(*launch.variant, place),
               *kernel);
}

Status find_kernel(const Place& place, const char* source, const char* entry, const std::string& options,
                   std::shared_ptr<Kernel>& kernel) {
  kernel = slot_for(place, source, options);
  const std::lock_guard lock(kernel->mutex);
  return kernel->kernel ? Status() : build(place, source, entry, options, *kernel);
}

void release(_cl_context* context) noexcept {
  const std::lock_guard lock(cache_mutex);
  if (cache == nullptr) return;
  for (auto entry = cache->begin(); entry != cache->end();) {
    entry = std::get<_cl_context*>(entry->first) == context ? cache->erase(entry) : std::next(entry);
  }
}

Status KernelSetter::value(size_t size, const void* value) {
  return check(driver().set_argument(kernel_, next_++, size, value), "clSetKernelArg");
}

Status KernelSetter::buffer(ClBuffer buffer) {
  const uint64_t offset = buffer.offset;
  RIFFLE_TRY(value(sizeof(void*), static_cast<const void*>(&buffer.memory)));
  return value(sizeof offset, &offset);
}

Status Submission::enqueue(const Kernel& kernel, const size_t (&global)[3], const size_t (&local)[3],
                           bool last) {
  return add(last, [&](const OpenCl& own) {
    return check(driver().enqueue(own.queue, kernel.kernel.get(), 3, nullptr, global, local, own.wait_count,
                                  own.wait_count == 0 ? nullptr : own.wait_list, own.event),
                 "clEnqueueNDRangeKernel");
  });
}

}  // namespace riffle::detail::opencl
