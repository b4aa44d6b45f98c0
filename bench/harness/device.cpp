#include "harness/device.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <new>
#include <stdexcept>

#if RIFFLE_HAS_CUDA
#include "harness/cuda_device.h"
#endif
#if RIFFLE_HAS_OPENCL
#include "harness/opencl_device.h"
#endif

namespace riffle::test {
namespace {

class CpuDevice final : public TestDevice {
 public:
  Device device() const override { return Cpu{}; }

  Buffer allocate(size_t bytes) override {
    constexpr std::align_val_t kPage{4096};
    return {{operator new(bytes, kPage), [](void* memory) { operator delete(memory, kPage); }}, bytes};
  }
  size_t largest_buffer() const override { return SIZE_MAX; }

  void upload(Memory to, const void* from, size_t bytes) override { copy(to, from, bytes); }
  void download(void* to, ConstMemory from, size_t bytes) override { copy(to, from, bytes); }
  void copy(Memory to, ConstMemory from, size_t bytes) override {
    std::copy_n(static_cast<const char*>(from.handle()), bytes, static_cast<char*>(to.handle()));
  }
  void fill(Memory to, uint8_t value, size_t bytes) override { std::memset(to.handle(), value, bytes); }
  void synchronize() override {}

  double time(const std::function<void()>& work) override {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

}  // namespace

Opened open_device(Backend backend) {
  try {
    if (backend == Backend::cpu) return {std::make_unique<CpuDevice>(), ""};
#if RIFFLE_HAS_CUDA
    if (backend == Backend::cuda) return {open_cuda(), ""};
#endif
#if RIFFLE_HAS_OPENCL
    if (backend == Backend::opencl) return {open_opencl(), ""};
#endif
    return {nullptr, "this program was built without the back end"};
  } catch (const std::runtime_error& error) {
    return {nullptr, error.what()};
  }
}

}  // namespace riffle::test
