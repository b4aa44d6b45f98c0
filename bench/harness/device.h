// A device for tests and benchmarks: memory, copies and a clock, with no help from the library. Drivers are
// loaded at run time, so a program starts without them. A driver's failure throws std::runtime_error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "harness/views.h"
#include "riffle/device.h"
#include "riffle/tensor.h"

namespace riffle::test {

// Shares the ownership of memory on a device, which must outlive it.
struct Buffer {
  std::shared_ptr<void> handle;  // the pointer or the cl_mem
  size_t size = 0;
  Backend backend = Backend::cpu;

  Memory at(size_t offset = 0) const {
    if (backend == Backend::opencl) return ClBuffer{static_cast<_cl_mem*>(handle.get()), offset};
    return static_cast<char*>(handle.get()) + offset;
  }
};

// An OpenCL RGBA image of f16 or f32.
struct Image {
  std::shared_ptr<_cl_mem> handle;
  DType dtype = f32;
  ImageSize size;

  Memory memory() const { return ClImage{handle.get()}; }
};

// Implemented by OpenCL devices that have images.
class Images {
 public:
  virtual ~Images() = default;

  virtual ImageSize largest() const = 0;
  virtual Image allocate(DType dtype, ImageSize size) = 0;
  // These two wait. Pixels are as to_pixels() gives them.
  virtual void upload(const Image& to, const Bytes& pixels) = 0;
  virtual Bytes download(const Image& from) = 0;
  // Queues a kernel that reads and writes one pixel for each work item.
  virtual void copy(const Image& to, const Image& from) = 0;
};

class TestDevice {
 public:
  virtual ~TestDevice() = default;

  // What to hand to Riffle: on a GPU, a stream or an in-order queue of this object's own.
  virtual Device device() const = 0;

  // Aligned to 128 bytes at least, and not cleared.
  virtual Buffer allocate(size_t bytes) = 0;
  virtual size_t largest_buffer() const = 0;

  // These two follow the queued work, and wait.
  virtual void upload(Memory to, const void* from, size_t bytes) = 0;
  virtual void download(void* to, ConstMemory from, size_t bytes) = 0;
  // These two are queued.
  virtual void copy(Memory to, ConstMemory from, size_t bytes) = 0;
  virtual void fill(Memory to, uint8_t value, size_t bytes) = 0;
  virtual void synchronize() = 0;

  // The seconds that the work queued by `work` takes: between two events on a GPU, else by the clock.
  virtual double time(const std::function<void()>& work) = 0;

  // Queues a kernel that does nothing. Empty but for CUDA.
  virtual std::function<void()> empty_launch() { return {}; }

  virtual Images* images() { return nullptr; }
};

struct Opened {
  std::unique_ptr<TestDevice> device;  // null if there is none
  std::string why_not;
};

// CUDA: a new stream in the primary context of device 0, which becomes current on this thread.
// OpenCL: a new context on the first GPU, or else on the first device of any kind.
Opened open_device(Backend backend);

}  // namespace riffle::test
