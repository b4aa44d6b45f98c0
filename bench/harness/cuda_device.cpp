#include "harness/cuda_device.h"

#include <algorithm>

namespace riffle::test {
namespace {

CUdeviceptr address(ConstMemory memory) { return reinterpret_cast<CUdeviceptr>(memory.handle()); }

class CudaDevice final : public TestDevice {
 public:
  CudaDevice() {
    RIFFLE_CU(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
    for (CUevent& event : events_) RIFFLE_CU(cuEventCreate, &event, CU_EVENT_DEFAULT);
  }
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override {
    for (CUevent event : events_) destroy_event_(event);
    destroy_stream_(stream_);
  }

  Device device() const override { return Cuda{stream_}; }

  Buffer allocate(size_t bytes) override {
    CUdeviceptr pointer = 0;
    RIFFLE_CU(cuMemAlloc, &pointer, std::max<size_t>(bytes, 1));
    const auto release = [free = RIFFLE_CU_FUNCTION(cuMemFree)](void* memory) { free(address(memory)); };
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver's pointers are integers
    return {{reinterpret_cast<void*>(pointer), release}, bytes, Backend::cuda};
  }

  size_t largest_buffer() const override {
    size_t available = 0;
    size_t total = 0;
    RIFFLE_CU(cuMemGetInfo, &available, &total);
    return available;
  }

  void upload(Memory to, const void* from, size_t bytes) override {
    if (bytes != 0) RIFFLE_CU(cuMemcpyHtoDAsync, address(to), from, bytes, stream_);
    synchronize();
  }

  void download(void* to, ConstMemory from, size_t bytes) override {
    if (bytes != 0) RIFFLE_CU(cuMemcpyDtoHAsync, to, address(from), bytes, stream_);
    synchronize();
  }

  void copy(Memory to, ConstMemory from, size_t bytes) override {
    if (bytes != 0) RIFFLE_CU(cuMemcpyDtoDAsync, address(to), address(from), bytes, stream_);
  }

  void fill(Memory to, uint8_t value, size_t bytes) override {
    if (bytes != 0) RIFFLE_CU(cuMemsetD8Async, address(to), value, bytes, stream_);
  }

  void synchronize() override { RIFFLE_CU(cuStreamSynchronize, stream_); }

  double time(const std::function<void()>& work) override {
    RIFFLE_CU(cuEventRecord, events_[0], stream_);
    work();
    RIFFLE_CU(cuEventRecord, events_[1], stream_);
    RIFFLE_CU(cuEventSynchronize, events_[1]);
    float milliseconds = 0;
    RIFFLE_CU(cuEventElapsedTime, &milliseconds, events_[0], events_[1]);
    return milliseconds * 1e-3;
  }

  std::function<void()> empty_launch() override {
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    RIFFLE_CU(cuModuleLoadData, &module,
              ".version 6.0\n.target sm_70\n.address_size 64\n.visible .entry empty() { ret; }\n");
    RIFFLE_CU(cuModuleGetFunction, &function, module, "empty");
    return [this, function] {
      RIFFLE_CU(cuLaunchKernel, function, 1, 1, 1, 32, 1, 1, 0, stream_, nullptr, nullptr);
    };
  }

 private:
  // Looked up early, because that may throw.
  decltype(&cuEventDestroy) destroy_event_ = RIFFLE_CU_FUNCTION(cuEventDestroy);
  decltype(&cuStreamDestroy) destroy_stream_ = RIFFLE_CU_FUNCTION(cuStreamDestroy);
  CUstream stream_ = nullptr;
  CUevent events_[2] = {};
};

}  // namespace

std::unique_ptr<TestDevice> open_current_cuda_context() { return std::make_unique<CudaDevice>(); }

std::unique_ptr<TestDevice> open_cuda(int ordinal) {
  CUdevice device = 0;
  CUcontext context = nullptr;
  RIFFLE_CU(cuInit, 0);
  RIFFLE_CU(cuDeviceGet, &device, ordinal);
  RIFFLE_CU(cuDevicePrimaryCtxRetain, &context, device);
  RIFFLE_CU(cuCtxSetCurrent, context);
  return open_current_cuda_context();
}

}  // namespace riffle::test
