#include "harness/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "harness/reference_conversion.h"

namespace riffle::test {
namespace {

using detail::Operator;
using detail::Problem;
using detail::Step;

int64_t product(const Dims& shape, size_t first, size_t last) {
  return element_count(Dims(shape.data() + first, last - first));
}

size_t channel_axis(const Dims& shape, Layout layout) {
  return layout == Layout::nchw ? 1 : shape.size() - 1;
}

// The axes of C, H and W in a pixel shuffle.
struct PixelAxes {
  size_t c, h, w;
};

PixelAxes pixel_axes(size_t rank, Layout layout) {
  if (layout == Layout::nchw) return {rank - 3, rank - 2, rank - 1};
  return {rank - 1, rank - 3, rank - 2};
}

Dims permuted(const Dims& values, const Dims& perm) {
  const auto rank = static_cast<int64_t>(values.size());
  Dims result;
  for (int64_t i = 0; i < rank; ++i)
    result.push_back(values[perm.empty() ? rank - 1 - i : (perm[i] + rank) % rank]);
  return result;
}

size_t axis_of(const Step& step, const Dims& shape) { return (step.count + shape.size()) % shape.size(); }

// The indices that a flip or a slice keeps, in the result's order.
std::vector<int64_t> kept_indices(const Step& step, const Dims& shape) {
  const int64_t extent = shape[axis_of(step, shape)];
  const Dims bounds = step.op == Operator::flip ? Dims{-1, INT64_MIN, -1} : step.list;
  const auto absolute = [&](int64_t index) { return index < 0 ? index + extent : index; };
  const bool forwards = bounds[2] > 0;
  std::vector<int64_t> between;
  for (int64_t i = 0; i < extent; ++i) {
    const int64_t index = forwards ? i : extent - 1 - i;
    const int64_t start = absolute(bounds[0]);
    const int64_t stop = absolute(bounds[1]);
    if (forwards ? start <= index && index < stop : start >= index && index > stop) between.push_back(index);
  }
  std::vector<int64_t> kept;
  for (size_t i = 0; i < between.size(); ++i) {
    if (static_cast<int64_t>(i) % bounds[2] == 0) kept.push_back(between[i]);
  }
  return kept;
}

Dims shape_after(const Step& step, Dims shape) {
  if (step.op == Operator::pad) shape[axis_of(step, shape)] += step.list[0] + step.list[1];
  for (const TensorDesc& other : step.others)
    shape[axis_of(step, shape)] += other.shape[axis_of(step, shape)];
  if (step.op == Operator::pack_channels) {
    shape[1] = (shape[1] + step.count - 1) / step.count;
    shape.push_back(step.count);
  }
  if (step.op == Operator::unpack_channels) {
    shape[1] = step.count;
    return {shape.data(), shape.size() - 1};
  }
  if (step.op == Operator::slice) {
    const auto count = static_cast<int64_t>(kept_indices(step, shape).size());
    shape[axis_of(step, shape)] = count;
  }
  if (step.op == Operator::transpose) return permuted(shape, step.list);
  if (step.op == Operator::reshape) {
    Dims result = step.list;
    for (size_t axis = 0; axis < result.size(); ++axis) {
      if (result[axis] == -1) result[axis] = element_count(shape) / -element_count(step.list);
    }
    return result;
  }
  if (step.op == Operator::pixel_shuffle || step.op == Operator::pixel_unshuffle) {
    const auto [c, h, w] = pixel_axes(shape.size(), step.layout);
    const int64_t r = step.count;
    const bool widens = step.op == Operator::pixel_shuffle;
    shape[c] = widens ? shape[c] / r / r : shape[c] * r * r;
    for (const size_t axis : {h, w}) shape[axis] = widens ? shape[axis] * r : shape[axis] / r;
  }
  return shape;
}

// Dense and row-major.
struct Array {
  DType dtype;
  Dims shape;
  Bytes bytes;

  Dims strides() const { return strides_of({dtype, shape}); }
};

Bytes channel_shuffle(const Array& in, const Step& step) {
  const size_t axis = channel_axis(in.shape, step.layout);
  const int64_t channels = in.shape[axis];
  const int64_t groups = step.op == Operator::channel_shuffle ? step.count : channels / step.count;
  const int64_t members = channels / groups;
  const size_t plane = product(in.shape, axis + 1, in.shape.size()) * element_size(in.dtype);
  Bytes out(in.bytes.size());
  for (size_t base = 0; base < out.size(); base += channels * plane) {
    for (int64_t i = 0; i < groups; ++i) {
      for (int64_t j = 0; j < members; ++j) {
        std::memcpy(&out[base + (j * groups + i) * plane], &in.bytes[base + (i * members + j) * plane],
                    plane);
      }
    }
  }
  return out;
}

Bytes take(const Array& in, const Step& step) {
  const size_t axis = axis_of(step, in.shape);
  const size_t plane = product(in.shape, axis + 1, in.shape.size()) * element_size(in.dtype);
  const std::vector<int64_t> kept = kept_indices(step, in.shape);
  Bytes out;
  for (size_t base = 0; base < in.bytes.size(); base += in.shape[axis] * plane) {
    for (const int64_t index : kept) {
      const uint8_t* first = &in.bytes[base + index * plane];
      out.insert(out.end(), first, first + plane);
    }
  }
  return out;
}

// Each of the arrays has its share of every turn of the axes outside `axis`.
Bytes join(const std::vector<Array>& arrays, size_t axis) {
  const int64_t turns = product(arrays[0].shape, 0, axis);
  Bytes out;
  for (int64_t turn = 0; turn < turns; ++turn) {
    for (const Array& array : arrays) {
      const auto share = static_cast<int64_t>(array.bytes.size()) / turns;
      out.insert(out.end(), array.bytes.begin() + turn * share, array.bytes.begin() + (turn + 1) * share);
    }
  }
  return out;
}

Bytes pad(const Array& in, const Step& step) {
  const size_t axis = axis_of(step, in.shape);
  const size_t size = element_size(in.dtype);
  const auto padding = [&](int64_t extent) {
    Array array{in.dtype, in.shape};
    array.shape[axis] = extent;
    array.bytes.resize(element_count(array.shape) * size);
    for (size_t at = 0; at < array.bytes.size(); at += size)
      store_number(in.dtype, step.value, &array.bytes[at]);
    return array;
  };
  return join({padding(step.list[0]), in, padding(step.list[1])}, axis);
}

// packed(n, c / block, i, c % block) = plain(n, c, i), copied in the direction that the step says.
Bytes pack_channels(const Array& in, const Step& step) {
  const bool packs = step.op == Operator::pack_channels;
  const Dims other = shape_after(step, in.shape);
  const Dims& plain = packs ? in.shape : other;
  const Dims& packed = packs ? other : in.shape;
  const int64_t block = packed[plain.size()];
  const int64_t plane = product(plain, 2, plain.size());
  const size_t size = element_size(in.dtype);
  Bytes out(element_count(other) * size);
  for (int64_t at = 0, end = element_count(plain); at < end; ++at) {
    const int64_t c = at / plane % plain[1];
    const int64_t lane =
        ((at / plane / plain[1] * packed[1] + c / block) * plane + at % plane) * block + c % block;
    std::memcpy(&out[(packs ? lane : at) * size], &in.bytes[(packs ? at : lane) * size], size);
  }
  return out;
}

// wide(c, h*r + i, w*r + j) = deep(k, h, w), copied in the direction that the step says.
Bytes pixel_shuffle(const Array& in, const Step& step) {
  const bool widens = step.op == Operator::pixel_shuffle;
  const Dims other = shape_after(step, in.shape);
  const Dims& deep = widens ? in.shape : other;
  const Dims& wide = widens ? other : in.shape;
  const Dims deep_step = strides_of({in.dtype, deep});
  const Dims wide_step = strides_of({in.dtype, wide});
  const PixelAxes axes = pixel_axes(deep.size(), step.layout);
  const int64_t r = step.count;
  const int64_t channels = wide[axes.c];
  const int64_t image = product(deep, deep.size() - 3, deep.size());
  const size_t size = element_size(in.dtype);

  Bytes out(in.bytes.size());
  const auto copy_row = [&](int64_t deep_at, int64_t wide_at) {
    for (int64_t w = 0; w < deep[axes.w]; ++w) {
      const int64_t d = deep_at + w * deep_step[axes.w];
      const int64_t v = wide_at + w * r * wide_step[axes.w];
      std::memcpy(&out[(widens ? v : d) * size], &in.bytes[(widens ? d : v) * size], size);
    }
  };
  for (int64_t base = 0, end = element_count(deep); base < end; base += image) {
    for (int64_t h = 0; h < deep[axes.h]; ++h) {
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t i = 0; i < r; ++i) {
          for (int64_t j = 0; j < r; ++j) {
            const int64_t k = step.order == Order::crd ? c * r * r + i * r + j : (i * r + j) * channels + c;
            copy_row(base + k * deep_step[axes.c] + h * deep_step[axes.h],
                     base + c * wide_step[axes.c] + (h * r + i) * wide_step[axes.h] + j * wide_step[axes.w]);
          }
        }
      }
    }
  }
  return out;
}

// For each axis of x, how far it moves in the dense slope.
Dims slope_strides(const Dims& shape, const Step& step) {
  const Dims& slope = step.slope.shape;
  Dims strides;
  while (strides.size() < shape.size()) strides.push_back(0);
  if (element_count(slope) == 1) return strides;
  if (step.mode == Mode::channel) {
    strides[channel_axis(shape, step.layout)] = 1;
    return strides;
  }
  const Dims dense = strides_of({step.slope.dtype, slope});
  for (size_t back = 1; back <= std::min(slope.size(), shape.size()); ++back) {
    if (slope[slope.size() - back] != 1) strides[shape.size() - back] = dense[slope.size() - back];
  }
  return strides;
}

// Replaces each of `values` by its product with the slope, unless x is positive there.
void rectify(const Array& x, const Step& step, const void* slope, Bytes& values) {
  const Bytes slopes = gather(step.slope, slope);
  const size_t size = element_size(x.dtype);
  size_t at = 0;
  for_each_offset(x.shape, slope_strides(x.shape, step), [&](int64_t which) {
    if (!(load_number(x.dtype, &x.bytes[at]) > 0)) {
      const double a = load_number(x.dtype, &slopes[which * size]);
      const double b = load_number(x.dtype, &values[at]);
      store_number(x.dtype, x.dtype == f64 ? a * b : static_cast<float>(a) * static_cast<float>(b),
                   &values[at]);
    }
    at += size;
  });
}

size_t count_tensors(const Step& step) {
  if (!step.conversion) return step.op == Operator::prelu ? 1 : step.others.size();
  return (step.conversion->scale.is_array() ? 1 : 0) + (step.conversion->shift.is_array() ? 1 : 0);
}

// `tensors` are those that the step reads besides the array.
void apply(const Step& step, const void* const* tensors, Array& array) {
  const Dims shape = shape_after(step, array.shape);
  switch (element_count(shape) == 0 ? Operator::reshape : step.op) {
    case Operator::pad:
      array.bytes = pad(array, step);
      break;
    case Operator::concat: {
      std::vector<Array> arrays{array};
      for (const TensorDesc& other : step.others)
        arrays.push_back({other.dtype, other.shape, gather(other, *tensors++)});
      array.bytes = join(arrays, axis_of(step, shape));
      break;
    }
    case Operator::pack_channels:
    case Operator::unpack_channels:
      array.bytes = pack_channels(array, step);
      break;
    case Operator::cast:
    case Operator::normalize:
    case Operator::quantize:
    case Operator::dequantize:
      array.bytes = reference_conversion(step, tensors, {array.dtype, shape}, array.bytes);
      break;
    case Operator::transpose:
      array.bytes = gather({array.dtype, shape, permuted(array.strides(), step.list)}, array.bytes.data());
      break;
    case Operator::channel_shuffle:
    case Operator::channel_unshuffle:
      array.bytes = channel_shuffle(array, step);
      break;
    case Operator::pixel_shuffle:
    case Operator::pixel_unshuffle:
      array.bytes = pixel_shuffle(array, step);
      break;
    case Operator::flip:
    case Operator::slice:
      array.bytes = take(array, step);
      break;
    case Operator::prelu:
      rectify(array, step, tensors[0], array.bytes);
      break;
    default:
      break;
  }
  array.shape = shape;
  if (step.conversion) array.dtype = step.conversion->dtype;
  if (element_count(shape) == 0) array.bytes.clear();
}

}  // namespace

TensorDesc reference_output(const Problem& problem) {
  if (problem.output != nullptr) return *problem.output;
  TensorDesc result(problem.input->dtype, problem.input->shape);
  for (size_t i = 0; i < problem.step_count; ++i) {
    const Step& step = problem.steps[i];
    result = {step.conversion ? step.conversion->dtype : result.dtype, shape_after(step, result.shape)};
  }
  return result;
}

void reference(const Problem& problem, const std::vector<const void*>& inputs, void* output) {
  Array array{problem.input->dtype, problem.input->shape, gather(*problem.input, inputs[0])};
  const void* const* tensors = inputs.data() + 1;
  for (size_t i = 0; i < problem.step_count; ++i) {
    apply(problem.steps[i], tensors, array);
    tensors += count_tensors(problem.steps[i]);
  }
  if (array.bytes.empty()) return;
  scatter(array.bytes, reference_output(problem), output);
}

bool SlopeSum::accepts(DType dtype, const void* element) const {
  const double value = load_number(dtype, element);
  if (std::isnan(sum)) return std::isnan(value);
  if (std::isinf(sum)) return value == sum;
  // Each addition may be off by half a last place of the running sum, and such errors grow as a random walk.
  const double last_place = dtype == f64 ? 0x1p-52 : 0x1p-23;
  const double slack = magnitude * last_place * (1 + std::sqrt(static_cast<double>(terms)));
  const auto rounded = [&](double bound) {
    char stored[8];
    store_number(dtype, bound, stored);
    return load_number(dtype, stored);
  };
  return rounded(sum - slack) <= value && value <= rounded(sum + slack);
}

std::vector<SlopeSum> reference_backward(const Problem& problem, const void* x, const void* slope,
                                         const void* dy, void* dx) {
  const Step& step = problem.steps[0];
  const Array in{problem.input->dtype, problem.input->shape, gather(*problem.input, x)};
  Bytes gradient = gather(*problem.dy, dy);
  std::vector<SlopeSum> sums(element_count(step.slope.shape));
  size_t at = 0;
  for_each_offset(in.shape, slope_strides(in.shape, step), [&](int64_t which) {
    const double value = load_number(in.dtype, &in.bytes[at]);
    const double term = value > 0 ? 0 : value * load_number(in.dtype, &gradient[at]);
    sums[which].sum += term;
    sums[which].magnitude += std::abs(term);
    ++sums[which].terms;
    at += element_size(in.dtype);
  });
  if (problem.output != nullptr) {
    rectify(in, step, slope, gradient);
    scatter(gradient, *problem.output, dx);
  }
  return sums;
}

}  // namespace riffle::test
