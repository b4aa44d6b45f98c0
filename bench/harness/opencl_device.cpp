#include "harness/opencl_device.h"

#include <algorithm>
#include <stdexcept>

#include "harness/numbers.h"

namespace riffle::test {
namespace {

constexpr const char* kCopyImage = R"(
kernel void copy_image(read_only image2d_t from, write_only image2d_t to) {
  const int2 at = (int2)(get_global_id(0), get_global_id(1));
  if (all(at < get_image_dim(to))) write_imagef(to, at, read_imagef(from, at));
})";
constexpr size_t kOrigin[3] = {0, 0, 0};

cl_mem object(ConstMemory memory) { return static_cast<cl_mem>(const_cast<void*>(memory.handle())); }

cl_device_id first_device() {
  cl_platform_id platforms[16];
  cl_uint count = 0;
  RIFFLE_CL(clGetPlatformIDs, 16, platforms, &count);
  for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (cl_uint i = 0; i < std::min(count, 16U); ++i) {
      cl_device_id id = nullptr;
      if (RIFFLE_CL_FUNCTION(clGetDeviceIDs)(platforms[i], type, 1, &id, nullptr) == CL_SUCCESS) return id;
    }
  }
  throw std::runtime_error("no OpenCL platform has a device");
}

template <class Handle>
Handle queue_info(const TestDevice& device, cl_command_queue_info what) {
  Handle handle = nullptr;
  RIFFLE_CL(clGetCommandQueueInfo, device.device().opencl().queue, what, sizeof(void*), &handle, nullptr);
  return handle;
}

class OpenClDevice final : public TestDevice, Images {
 public:
  Device device() const override { return OpenCl{queue_.get()}; }

  Buffer allocate(size_t bytes) override {
    return {RIFFLE_CL_CREATE(clCreateBuffer, clReleaseMemObject, context_.get(), CL_MEM_READ_WRITE,
                             std::max<size_t>(bytes, 1), nullptr),
            bytes, Backend::opencl};
  }

  size_t largest_buffer() const override { return info<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE); }

  void upload(Memory to, const void* from, size_t bytes) override {
    if (bytes == 0) return;
    RIFFLE_CL(clEnqueueWriteBuffer, queue_.get(), object(to), CL_TRUE, to.offset(), bytes, from, 0, nullptr,
              nullptr);
    synchronize();
  }

  void download(void* to, ConstMemory from, size_t bytes) override {
    if (bytes == 0) return;
    RIFFLE_CL(clEnqueueReadBuffer, queue_.get(), object(from), CL_TRUE, from.offset(), bytes, to, 0, nullptr,
              nullptr);
  }

  void copy(Memory to, ConstMemory from, size_t bytes) override {
    if (bytes == 0) return;
    RIFFLE_CL(clEnqueueCopyBuffer, queue_.get(), object(from), object(to), from.offset(), to.offset(), bytes,
              0, nullptr, nullptr);
  }

  void fill(Memory to, uint8_t value, size_t bytes) override {
    if (bytes == 0) return;
    RIFFLE_CL(clEnqueueFillBuffer, queue_.get(), object(to), &value, 1, to.offset(), bytes, 0, nullptr,
              nullptr);
  }

  void synchronize() override { RIFFLE_CL(clFinish, queue_.get()); }

  double time(const std::function<void()>& work) override {
    const auto before = stamp();
    work();
    const auto after = stamp();
    synchronize();
    const auto nanoseconds = [](cl_event event, cl_profiling_info moment) {
      cl_ulong value = 0;
      RIFFLE_CL(clGetEventProfilingInfo, event, moment, sizeof value, &value, nullptr);
      return static_cast<int64_t>(value);
    };
    return 1e-9 * static_cast<double>(nanoseconds(after.get(), CL_PROFILING_COMMAND_START) -
                                      nanoseconds(before.get(), CL_PROFILING_COMMAND_END));
  }

  Images* images() override { return info<cl_bool>(CL_DEVICE_IMAGE_SUPPORT) == CL_TRUE ? this : nullptr; }

 private:
  ImageSize largest() const override {
    return {info<size_t>(CL_DEVICE_IMAGE2D_MAX_WIDTH), info<size_t>(CL_DEVICE_IMAGE2D_MAX_HEIGHT)};
  }

  Image allocate(DType dtype, ImageSize size) override {
    const cl_image_format format{CL_RGBA,
                                 static_cast<cl_channel_type>(dtype == f16 ? CL_HALF_FLOAT : CL_FLOAT)};
    cl_image_desc desc{};
    desc.image_type = CL_MEM_OBJECT_IMAGE2D;
    desc.image_width = size.width;
    desc.image_height = size.height;
    return {RIFFLE_CL_CREATE(clCreateImage, clReleaseMemObject, context_.get(), CL_MEM_READ_WRITE, &format,
                             &desc, nullptr),
            dtype, size};
  }

  void upload(const Image& to, const Bytes& pixels) override {
    const size_t region[3] = {to.size.width, to.size.height, 1};
    RIFFLE_CL(clEnqueueWriteImage, queue_.get(), to.handle.get(), CL_TRUE, kOrigin, region, 0, 0,
              pixels.data(), 0, nullptr, nullptr);
    synchronize();
  }

  Bytes download(const Image& from) override {
    const size_t region[3] = {from.size.width, from.size.height, 1};
    Bytes pixels(region[0] * region[1] * 4 * element_size(from.dtype));
    RIFFLE_CL(clEnqueueReadImage, queue_.get(), from.handle.get(), CL_TRUE, kOrigin, region, 0, 0,
              pixels.data(), 0, nullptr, nullptr);
    return pixels;
  }

  void copy(const Image& to, const Image& from) override {
    if (!copy_image_) {
      const char* source = kCopyImage;
      const auto program =
          RIFFLE_CL_CREATE(clCreateProgramWithSource, clReleaseProgram, context_.get(), 1, &source, nullptr);
      RIFFLE_CL(clBuildProgram, program.get(), 1, &id_, "", nullptr, nullptr);
      copy_image_ = RIFFLE_CL_CREATE(clCreateKernel, clReleaseKernel, program.get(), "copy_image");
    }
    const cl_mem arguments[] = {from.handle.get(), to.handle.get()};
    for (const cl_uint i : {0, 1})
      RIFFLE_CL(clSetKernelArg, copy_image_.get(), i, sizeof(void*), &arguments[i]);
    // Left to itself, a driver makes tiny groups for odd sizes.
    const size_t group[2] = {32, 8};
    const size_t items[2] = {(to.size.width + 31) / 32 * 32, (to.size.height + 7) / 8 * 8};
    RIFFLE_CL(clEnqueueNDRangeKernel, queue_.get(), copy_image_.get(), 2, nullptr, items, group, 0, nullptr,
              nullptr);
  }

  template <class T>
  T info(cl_device_info what) const {
    T value{};
    RIFFLE_CL(clGetDeviceInfo, id_, what, sizeof value, &value, nullptr);
    return value;
  }

  // A tiny command, because not every driver gives a marker its times.
  std::shared_ptr<_cl_event> stamp() {
    if (!stamped_.handle) stamped_ = allocate(8);
    cl_event event = nullptr;
    cl_mem buffer = object(stamped_.at());
    RIFFLE_CL(clEnqueueCopyBuffer, queue_.get(), buffer, buffer, 0, 4, 4, 0, nullptr, &event);
    return {event, RIFFLE_CL_FUNCTION(clReleaseEvent)};
  }

  cl_device_id id_ = first_device();
  std::shared_ptr<_cl_context> context_ =
      RIFFLE_CL_CREATE(clCreateContext, clReleaseContext, nullptr, 1, &id_, nullptr, nullptr);
  std::shared_ptr<_cl_command_queue> queue_ = RIFFLE_CL_CREATE(
      clCreateCommandQueue, clReleaseCommandQueue, context_.get(), id_, CL_QUEUE_PROFILING_ENABLE);
  std::shared_ptr<_cl_kernel> copy_image_;
  Buffer stamped_;
};

}  // namespace

cl_context context_of(const TestDevice& device) { return queue_info<cl_context>(device, CL_QUEUE_CONTEXT); }
cl_device_id id_of(const TestDevice& device) { return queue_info<cl_device_id>(device, CL_QUEUE_DEVICE); }

std::unique_ptr<TestDevice> open_opencl() { return std::make_unique<OpenClDevice>(); }

}  // namespace riffle::test
