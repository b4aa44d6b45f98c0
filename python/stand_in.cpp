#include "stand_in.h"

#include <algorithm>

#include "arguments.h"
#include "pages.h"

namespace riffle::python {
namespace {

using detail::Operator;

// Autograd and autocast take a call through Python, which costs tens of microseconds in a training step.
// These are the sizes from which the kernels win that back, on Zen 5, Emerald Rapids and Hopper. PyTorch's
// PReLU gradients are 7 to 25 times as slow as Riffle's on the CPU, and a GPU's host must not fall behind it.
constexpr int64_t kLeastPreluBytes = 64 << 10;
constexpr int64_t kLeastMovedBytes = 512 << 10;
constexpr int64_t kLeastGpuBytes = 64 << 20;

// Above this, PyTorch's loops beat a kernel that takes the elements one by one. Below it, its dispatch
// decides.
constexpr int64_t kMostGatheredBytes = 2 << 10;

bool pays_for_python(const TorchLibrary& torch, nb::handle x, bool has_slope) {
  const int64_t bytes = torch.bytes_in(x);
  return bytes >= (has_slope ? kLeastPreluBytes : kLeastMovedBytes) &&
         (bytes >= kLeastGpuBytes || torch.is_on_cpu(x));
}

bool loses(const Route& route, const Array& x) { return x.bytes() > kMostGatheredBytes && route.gathers(); }

// On the CPU, PyTorch's PReLU and its shuffle of whole planes run at the speed of a copy. Riffle's kernels
// only tie, and after a convolution its code is cold where PyTorch's dispatcher is warm, which costs 5 to 15
// microseconds on Zen 5. What is left to win is the page faults of a large result, and PReLU's gradients.
bool only_ties(const TorchLibrary& torch, nb::handle x, const nb::tuple& steps, bool records) {
  if (steps.size() != 1) return false;
  const Operator op = operator_of(PyTuple_GET_ITEM(steps.ptr(), 0));
  if (op == Operator::prelu) return !records && torch.bytes_in(x) < kHugePageArrayBytes && torch.is_on_cpu(x);
  if (op != Operator::channel_shuffle || !torch.is_on_cpu(x)) return false;
  return records || (torch.bytes_in(x) < kHugePageArrayBytes && torch.is_row_major(x));
}

// PReLU and ChannelShuffle lose on a small tensor whatever else is true of the call, so no more is asked.
bool is_too_small(const TorchLibrary& torch, nb::handle x, const nb::tuple& steps) {
  if (steps.size() != 1 || !torch.has_plain_type(x)) return false;
  const Operator op = operator_of(PyTuple_GET_ITEM(steps.ptr(), 0));
  if (op != Operator::prelu && op != Operator::channel_shuffle) return false;
  return torch.bytes_in(x) < (op == Operator::prelu ? kLeastPreluBytes : kLeastMovedBytes) &&
         torch.is_on_cpu(x);
}

// PyTorch's shuffles lack the other types, on some devices or in some releases.
bool every_shuffle_takes(const Element& element) {
  const DType type = element.dtype;
  return type == u8 ? *element.name == "uint8"
                    : type != f8 && type != f8e4m3 && type != f8e5m2 && type != u16 && type != u32 &&
                          type != u64 && type != c32;
}

// Whether torch.nn's modules take these steps, which are shuffles and PReLUs. Riffle takes more.
bool pytorch_takes(const Array& x, const nb::tuple& given, const Steps& steps) {
  for (size_t i = 0; i < steps.list.size(); ++i) {
    const detail::Step& step = steps.list[i];
    const bool takes = step.op == Operator::prelu
                           ? step.slope.shape.size() <= 1
                           : x.shape.size() > 2 && every_shuffle_takes(x.element) &&
                                 PyLong_CheckExact(PyTuple_GET_ITEM(given[i].ptr(), 1));
    if (!takes) return false;
  }
  return true;
}

// Whether the other array's elements are neighbours along the axis on which x's are.
bool lies_like(const Array& x, const Array& other) {
  for (size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (x.shape[axis] > 1 && x.strides[axis] == x.element.size) return other.strides[axis] == x.element.size;
  }
  return true;
}

bool has_unit_axis(const Dims& shape, size_t first) {
  return std::find(shape.begin() + std::min(first, shape.size()), shape.end(), 1) != shape.end();
}

}  // namespace

StandIn::StandIn(TorchLibrary& torch, const nb::object& helpers)
    : torch_(torch),
      helpers_(helpers),
      has_function_mode_(helpers.attr("has_function_mode")),
      is_autocast_enabled_(helpers.attr("is_any_autocast_enabled")),
      watchers_(nb::borrow<nb::tuple>(helpers.attr("WATCHERS"))),
      has_names_(is_true(helpers.attr("HAS_NAMED_TENSORS"))) {}

// It comes first, as such a mode sees every question about a tensor.
bool StandIn::has_function_mode() const { return is_true(call(has_function_mode_)); }

bool StandIn::is_watched() const {
  for (const nb::handle watcher : watchers_) {
    if (PyObject_IsTrue(call(watcher).ptr()) != 0) return true;
  }
  return torch_.is_in_forward_mode();
}

// Nothing if the tensors' types or sizes leave the call to PyTorch. That is cheaper to ask than is_watched().
std::optional<StandIn::Needs> StandIn::needs_of(std::initializer_list<nb::handle> tensors,
                                                const nb::tuple& steps, bool after_autocast) {
  bool needs_gradient = false;
  const auto is_plain = [&](nb::handle tensor) {
    if (!torch_.has_plain_type(tensor)) return false;
    needs_gradient = needs_gradient || torch_.needs_gradient(tensor);
    return true;
  };
  if (!std::all_of(tensors.begin(), tensors.end(), is_plain)) return {};
  bool has_slope = false;
  bool joins_or_converts = false;
  for (const nb::handle step : steps) {
    const Operator op = operator_of(step);
    if (op == Operator::concat || converts(op)) {
      const std::vector<nb::handle> arrays = arrays_of(step);
      if (!std::all_of(arrays.begin(), arrays.end(), is_plain)) return {};
      joins_or_converts = true;
    } else if (op == Operator::prelu || op == Operator::prelu_backward) {
      if (!is_plain_number(slope_of(step)) && !is_plain(slope_of(step))) return {};
      has_slope = true;
    }
  }
  const Needs needs{has_slope && !after_autocast && is_true(call(is_autocast_enabled_)), needs_gradient};
  if (needs.autocast && joins_or_converts) return {};  // run_in_pytorch knows what to cast
  if ((needs.autocast || needs.autograd) && !after_autocast &&
      !pays_for_python(torch_, *tensors.begin(), has_slope))
    return {};
  return needs;
}

bool StandIn::view(nb::handle tensor, Array& array) {
  static const Name has_names("has_names");
  return torch_.try_view(tensor, array) && !array.is_misaligned() &&
         !(has_names_ && is_true(call_method(tensor, has_names)));
}

bool StandIn::view_like(nb::handle tensor, const Array& x, Array& array) {
  return view(tensor, array) && array.gpu == x.gpu && array.element.name == x.element.name;
}

// Nothing unless each array is plain memory of its step's type, on x's device.
std::optional<Steps> StandIn::view_steps(const nb::tuple& steps, const Array& x) {
  bool plain = true;
  Steps read = read_steps(steps, x, [&](const char* /*argument*/, nb::handle tensor, const Array* like) {
    Array array;
    plain = plain &&
            (like != nullptr ? view_like(tensor, *like, array) : view(tensor, array) && array.gpu == x.gpu);
    if (!plain) array.library = nullptr;
    return array;
  });
  return plain ? std::optional(std::move(read)) : std::nullopt;
}

// It differs between devices and releases, so PyTorch is asked.
bool StandIn::keeps_channels_last(const Array& x, Operator op) {
  static const Name probe("keeps_channels_last");
  std::optional<bool>& keeps = keeps_channels_last_[x.gpu == kHost ? 0 : 1][static_cast<int>(op)];
  if (!keeps) keeps = is_true(call_method(helpers_, probe, x.object, nb::str(detail::name_of(op))));
  return *keeps;
}

// That of torch.nn's result. Nothing where an axis of one element or an unusual layout leaves any doubt.
std::optional<Format> StandIn::format_of_module(const Array& x, const Steps& steps) {
  if (is_exactly(Format::row_major, x)) return Format::row_major;
  const Operator first = steps.list[0].op;
  if (x.shape.size() > 3 && is_exactly(Format::channels_last, x) && !has_unit_axis(x.shape, 1)) {
    if (first == Operator::prelu) return Format::channels_last;
    if (x.shape.size() > 4 || has_unit_axis(output_shape(x, steps), 1)) return {};
    return keeps_channels_last(x, first) ? Format::channels_last : Format::row_major;
  }
  if (first == Operator::prelu && !has_unit_axis(x.shape, 0) && is_exactly(Format::like_input, x))
    return Format::like_input;
  return {};
}

nb::object StandIn::offer(nb::handle x, const nb::tuple& steps, Role role, Format asked,
                          bool after_autocast) {
  static const Name autocast("autocast");
  static const Name record("record");
  if (has_function_mode()) return nb::none();
  if (role == Role::module && !after_autocast && is_too_small(torch_, x, steps)) return nb::none();
  const std::optional<Needs> needs = needs_of({x}, steps, after_autocast);
  if (!needs) return nb::none();
  if (role == Role::module && !after_autocast && only_ties(torch_, x, steps, needs->autograd))
    return nb::none();
  if (is_watched()) return nb::none();
  if (needs->autocast) {
    const nb::object cast = call_method(helpers_, autocast, x, steps);
    return offer(nb::object(cast[0]), nb::borrow<nb::tuple>(cast[1]), role, asked, true);
  }
  Array input;
  if (!view(x, input)) return nb::none();
  RecentRoutes& recent = role == Role::function ? of_functions_ : of_modules_;
  if (const auto known = needs->autograd ? nullptr : recent.find(input, steps, asked))
    return Call("riffle.torch", input).run(*known->route, known->steps);
  std::optional<Steps> read = view_steps(steps, input);
  if (!read) return nb::none();
  Format format = asked;
  if (role != Role::function) {
    const std::optional<Format> theirs =
        pytorch_takes(input, steps, *read) ? format_of_module(input, *read) : std::nullopt;
    if (!theirs) return nb::none();
    format = *theirs;
  }
  const auto route = find_route(input, *read, nullptr, format);
  if (loses(*route, input)) return nb::none();
  if (needs->autograd) return call_method(helpers_, record, x, steps, nb::int_(static_cast<int>(format)));
  recent.keep(input, steps, *read, asked, route);
  Call call("riffle.torch", input);
  return role == Role::module_in_place ? call.run_in_place(*route, *read) : call.run(*route, *read);
}

nb::object StandIn::function(nb::handle x, const nb::tuple& steps, Format format) {
  static const Name run_in_pytorch("run_in_pytorch");
  nb::object y = offer(x, steps, Role::function, format);
  return y.is_none() ? call_method(helpers_, run_in_pytorch, x, steps, nb::int_(static_cast<int>(format)))
                     : y;
}

nb::object StandIn::module(nb::handle x, const nb::tuple& steps, bool in_place) try {
  return offer(x, steps, in_place ? Role::module_in_place : Role::module, Format::row_major);
} catch (const nb::builtin_exception&) {
  return nb::none();  // PyTorch has its own words for it, or a kernel that this build lacks
}

nb::object StandIn::interleave(nb::handle a, nb::handle b) try {
  static const Name record_interleave("record_interleave");
  if (has_function_mode()) return nb::none();
  const std::optional<Needs> needs = needs_of({a, b}, nb::tuple(), false);
  Array halves[2];
  if (!needs || is_watched() || !view(a, halves[0]) || !view_like(b, halves[0], halves[1])) return nb::none();
  const Array& first = halves[0];
  if (first.shape.size() < 3 || first.shape != halves[1].shape || first.shape[1] < 2) return nb::none();

  Steps steps;
  steps.list = {make_counted(Operator::concat, 1), make_counted(Operator::channel_shuffle, 2)};
  steps.list[0].others.emplace_back(first.element.dtype, first.shape);
  steps.arrays = {halves[1]};
  const auto route = find_route(first, steps, nullptr, Format::row_major);
  if (loses(*route, first)) return nb::none();
  if (needs->autograd) return call_method(helpers_, record_interleave, a, b);
  return Call("interleave", halves[0]).run(*route, steps);
} catch (const nb::builtin_exception&) {
  return nb::none();  // this build lacks the kernel
}

nb::object StandIn::gradients(nb::handle x, const nb::tuple& step, nb::handle dy, bool wants_dx,
                              bool wants_dslope) {
  static const Name copy_like("copy_like");
  const nb::tuple steps = nb::make_tuple(step);
  Array input;
  Array gradient;
  if (has_function_mode()) return nb::none();
  const std::optional<Needs> needs = needs_of({x, dy}, steps, true);
  if (!needs || needs->autograd || is_watched() || !view(x, input) || !view_like(dy, input, gradient))
    return nb::none();
  std::optional<Steps> read = view_steps(steps, input);
  if (!read) return nb::none();
  // The fast kernels need dy in x's order. A loss such as y.sum() gives a broadcast one.
  if (gradient.shape == input.shape && input.bytes() > kMostGatheredBytes && !lies_like(input, gradient) &&
      !view(call_method(helpers_, copy_like, x, dy), gradient))
    return nb::none();
  return Call("prelu_backward", input)
      .run_backward(*read, gradient, {wants_dx, wants_dslope}, Format::like_input);
}

void StandIn::check(nb::handle x, const nb::tuple& steps) {
  Array input;
  bool concrete = torch_.try_outline(x, input);
  const Steps read = read_steps(
      steps, input,
      [&](const char* /*argument*/, nb::handle tensor, const Array* /*like*/) {
        Array array;
        concrete = torch_.try_outline(tensor, array) && concrete;
        return array;
      },
      Reading::outlines);
  if (concrete) output_shape(input, read);
}

}  // namespace riffle::python
