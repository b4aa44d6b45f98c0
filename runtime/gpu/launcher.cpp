#include "gpu/launcher.h"

#include <cstring>

#include "kernels/arguments.h"

namespace riffle::detail::gpu {
namespace {

struct Launcher {
  void (*receive)(void*, const KernelCall&);
  void* context;
  int32_t* scalars;
  const char* source = nullptr;
};

}  // namespace

void prepare_call(const Launch& launch, const Handles& handles, int group,
                  void (*receive)(void*, const KernelCall&), void* context) {
  int32_t scalars[kMaxScalars];
  std::copy(launch.scalars.begin(), launch.scalars.end(), scalars);
  scalars[kGroupSize] = std::min(launch.scalars[kGroupSize], group);
  Launcher launcher{receive, context, scalars};
  KernelArguments arguments(*launch.variant, scalars, nullptr, &launcher);
  for (int i = 0; i < kBuffers; ++i) arguments.set_device(i, handles[i]);
  arguments.call();
}

KernelCall source_of(const Launch& launch) {
  KernelCall found{};
  prepare_call(launch, {}, 1, [&](const KernelCall& call) { found = {call.source, call.entry}; });
  return found;
}

// schedules/halide/compile.cpp points the generated code to these two.
extern "C" int riffle_gpu_source(Launcher* launcher, const char* source) {
  launcher->source = source;
  return 0;
}

extern "C" int riffle_gpu_launch(Launcher* launcher, const char* entry, int blocks_x, int blocks_y,
                                 int blocks_z, int threads_x, int threads_y, int threads_z, int shared_bytes,
                                 const char* kinds, const char* origins, char* values) {
  void** const arguments = static_cast<void**>(__builtin_alloca(std::strlen(kinds) * sizeof(void*)));
  size_t offset = 0;  // `values` is a struct
  for (size_t i = 0; kinds[i] != 0; ++i) {
    Origin origin = 0;
    std::memcpy(&origin, origins + i * sizeof origin, sizeof origin);
    if (origin != kComputed) {
      arguments[i] = launcher->scalars + origin;
      continue;
    }
    const size_t size = kinds[i] == kBufferKind ? sizeof(void*) : kinds[i];
    offset = (offset + size - 1) & -size;
    arguments[i] = values + offset;
    if (kinds[i] == kBufferKind) std::memcpy(static_cast<void*>(&arguments[i]), values + offset, size);
    offset += size;
  }
  launcher->receive(launcher->context, {launcher->source,
                                        entry,
                                        {blocks_x, blocks_y, blocks_z},
                                        {threads_x, threads_y, threads_z},
                                        shared_bytes,
                                        kinds,
                                        arguments});
  return 0;
}

}  // namespace riffle::detail::gpu
