#include "gpu/launcher.h"

#include "kernels/arguments.h"

namespace riffle::detail::gpu {
namespace {

struct Launcher {
  void (*receive)(void*, const KernelCall&);
  void* context;
  const char* source = nullptr;
};

}  // namespace

void prepare_call(const Launch& launch, const Handles& handles, int group,
                  void (*receive)(void*, const KernelCall&), void* context) {
  int32_t scalars[kMaxScalars];
  std::copy(launch.scalars.begin(), launch.scalars.end(), scalars);
  scalars[kGroupSize] = std::min(launch.scalars[kGroupSize], group);
  Launcher launcher{receive, context};
  KernelArguments<kMaxScalars> arguments(*launch.variant, scalars, nullptr, &launcher);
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
                                 const size_t* sizes, void** arguments, const int8_t* is_buffer) {
  launcher->receive(launcher->context, {launcher->source,
                                        entry,
                                        {blocks_x, blocks_y, blocks_z},
                                        {threads_x, threads_y, threads_z},
                                        shared_bytes,
                                        arguments,
                                        sizes,
                                        is_buffer});
  return 0;
}

}  // namespace riffle::detail::gpu
