#include "chain.h"

#include <algorithm>
#include <cstring>

#include "cpu/cores.h"
#include "operators/error.h"
#include "operators/tensors.h"
#include "probe.h"

namespace riffle::ort {
namespace {

using detail::invalid;

// For each node. An image pyramid has about a dozen sizes, and a plan takes about 40 KB.
constexpr size_t kMostRoutes = 16;

// The least share that is worth one of the engine's threads, which spin between its operators. On 16
// cores of Sapphire Rapids, 16 KiB gain no more, and with 256 KiB a face network is a third slower.
constexpr int64_t kThreadBytes = 64 << 10;

// The engine does not tell how many threads a session has. It shares out the tasks among those.
struct SessionThreads {
  static void run(void* self, int count, void (*task)(void*, int), void* data) {
    auto& threads = *static_cast<SessionThreads*>(self);
    std::pair work(task, data);
    const auto call_task = [](void* shared, size_t i) {
      const auto& [function, argument] = *static_cast<decltype(work)*>(shared);
      function(argument, static_cast<int>(i));
    };
    const Status status =
        threads.engine.call(KernelContext_ParallelFor, threads.context, +call_task, count, 0, &work);
    if (!status.ok()) threads.failure = status;
  }

  const Engine& engine;
  const OrtKernelContext* context;
  Status failure;
};

// Tensors between passes, from the session's arena. The passes read one of two, and write the other.
class Scratch {
 public:
  Scratch(const Engine& engine, OrtAllocator* allocator) : engine_(engine), allocator_(allocator) {}
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    for (void* memory : memory_) {
      if (memory != nullptr) (void)engine_.call(AllocatorFree, allocator_, memory);
    }
  }

  Status allocate(const Route& route) {
    for (size_t i = 0; i < 2 && i + 1 < route.passes.size(); ++i)
      RIFFLE_TRY(engine_.call(AllocatorAlloc, allocator_, route.plain_bytes, &memory_[i]));
    return {};
  }
  void* after(size_t pass) const { return memory_[pass % 2]; }

 private:
  const Engine& engine_;
  OrtAllocator* allocator_;
  void* memory_[2] = {};
};

// What the steps read besides x. Riffle takes zero points as f32.
class Arrays {
 public:
  Status read(const Recipe& recipe, const std::vector<TensorView>& inputs) {
    for (size_t i = 1; i < inputs.size(); ++i) {
      if (recipe.inputs[i] == Recipe::Input::tensor) list.push_back(inputs[i].data);
      if (recipe.inputs[i] != Recipe::Input::zero_point) continue;
      const TensorView& given = inputs[i];
      if (given.dtype != u8 && given.dtype != i8 && given.dtype != u16 && given.dtype != i16)
        return invalid("a zero point has type %s; expected an integer of 8 or 16 bits", name_of(given.dtype));
      const auto widen = given.dtype == u8    ? widened<uint8_t>
                         : given.dtype == i8  ? widened<int8_t>
                         : given.dtype == u16 ? widened<uint16_t>
                                              : widened<int16_t>;
      list.push_back(zero_points_.emplace_back(widen(given)).data());
    }
    return {};
  }

  std::vector<const void*> list;

 private:
  template <class Integer>
  static std::vector<float> widened(const TensorView& tensor) {
    const auto* first = static_cast<const Integer*>(tensor.data);
    return {first, first + detail::element_count(tensor.shape)};
  }

  std::vector<std::vector<float>> zero_points_;
};

Status run_pass(const Pass& pass, const char* input, const Arrays& arrays, char* output, const Cpu& cpu) {
  const Padding& padding = pass.padding;
  for (int64_t i = 0; i < padding.count; ++i)
    std::memset(output + padding.first + i * padding.stride, 0, padding.size);
  for (const Part& part : pass.parts) {
    std::vector<ConstMemory> read{input + part.input_offset};
    for (size_t i = part.first_array; i < part.end_array; ++i)
      read.emplace_back(static_cast<const char*>(arrays.list[i]) + part.slope_offset);
    detail::Arguments arguments =
        part.plan->arguments_of(read.data(), read.size(), output + part.output_offset);
    arguments.thread_bytes = kThreadBytes;
    RIFFLE_TRY(part.plan->run(arguments, cpu));
  }
  return {};
}

}  // namespace

Status Chain::load(const OrtKernelInfo* info) {
  std::string text;
  RIFFLE_TRY(engine_.read_attribute(info, "steps", text));
  RIFFLE_TRY(parse_recipe(text, recipe_));
  RIFFLE_TRY(engine_.read_attribute(info, "probe", text));
  if (!text.empty()) RIFFLE_TRY(check_probe(engine_, text));
  OrtAllocator* allocator = nullptr;
  RIFFLE_TRY(engine_.call(KernelInfoGetAllocator, info, kDefaultMemory, &allocator));
  allocator_.reset(allocator);
  cores_ = detail::cpu::usable_cores();
  return {};
}

Status Chain::compute(OrtKernelContext* context) {
  std::vector<TensorView> inputs;
  SharedRoute route;
  RIFFLE_TRY(read_inputs(context, inputs));
  RIFFLE_TRY(find_route(inputs, route));
  const Dims& shape = route->output_shape;
  OrtValue* value = nullptr;
  TensorView output;
  RIFFLE_TRY(engine_.call(KernelContext_GetOutput, context, 0, shape.data(), shape.size(), &value));
  RIFFLE_TRY(engine_.view(value, output));
  // The model states the output's type, and nothing else has checked it.
  if (output.dtype != route->output_type) {
    return invalid("the output has type %s; expected %s", name_of(output.dtype), name_of(route->output_type));
  }
  return run(context, *route, inputs, output.data);
}

Status Chain::read_inputs(const OrtKernelContext* context, std::vector<TensorView>& inputs) const {
  size_t count = 0;
  RIFFLE_TRY(engine_.call(KernelContext_GetInputCount, context, &count));
  if (count != recipe_.inputs.size())
    return invalid("the node has %zu inputs; expected %zu for its steps", count, recipe_.inputs.size());
  inputs.resize(count);
  for (size_t i = 0; i < count; ++i) {
    const OrtValue* value = nullptr;
    RIFFLE_TRY(engine_.call(KernelContext_GetInput, context, i, &value));
    RIFFLE_TRY(engine_.view(value, inputs[i]));
  }
  return {};
}

// Planning takes some microseconds, so other runs may wait for it.
Status Chain::find_route(const std::vector<TensorView>& inputs, SharedRoute& route) {
  std::vector<int64_t> key = key_of(recipe_, inputs);
  const std::lock_guard lock(mutex_);
  const auto known =
      std::find_if(routes_.begin(), routes_.end(), [&](const auto& entry) { return entry.first == key; });
  if (known != routes_.end()) {
    routes_.splice(routes_.begin(), routes_, known);
  } else {
    auto made = std::make_shared<Route>();
    RIFFLE_TRY(make_route(recipe_, inputs, *made));
    routes_.emplace_front(std::move(key), std::move(made));
    if (routes_.size() > kMostRoutes) routes_.pop_back();
  }
  route = routes_.front().second;
  return {};
}

Status Chain::run(const OrtKernelContext* context, const Route& route, const std::vector<TensorView>& inputs,
                  void* output) const {
  Scratch scratch(engine_, allocator_.get());
  RIFFLE_TRY(scratch.allocate(route));
  SessionThreads threads{engine_, context};
  const Cpu cpu{cores_, SessionThreads::run, &threads};
  Arrays arrays;
  RIFFLE_TRY(arrays.read(recipe_, inputs));
  const void* source = inputs[0].data;
  for (size_t i = 0; i < route.passes.size(); ++i) {
    void* target = i + 1 == route.passes.size() ? output : scratch.after(i);
    RIFFLE_TRY(
        run_pass(route.passes[i], static_cast<const char*>(source), arrays, static_cast<char*>(target), cpu));
    RIFFLE_TRY(threads.failure);
    source = target;
  }
  return {};
}

}  // namespace riffle::ort
