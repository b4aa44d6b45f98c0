#include "call.h"

#include "cuda/context.h"
#include "pages.h"
#include "recent_routes.h"

namespace riffle::python {
namespace {

// A CPU call on less is done in a few microseconds. Letting go of the GIL could cost it a wait of
// milliseconds.
constexpr int64_t kBriefBytes = 16 << 10;

std::string device_name(const Array& array) {
  return array.gpu == kHost ? "the CPU" : "cuda:" + std::to_string(array.gpu);
}

// A build without CUDA refuses the call when it is planned.
void order([[maybe_unused]] CUstream_st* earlier, [[maybe_unused]] CUstream_st* later,
           [[maybe_unused]] const void* memory) {
#if RIFFLE_HAS_CUDA
  require(detail::cuda::order_streams(earlier, later, memory));
#endif
}

Array as_runs_of_bytes(Array array) {
  array.element.dtype = u8;
  return array;
}

}  // namespace

Call::Call(const char* function, Array& x) : function_(function), x_(x) { expect_bytes(x_.bytes()); }

Array Call::open(const char* argument, nb::handle object, const Array* like) {
  Array array = python::open(function_, argument, object);
  if (array.gpu != x_.gpu) {
    refuse(function_, argument + (" is on " + device_name(array)) + ", and x is on " + device_name(x_));
  }
  const bool same_library = array.library == x_.library;
  if (like != nullptr && array.element.name != like->element.name) {
    const std::string message = argument + (" has type " + *array.element.name) +
                                (like == &x_ ? "; expected x's, " : "; expected ") + *like->element.name;
    if (same_library) refuse_type(function_, message);
    // The planner names the types that Riffle tells apart, but fp8 has better names here.
    if (array.element.dtype == like->element.dtype || array.element.name->rfind("float8", 0) == 0)
      refuse(function_, message);
  }
  if (array.gpu != kHost && !same_library && array.bytes() != 0) join_stream_of(array);
  return array;
}

// The call comes after the pending work of the array's library, and before what that library queues next.
void Call::join_stream_of(const Array& array) {
  if (!array.library->tells_stream()) array.library->wait_for(array, stream());
  const OtherStream& other =
      other_streams_.emplace_back(OtherStream{array.library->current_stream(array), array.data});
  if (array.library->tells_stream()) order(other.stream, stream(), other.memory);
}

void Call::release_other_streams() {
  for (const OtherStream& other : other_streams_) order(stream(), other.stream, other.memory);
}

Steps Call::read(const nb::tuple& steps, Reading reading) {
  return read_steps(
      steps, x_, [this](auto... arguments) { return open(arguments...); }, reading);
}

nb::object Call::run(const nb::tuple& given, Format format) {
  static auto* const recent = new RecentRoutes();  // never destroyed, like the routes' cache
  align(x_);
  if (const auto known = recent->find(x_, given, format)) return run(*known->route, known->steps);
  Steps steps = read(given);
  align_inputs(steps);
  const SharedRoute route = find_route(x_, steps, nullptr, format);
  recent->keep(x_, given, steps, format, route);
  return run(*route, steps);
}

nb::object Call::run(const Route& route, const Steps& steps) {
  expect_bytes(route.passes.back().bytes);
  const Array result = allocate(steps.like(x_), route.result);
  const bool as_planned = has_strides(result, route.result.strides);  // some libraries choose their own
  run_passes(as_planned ? route : *find_route(x_, steps, &result, Format::row_major), x_, steps, result);
  release_other_streams();
  return result.object;
}

nb::object Call::run_in_place(const Route& route, const Steps& steps) {
  run_passes(route, x_, steps, x_);
  return x_.object;
}

nb::object Call::run(Steps& steps, const Array& out) {
  if (!out.writable || !out.library->is_mutable(out)) refuse(function_, "out is read-only");
  align_inputs(steps);
  if (out.is_misaligned()) {
    const Array aligned = scratch_like(out);
    run_passes(*find_route(x_, steps, &aligned, Format::row_major), x_, steps, aligned);
    copy(as_runs_of_bytes(aligned), as_runs_of_bytes(out));
  } else {
    run_passes(*find_route(x_, steps, &out, Format::row_major), x_, steps, out);
  }
  release_other_streams();
  out.library->mark_written(out);
  return out.object;
}

nb::tuple Call::run_backward(Steps& steps, Array dy, Wanted wanted, Format format) {
  align_inputs(steps);
  align(dy);
  const auto route = find_backward_route(x_, steps, dy, wanted, format);
  const detail::PlanImpl& plan = *route->passes[0].plan;
  const auto gradient = [&](bool is_wanted, const Geometry& geometry) {
    if (!is_wanted) return Array();
    Array array = allocate(x_, geometry);
    if (!has_strides(array, geometry.strides))
      refuse(function_, "x's library made an array that is not dense");
    return array;
  };
  const Array dx = gradient(wanted.dx, route->result);
  const Array dslope = gradient(wanted.dslope, route->dslope);
  const size_t bytes = plan.outline.workspace_size;
  // Asking an array library costs microseconds, and only a GPU's memory needs it.
  const bool on_host = x_.gpu == kHost;
  std::vector<std::max_align_t> host_workspace(on_host ? bytes / sizeof(std::max_align_t) + 1 : 0);
  const Array gpu_workspace =
      on_host || bytes == 0 ? Array() : x_.library->scratch(x_, static_cast<int64_t>(bytes));
  void* workspace = on_host ? static_cast<void*>(host_workspace.data()) : gpu_workspace.data;
  detail::Arguments arguments{{x_.data, dx.data, steps.arrays[0].data, dy.data, dslope.data},
                              {workspace, bytes}};
  run_plan(plan, arguments);
  release_other_streams();
  return nb::make_tuple(wanted.dx ? dx.object : nb::none(), wanted.dslope ? dslope.object : nb::none());
}

std::string Call::describe(Steps& steps) {
  align_inputs(steps);
  return find_route(x_, steps, nullptr, Format::row_major)->describe();
}

Array Call::allocate(const Array& like, const Geometry& geometry) {
  Array array = like.library->empty(like, geometry);
  prepare_pages(array, threads_);
  return array;
}

void Call::copy(const Array& from, const Array& to) {
  const Steps none;
  run_passes(*find_route(from, none, &to, Format::row_major), from, none, to);
}

CUstream_st* Call::stream() {
  if (!stream_) stream_ = x_.library->current_stream(x_);
  return *stream_;
}

// A result can be larger than x.
void Call::expect_bytes(int64_t bytes) {
  if (bytes <= bytes_) return;
  bytes_ = bytes;
  if (x_.gpu == kHost) threads_ = threads_for(*x_.library, bytes_);
}

// It is x's library that knows the call's stream.
Array Call::scratch(int64_t bytes) {
  Array memory = x_.library->scratch(x_, bytes);
  prepare_pages(memory, threads_);
  return memory;
}

// A dense, aligned array of the same shape and element.
Array Call::scratch_like(const Array& array) {
  const Array memory = scratch(array.bytes());
  Array scratch = array;
  scratch.keeper = nb::make_tuple(memory.object, memory.keeper.is_valid() ? memory.keeper : nb::none());
  scratch.data = memory.data;
  scratch.strides = row_major_strides(array.shape, array.element.size);
  return scratch;
}

void Call::align(Array& array) {
  if (!array.is_misaligned()) return;
  Array aligned = scratch_like(array);
  copy(as_runs_of_bytes(array), as_runs_of_bytes(aligned));
  array = std::move(aligned);
}

void Call::align_inputs(Steps& steps) {
  align(x_);
  for (Array& array : steps.arrays) align(array);
}

void Call::run_plan(const detail::PlanImpl& plan, detail::Arguments& arguments) {
  arguments.follows_memory = true;
  arguments.thread_bytes = threads_.thread_bytes;
  const Device device = x_.gpu == kHost ? Device(threads_.cpu) : Cuda{stream()};
  const auto work = [&] { return plan.run(arguments, device); };
  require(x_.gpu == kHost && bytes_ < kBriefBytes ? work() : without_gil(work));
}

void Call::run_passes(const Route& route, const Array& in, const Steps& steps, const Array& out) {
  Array between[2];  // the passes read one, and write the other
  std::vector<ConstMemory> inputs;
  ConstMemory source = in.data;
  for (size_t i = 0; i < route.passes.size(); ++i) {
    const Pass& pass = route.passes[i];
    expect_bytes(pass.bytes);
    const bool last = i + 1 == route.passes.size();
    if (!last) between[i % 2] = scratch(pass.bytes);
    char* target = last ? out.data : between[i % 2].data;
    const size_t count = 1 + pass.end_array - pass.first_array;
    if (count > 1) inputs = {source};
    for (size_t k = pass.first_array; k < pass.end_array; ++k) inputs.emplace_back(steps.arrays[k].data);
    detail::Arguments arguments = pass.plan->arguments_of(count > 1 ? inputs.data() : &source, count, target);
    run_plan(*pass.plan, arguments);
    source = target;
  }
}

}  // namespace riffle::python
