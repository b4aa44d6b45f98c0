#include "opencl/staged_images.h"

#include "opencl/images.h"
#include "opencl/memory.h"
#include "operators/error.h"
#include "planning/simplify.h"

namespace riffle::detail::opencl {
namespace {

struct StagedImage {
  const char* name;
  TensorDesc desc;
  size_t index;  // among the call's inputs, or kOutput
  std::unique_ptr<const Executable> copy;

  static constexpr size_t kOutput = SIZE_MAX;
};

Status plan_copy(const Place& place, StagedImage& image) {
  const TensorDesc dense(image.desc.dtype, image.desc.shape);
  const bool is_output = image.index == StagedImage::kOutput;
  const Problem problem{is_output ? &dense : &image.desc, nullptr, 0, is_output ? &image.desc : &dense};
  Description description;
  RIFFLE_TRY(describe(problem, description));
  simplify(description);
  Outline unused;
  return plan_images(request_of(problem, description, {}), place, image.copy, unused);
}

class StagedExecutable final : public Executable {
 public:
  Status run(const Arguments& arguments, const Device& device) const override {
    Place place;
    uintptr_t hosts = 0;
    RIFFLE_TRY(find_place(device.opencl(), place));
    RIFFLE_TRY(check_objects(footprint, arguments, 0, place, hosts));
    std::vector<ConstMemory> inputs{arguments.memory[kIn]};
    inputs.insert(inputs.end(), arguments.extras, arguments.extras + arguments.extra_count);
    ConstMemory output = arguments.memory[kOut];

    Buffers buffers;
    RIFFLE_TRY(take_buffers(place, device.opencl().queue, buffers));
    std::vector<Arguments> copies;
    for (const StagedImage& image : images) {
      const bool is_output = image.index == StagedImage::kOutput;
      ConstMemory& memory = is_output ? output : inputs[image.index];
      RIFFLE_TRY(check_image(image.name, memory, ImageShape(image.desc.shape), image.desc.dtype == f16));
      const ClBuffer dense{buffers.dense[copies.size()].get()};
      copies.push_back(is_output ? Arguments{{dense, memory}} : Arguments{{memory, dense}});
      memory = dense;
    }

    Arguments on_buffers{{inputs[0], output}};
    on_buffers.extras = inputs.data() + 1;
    on_buffers.extra_count = arguments.extra_count;
    const bool copies_output = footprint.image[kOut];
    Submission submission(device.opencl());
    const auto queue = [&](const Executable& pass, const Arguments& tensors, bool last) {
      return submission.add(last, [&](const OpenCl& own) { return pass.run(tensors, own); });
    };
    for (size_t i = 0; i < images.size() - (copies_output ? 1 : 0); ++i)
      RIFFLE_TRY(queue(*images[i].copy, copies[i], false));
    RIFFLE_TRY(queue(*chain, on_buffers, !copies_output));
    if (copies_output) RIFFLE_TRY(queue(*images.back().copy, copies.back(), true));
    const std::lock_guard lock(mutex_);
    std::swap(latest_, buffers);
    return {};
  }

  Footprint footprint;
  std::vector<StagedImage> images;  // the output last
  std::unique_ptr<const Executable> chain;

 private:
  // One for each image. The driver keeps a released buffer until the kernels that use it are done.
  struct Buffers {
    _cl_context* context = nullptr;
    _cl_command_queue* queue = nullptr;
    std::vector<Owned<_cl_mem>> dense;
  };

  // A new buffer costs NVIDIA's driver 100 microseconds. On the same in-order queue, the latest call is done
  // with its own before this one starts.
  Status take_buffers(const Place& place, _cl_command_queue* queue, Buffers& buffers) const {
    if (keeps_order(queue)) {
      const std::lock_guard lock(mutex_);
      if (latest_.context == place.context && latest_.queue == queue) std::swap(latest_, buffers);
    }
    if (buffers.queue != nullptr) return {};
    buffers.context = place.context;
    buffers.queue = queue;
    for (const StagedImage& image : images) {
      const size_t bytes = element_count(image.desc.shape) * size_of(image.desc.dtype);
      int code = 0;
      buffers.dense.emplace_back(driver().create_buffer(place.context, 0, bytes, nullptr, &code),
                                 driver().release_memory);
      RIFFLE_TRY(check(code, "clCreateBuffer"));
    }
    return {};
  }

  mutable std::mutex mutex_;
  mutable Buffers latest_;
};

std::vector<StagedImage> images_of(const Problem& problem, const Footprint& footprint) {
  std::vector<StagedImage> images;
  const auto add = [&](const char* name, const TensorDesc& desc, size_t index) {
    if (desc.storage == Storage::image && element_count(desc.shape) > 0)
      images.push_back({name, desc, index});
  };
  size_t index = 0;
  add(footprint.name_of(kIn), *problem.input, index++);
  for (size_t i = 0; i < problem.step_count; ++i) {
    for (const StepTensor& tensor : tensors_of(problem.steps[i])) add(tensor.name, tensor.desc, index++);
  }
  if (problem.output != nullptr) add(footprint.name_of(kOut), *problem.output, StagedImage::kOutput);
  return images;
}

}  // namespace

Footprint without_images(Footprint footprint) {
  std::fill_n(footprint.image, kOperands, false);
  for (Extra& extra : footprint.extras) extra.is_image = false;
  return footprint;
}

Status stage_images(const Request& request, const Place& place, std::unique_ptr<const Executable>& executable,
                    Outline& outline) {
  auto made = std::make_unique<StagedExecutable>();
  made->footprint = request.footprint;
  made->images = images_of(request.problem, request.footprint);
  for (StagedImage& image : made->images) {
    RIFFLE_TRY(plan_copy(place, image));
    outline.blocking.append("; ").append(image.name).append(" is copied through a buffer");
  }
  made->chain = std::move(executable);
  executable = std::move(made);
  return {};
}

}  // namespace riffle::detail::opencl
