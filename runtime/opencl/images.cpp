#include "opencl/images.h"

#include <cinttypes>
#include <optional>

#include "gpu/decoding.h"
#include "opencl/memory.h"
#include "operators/error.h"

namespace riffle::detail::opencl {
namespace {

constexpr char kSource[] =
#include "image_source.inc"
    ;

constexpr int kSides = kSlope + 1;  // the input, the output and the slope
constexpr int kRows = 4;            // that a work item makes
constexpr int kThreads = 128;       // in a work-group
constexpr int kMostColumns = 32;    // of a work-group; its other threads take further rows
constexpr int kBufferWidth = 256;   // an output buffer's loops count as its width until that is this long
constexpr int kLevelWords = 8;      // of image.cl's Level
constexpr int64_t kMaxElements = int64_t{1} << 31;
constexpr int kMaxLevels = 24;  // with these, the arguments fill the 1024 bytes that every device takes

// The macros' values in image.cl.
enum Kind : int { kNone, kBuffer, kImage, kFollowedImage };

// Within the loops, the rows of a followed image take the places of the operands that images do not have.
constexpr Operand row_operand(Operand operand) { return operand == kIn ? kGrad : kSums; }

uint32_t bits_for(int64_t count) { return gpu::Divisor(count).shift; }

// Splits the loops so that each runs along the width, the channels or the rows of the image alone, which
// spares the kernel three divisions for each element. False, with nothing changed, if a reshape rules that
// out.
bool follow(Operand operand, const ImageShape& s, Loops& loops) {
  const int64_t ends[] = {s.w, s.w * s.h, s.w * s.h * s.c, s.w * s.h * s.c * s.n};
  Loops split;
  for (Loop loop : loops) {
    for (int axis = 0; axis < 4 && loop.stride[operand] != 0 && loop.extent > 1; ++axis) {
      const int64_t start = axis == 0 ? 1 : ends[axis - 1];
      const int64_t stride = loop.stride[operand];
      if (std::abs(stride) >= ends[axis]) continue;
      const int64_t steps = std::min(loop.extent, ends[axis] / std::abs(stride));
      if (stride < 0 || stride % start != 0 || ends[axis] % stride != 0 || loop.extent % steps != 0)
        return false;
      Loop inner = loop;
      inner.extent = steps;
      inner.stride[operand] = axis == 0 ? stride : axis == 2 ? stride / start << bits_for(s.w) : 0;
      inner.stride[row_operand(operand)] = axis == 1 ? stride / start : axis == 3 ? stride / start * s.h : 0;
      split.push_back(inner);
      loop = loop.outside(steps);
    }
    if (loop.extent > 1) split.push_back(loop);
  }
  loops = split;
  return true;
}

struct Side {
  Kind kind = kNone;
  std::optional<ImageShape> shape;  // of an image
};

class ImageExecutable final : public Executable {
 public:
  explicit ImageExecutable(const Request& request)
      : footprint_(request.footprint), half_(request.nest.width == 2) {}

  Status plan(const Request& request, const Place& place) {
    const Problem& problem = request.problem;
    Dims shapes[kSides] = {
        problem.input->shape, problem.output != nullptr ? problem.output->shape : Dims{}, {}};
    for (size_t i = 0; i < problem.step_count; ++i) {
      // The chain is not composite, so all that its steps can read is one slope.
      for (const StepTensor& slope : tensors_of(problem.steps[i])) shapes[kSlope] = slope.desc.shape;
    }
    Loops loops = request.nest.loops;
    for (const Operand operand : {kIn, kOut, kSlope}) {
      const Span span = footprint_.span[operand];
      if (span.empty()) continue;
      if (std::max((span.high - span.low) / request.nest.width, loops.points()) > kMaxElements) {
        return error(Code::unsupported, "%s has more than 2^31 elements, the most in a call with images",
                     footprint_.name_of(operand));
      }
      Side& side = sides_[operand];
      side.kind = footprint_.image[operand] ? kImage : kBuffer;
      // The kernel counts from a buffer's lowest element.
      start_[operand] = request.nest.base[operand] - span.low / request.nest.width;
      if (side.kind == kBuffer) continue;
      side.shape.emplace(shapes[operand]);
      const bool fits = bits_for(side.shape->w) + bits_for(side.shape->c) <= 31;
      if (operand != kOut && fits && start_[operand] == 0 && follow(operand, *side.shape, loops))
        side.kind = kFollowedImage;
    }
    group(loops);
    if (axes_[0].size() + axes_[1].size() + axes_[2].size() >= kMaxLevels) {
      return error(Code::unsupported, "a call with images takes fewer than %d loops", kMaxLevels);
    }
    uint32_t supported = 0;
    RIFFLE_TRY(query(driver().device_info, place.device, kImageSupport, supported));
    if (supported == 0) return {Code::unsupported, "this OpenCL device has no images"};
    options_ = options();
    std::shared_ptr<Kernel> kernel;
    return find_kernel(place, kSource, "riffle_image", options_, kernel);
  }

  std::string name() const {
    const auto word = [&](Operand operand) { return sides_[operand].kind == kBuffer ? "buffer" : "image"; };
    return std::string("opencl/") + word(kIn) + "-to-" + word(kOut) + (half_ ? "/f16" : "/f32") +
           (sides_[kSlope].kind == kNone ? "" : "-prelu") + (whole_pixels() ? "/pixels" : "/lanes");
  }

  Status run(const Arguments& arguments, const Device& device) const override {
    Place place;
    uintptr_t hosts = 0;
    std::shared_ptr<Kernel> kernel;
    RIFFLE_TRY(find_place(device.opencl(), place));
    RIFFLE_TRY(check_objects(footprint_, arguments, 0, place, hosts));
    for (const Operand operand : {kIn, kOut, kSlope}) {
      if (const std::optional<ImageShape>& shape = sides_[operand].shape)
        RIFFLE_TRY(check_image(footprint_.name_of(operand), arguments.memory[operand], *shape, half_));
    }
    RIFFLE_TRY(find_kernel(place, kSource, "riffle_image", options_, kernel));

    const int64_t threads = int64_t{1} << (31 - __builtin_clz(std::min(kThreads, kernel->most_threads)));
    const int64_t columns = (axes_[kChannels].points() + 3) / 4 * axes_[kWidth].points();
    const uint32_t column_bits = bits_for(std::min<int64_t>({columns, threads, kMostColumns}));
    const int64_t groups = ((columns - 1) >> column_bits) + 1;
    const int64_t group_rows = (threads >> column_bits) * kRows;
    const int64_t items = groups * divide_up(axes_[kHeight].points(), group_rows) * threads;
    const std::vector<uint32_t> plan = encode(groups, column_bits);

    const std::lock_guard lock(kernel->mutex);
    KernelSetter set(*kernel);
    for (const Operand operand : {kIn, kOut, kSlope}) {
      const ConstMemory memory = sides_[operand].kind == kNone ? ConstMemory() : arguments.memory[operand];
      RIFFLE_TRY(set.buffer({object_of(memory), memory.offset() + footprint_.span[operand].low}));
    }
    RIFFLE_TRY(set.value(plan.size() * sizeof(uint32_t), plan.data()));
    return Submission(device.opencl())
        .enqueue(*kernel, {static_cast<size_t>(items), 1, 1}, {static_cast<size_t>(threads), 1, 1}, true);
  }

 private:
  enum : int { kChannels, kWidth, kHeight };

  bool is_input_channel(const Loop& loop) const {
    const Side& in = sides_[kIn];
    return in.kind == kFollowedImage && loop.stride[kIn] == int64_t{1} << bits_for(in.shape->w) &&
           loop.stride[row_operand(kIn)] == 0;
  }

  // An output image has its own axes. For a buffer, a work item takes the four lanes of an input pixel.
  void group(const Loops& loops) {
    for (const Loop& loop : loops) {
      const int64_t stride = loop.stride[kOut];
      int axis = stride >= kImageRowStride ? kHeight : stride >= kImageChannelStride ? kChannels : kWidth;
      if (sides_[kOut].kind == kBuffer)
        axis = is_input_channel(loop) && axes_[kChannels].empty() ? kChannels
               : axes_[kWidth].points() < kBufferWidth            ? kWidth
                                                                  : kHeight;
      axes_[axis].push_back(loop);
    }
    for (Loops& axis : axes_) axis.merge();
  }

  // Whether each loop but the first of the channels moves by whole pixels of the input. After a slice it may
  // not.
  bool starts_on_pixels() const {
    const uint32_t width_bits = bits_for(sides_[kIn].shape->w);
    for (const Loops& axis : axes_) {
      for (const Loop& loop : axis) {
        if (&loop != axes_[kChannels].begin() && (loop.stride[kIn] >> width_bits) % 4 != 0) return false;
      }
    }
    return true;
  }

  // Whether the four lanes of each output pixel are those of one input pixel.
  bool whole_pixels() const {
    const Loops& channels = axes_[kChannels];
    return !channels.empty() && is_input_channel(channels[0]) && starts_on_pixels() &&
           (channels[0].extent % 4 == 0 || channels.points() == channels[0].extent) &&
           (channels[0].extent % 4 == 0 || channels[0].extent == sides_[kIn].shape->c);
  }

  std::string options() const {
    const std::pair<const char*, int64_t> macros[] = {
        {"IN", sides_[kIn].kind},
        {"OUT", sides_[kOut].kind},
        {"SLOPE", sides_[kSlope].kind},
        {"HALF", half_ ? 1 : 0},
        {"C_DEPTH", axes_[kChannels].size()},
        {"W_DEPTH", axes_[kWidth].size()},
        {"H_DEPTH", axes_[kHeight].size()},
        {"LANES", std::min<int64_t>(4, axes_[kChannels].points())},
        {"ROWS", kRows},
        {"WHOLE_PIXELS", whole_pixels() ? 1 : 0}};
    std::string text;
    for (const auto& [macro, value] : macros)
      text.append(" -D").append(macro).append("=").append(std::to_string(value));
    return text;
  }

  // image.cl's Plan.
  std::vector<uint32_t> encode(int64_t groups, uint32_t column_bits) const {
    std::vector<uint32_t> words;
    const auto add = [&](std::initializer_list<int64_t> values) {
      for (const int64_t value : values) words.push_back(static_cast<uint32_t>(value));
    };
    const auto add_divisor = [&](int64_t divisor) {
      add({gpu::Divisor(divisor).magic, gpu::Divisor(divisor).shift});
    };
    add({start_[kIn], 0, start_[kSlope], 0, start_[kOut], 0});
    const ImageShape out({axes_[kChannels].points(), axes_[kHeight].points(), axes_[kWidth].points()});
    for (const ImageShape& s : {sides_[kIn].shape.value_or(out), sides_[kSlope].shape.value_or(out), out}) {
      add({s.c, s.h, s.w, bits_for(s.w)});
      for (const int64_t extent : {s.c, s.h, s.w}) add_divisor(extent);
    }
    add_divisor(groups);
    add({groups, column_bits});
    for (const Loops& axis : axes_) {
      for (int i = 0; i < axis.size(); ++i) {
        const Loop inner = i == 0 ? Loop{1, {}} : axis[i - 1];
        const auto step = [&](int operand) { return gpu::coefficient_of(axis[i], inner, operand); };
        add({step(kIn), step(row_operand(kIn)), step(kSlope), step(row_operand(kSlope)), step(kOut), 0});
        add_divisor(inner.extent);
      }
    }
    words.resize(words.size() + kLevelWords);  // one more level, as an array cannot be empty
    return words;
  }

  Footprint footprint_;
  bool half_;
  Side sides_[kSides];
  int64_t start_[kSides] = {};
  Loops axes_[3];
  std::string options_;
};

}  // namespace

Status check_image(const char* name, ConstMemory memory, const ImageShape& shape, bool half) {
  uint32_t format[2] = {};
  size_t size[2] = {};
  RIFFLE_TRY(query(driver().image_info, object_of(memory), kImageFormat, format));
  RIFFLE_TRY(query(driver().image_info, object_of(memory), kImageWidth, size[0]));
  RIFFLE_TRY(query(driver().image_info, object_of(memory), kImageHeight, size[1]));
  if (format[0] != kRgba || format[1] != (half ? kHalfFloat : kFloat)) {
    return invalid("%s is an image of order 0x%x and type 0x%x; expected CL_RGBA and %s", name, format[0],
                   format[1], half ? "CL_HALF_FLOAT" : "CL_FLOAT");
  }
  if (static_cast<int64_t>(size[0]) < shape.width() || static_cast<int64_t>(size[1]) < shape.height()) {
    return invalid("%s is an image of %zu x %zu pixels; expected at least %" PRId64 " x %" PRId64, name,
                   size[0], size[1], shape.width(), shape.height());
  }
  return {};
}

Status plan_images(const Request& request, const Place& place, std::unique_ptr<const Executable>& executable,
                   Outline& outline) {
  if (request.choice.variant != nullptr) return cannot_serve(*request.choice.variant);
  auto made = std::make_unique<ImageExecutable>(request);
  RIFFLE_TRY(made->plan(request, place));
  outline.kernel_name = made->name();
  executable = std::move(made);
  return {};
}

}  // namespace riffle::detail::opencl
