#include "harness/trial.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace riffle::test {
namespace {

using namespace detail;

constexpr size_t kGuardBytes = 256;
constexpr uint8_t kGuard = 0xA5;
constexpr uint8_t kNan = 0xFF;  // in every byte of a float
constexpr size_t kMostCopies = 64;
// Random floats repeat after so many, as making them all would take longer than any case. It is a prime, so
// that no stride shares the period.
constexpr size_t kRandomPeriod = 1'000'003;

bool is_image(const std::optional<TensorDesc>& desc) { return desc && desc->storage == Storage::image; }

}  // namespace

void require(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

Case parse_case(const std::string& line) { return value_of(parse_cases(line, "case")).at(0); }

Trial::Trial(const Case& item, TestDevice& device, const TrialOptions& options)
    : item_(item), device_(device), options_(options) {
  const Problem problem = item_.problem();
  add_tensor(kIn, item_.input);
  std::vector<int> inputs{kIn};
  for (const Step& step : item_.steps) {
    computes_ =
        computes_ || step.op == Operator::prelu || step.op == Operator::prelu_backward || step.conversion;
    for (const StepTensor& tensor : tensors_of(step)) {
      inputs.push_back(problem.is_composite() ? kOperands + static_cast<int>(inputs.size()) - 1 : kSlope);
      if (inputs.back() == kTensors)
        throw std::runtime_error("the case reads more tensors than one pass can");
      add_tensor(inputs.back(), tensor.desc);
    }
  }
  if (item_.dy) add_tensor(kGrad, *item_.dy);
  if (item_.output) add_tensor(kOut, *item_.output);
  if (item_.dslope) add_tensor(kSums, *item_.dslope);
  if (options.in_place) initial_[kOut] = initial_[problem.backward() ? kGrad : kIn];

  expected_ = initial_[kOut];
  const auto at = [&](int operand) -> const void* { return initial_[operand].data() + first_[operand]; };
  if (problem.backward()) {
    sums_ = reference_backward(problem, at(kIn), at(kSlope), at(kGrad), expected_.data() + first_[kOut]);
  } else {
    std::vector<const void*> pointers(inputs.size());
    std::transform(inputs.begin(), inputs.end(), pointers.begin(), at);
    reference(problem, pointers, expected_.data() + first_[kOut]);
  }
  if (is_image(descs_[kOut])) {
    expected_ = to_pixels({expected_.begin() + kGuardBytes, expected_.end() - kGuardBytes},
                          descs_[kOut]->dtype, descs_[kOut]->shape);
  }

  sets_.resize(std::clamp<size_t>(options.rotated_bytes / (2 * bytes() + 1) + 1, 1, kMostCopies));
  for (Set& set : sets_) {
    for (int operand = 0; operand < kTensors; ++operand) {
      if (!descs_[operand]) continue;
      if (is_image(descs_[operand])) {
        set.images[operand] =
            device.images()->allocate(descs_[operand]->dtype, image_size(descs_[operand]->shape));
      } else if (options.in_place && operand == (problem.backward() ? kGrad : kOut)) {
        set.buffers[operand] = set.buffers[problem.backward() ? kOut : kIn];
      } else {
        set.buffers[operand] = device.allocate(initial_[operand].size());
      }
      send(set, operand);
      if (operand >= kOperands) set.extras.push_back(memory_of(set, operand));
    }
  }
}

void Trial::add_tensor(int operand, const TensorDesc& desc) {
  descs_[operand] = desc;
  const test::Span span = span_of(desc);
  const size_t size = element_size(desc.dtype);
  const size_t alignment = desc.dtype == c32 || desc.dtype == c64 || desc.dtype == c128 ? size / 2 : size;
  const size_t start = kGuardBytes + (is_image(desc) ? 0 : options_.misalign / alignment * alignment);
  first_[operand] = start + span.first;
  Bytes& bytes = initial_[operand];
  bytes.assign(start + span.bytes + kGuardBytes, kGuard);
  if (operand == kOut || operand == kSums) return;
  const bool floats = desc.dtype == f16 || desc.dtype == bf16 || desc.dtype == f32 || desc.dtype == f64;
  const bool is_parameter = operand >= kOperands && desc.dtype == f32;
  if (floats && (!options_.any_bits || item_.dslope || is_parameter)) {
    const size_t block = std::min(span.bytes, kRandomPeriod * size);
    fill_numbers(desc.dtype, &bytes[start], block / size, options_.seed * kOperands + operand);
    for (size_t done = block; done < span.bytes; done += block)
      std::memcpy(&bytes[start + done], &bytes[start], std::min(block, span.bytes - done));
  } else {
    fill_bits(&bytes[start], span.bytes, options_.seed * kOperands + operand);
  }
}

void Trial::send(Set& set, int operand) {
  const Bytes& bytes = initial_[operand];
  if (is_image(descs_[operand])) {
    device_.images()->upload(set.images[operand],
                             to_pixels({bytes.begin() + kGuardBytes, bytes.end() - kGuardBytes},
                                       descs_[operand]->dtype, descs_[operand]->shape, kNan));
  } else if (operand == kOut && !options_.in_place) {
    device_.fill(set.buffers[operand].at(), kGuard, bytes.size());
  } else {
    device_.upload(set.buffers[operand].at(), bytes.data(), bytes.size());
  }
}

ConstMemory Trial::memory_of(const Set& set, int operand) const {
  return is_image(descs_[operand]) ? set.images[operand].memory() : set.buffers[operand].at(first_[operand]);
}

size_t Trial::bytes() const {
  const auto bytes_of = [](const TensorDesc& desc) {
    return test::element_count(desc.shape) * element_size(desc.dtype);
  };
  size_t sum = bytes_of(item_.input) + bytes_of(item_.output.value_or(item_.input));
  for (const Step& step : item_.steps) {
    for (const TensorDesc& other : step.others) sum += bytes_of(other);
  }
  return sum / 2;
}

Arguments Trial::arguments(size_t workspace_size) {
  if (++turn_ == sets_.size()) turn_ = 0;
  const Set& set = sets_[turn_];
  Arguments arguments;
  for (int i = 0; i < kOperands; ++i) {
    if (descs_[i]) arguments.memory[i] = memory_of(set, i);
  }
  arguments.extras = set.extras.data();
  arguments.extra_count = set.extras.size();
  if (workspace_size == 0) return arguments;
  if (workspace_.size < workspace_size + kGuardBytes) {
    device_.synchronize();
    workspace_ = device_.allocate(workspace_size + kGuardBytes);
  }
  arguments.workspace = {workspace_.at(), workspace_size};
  return arguments;
}

std::string Trial::check(const PlanImpl& plan, const Device& device) {
  return check([&](const Arguments& call) { return plan.run(call, device); }, plan.outline.workspace_size);
}

std::string Trial::check(const std::function<Status(const Arguments&)>& run, size_t workspace_size) {
  const Arguments call = arguments(workspace_size);
  Set& set = sets_[turn_];
  if (workspace_size != 0) device_.fill(workspace_.at(), kNan, workspace_size + kGuardBytes);
  for (const Operand operand : {kOut, kSums}) {
    if (descs_[operand]) send(set, operand);
  }
  if (const Status status = run(call); !status.ok()) return status.message();
  if (workspace_size != 0) {
    Bytes after(kGuardBytes);
    device_.download(after.data(), workspace_.at(workspace_size), kGuardBytes);
    if (after != Bytes(kGuardBytes, kNan)) return "a byte past the workspace was written";
  }
  for (const Operand operand : {kOut, kSums}) {
    if (!descs_[operand]) continue;
    Bytes& found = found_[operand];
    if (is_image(descs_[operand])) {
      found = device_.images()->download(set.images[operand]);
    } else {
      found.resize(initial_[operand].size());
      device_.download(found.data(), set.buffers[operand].at(), found.size());
    }
    if (std::string wrong = operand == kOut ? compare_output() : compare_sums(); !wrong.empty()) return wrong;
  }
  return {};
}

std::string Trial::compare_output() {
  const Bytes& found = found_[kOut];
  if (found == expected_) return {};
  const DType dtype = descs_[kOut]->dtype;
  const size_t size = element_size(dtype);
  // A half image goes through float, which may change a NaN's payload.
  const bool any_nan = computes_ || (dtype == f16 && std::any_of(descs_, descs_ + kTensors, is_image));
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] == expected_[i] ||
        (any_nan && same_number(dtype, &found[i / size * size], &expected_[i / size * size])))
      continue;
    const auto from_first = static_cast<int64_t>(is_image(descs_[kOut]) ? i : i - first_[kOut]);
    return "the output's byte " + std::to_string(from_first) + " is " + std::to_string(found[i]) +
           "; expected " + std::to_string(expected_[i]);
  }
  return {};
}

std::string Trial::compare_sums() {
  const TensorDesc& desc = *descs_[kSums];
  const size_t size = element_size(desc.dtype);
  const Bytes dense = gather(desc, found_[kSums].data() + first_[kSums]);
  for (size_t i = 0; i < sums_.size(); ++i) {
    if (sums_[i].accepts(desc.dtype, &dense[i * size])) continue;
    return "dslope[" + std::to_string(i) + "] is " +
           std::to_string(load_number(desc.dtype, &dense[i * size])) + "; expected " +
           std::to_string(sums_[i].sum);
  }
  Bytes around = initial_[kSums];
  scatter(dense, desc, around.data() + first_[kSums]);
  return around == found_[kSums] ? "" : "a byte outside dslope was written";
}

}  // namespace riffle::test
