// A case with its memory on a device, and the reference's results to hold a plan against.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/device.h"
#include "harness/reference.h"
#include "planning/planner.h"
#include "tuning/case_file.h"

namespace riffle::test {

using PlanPointer = std::shared_ptr<const detail::PlanImpl>;

// These throw std::runtime_error with the status's message.
void require(const Status& status);
template <class T>
T value_of(const Result<T>& result) {
  require(result.status());
  return *result;
}
detail::Case parse_case(const std::string& line);

struct TrialOptions {
  size_t misalign = 0;    // bytes past an aligned address, rounded down to what the element allows
  bool in_place = false;  // the output is the input; for backward, dy
  bool any_bits = false;  // NaNs, infinities and subnormals, where the slope's gradient does not need numbers
  uint64_t seed = 1;
  size_t rotated_bytes = 0;  // runs rotate through copies of the tensors, of about this size together
};

class Trial {
 public:
  Trial(const detail::Case& item, TestDevice& device, const TrialOptions& options = {});

  const detail::Case& item() const { return item_; }
  size_t bytes() const;  // half of those of the input's and the output's elements together

  // Of the next copy of the tensors.
  detail::Arguments arguments(size_t workspace_size = 0);
  const Image& image(detail::Operand operand) const { return sets_[turn_].images[operand]; }

  // Runs the plan once. Gives what is wrong with the outputs or the bytes around them; empty if nothing is.
  std::string check(const detail::PlanImpl& plan, const Device& device);
  // The same for any call, which gets a workspace of this size.
  std::string check(const std::function<Status(const detail::Arguments&)>& run, size_t workspace_size = 0);
  // As the latest check found it.
  const Bytes& found(detail::Operand operand) const { return found_[operand]; }

 private:
  // The operands, and then the extras of a composite chain.
  static constexpr int kTensors = detail::kOperands + 16;

  struct Set {
    Buffer buffers[kTensors];
    Image images[kTensors];
    std::vector<ConstMemory> extras;
  };

  void add_tensor(int operand, const TensorDesc& desc);
  ConstMemory memory_of(const Set& set, int operand) const;
  void send(Set& set, int operand);
  std::string compare_output();
  std::string compare_sums();

  detail::Case item_;
  TestDevice& device_;
  TrialOptions options_;
  bool computes_ = false;
  std::optional<TensorDesc> descs_[kTensors];
  size_t first_[kTensors] = {};  // where the first element is among the bytes below
  Bytes initial_[kTensors], expected_, found_[detail::kOperands];
  std::vector<SlopeSum> sums_;
  std::vector<Set> sets_;
  Buffer workspace_;
  size_t turn_ = 0;
};

}  // namespace riffle::test
