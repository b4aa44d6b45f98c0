// One test body for every back end. A back end without its device skips.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "harness/trial.h"

namespace riffle::test {

inline const Opened& shared_device(Backend backend) {
  static const Opened* opened[3] = {};  // never closed: that is how many programs exit
  const Opened*& slot = opened[static_cast<int>(backend)];
  if (slot == nullptr) slot = new Opened(open_device(backend));
  return *slot;
}

class DeviceTest : public testing::Test {
 protected:
  void open(Backend backend) {
    const Opened& opened = shared_device(backend);
    if (!opened.device) GTEST_SKIP() << opened.why_not;
    hardware = opened.device.get();
    device = hardware->device();
  }

  // The case's plan gives the reference's results.
  void expect_right(const std::string& line, const TrialOptions& options = {}) const {
    const detail::Case item = parse_case(line);
    const PlanPointer plan = value_of(detail::make_plan(item.problem(), device));
    EXPECT_EQ(Trial(item, *hardware, options).check(*plan, device), "") << line << "\n" << plan->description;
  }

  template <class T>
  Buffer upload(const std::vector<T>& values) const {
    Buffer buffer = hardware->allocate(values.size() * sizeof(T));
    hardware->upload(buffer.at(), values.data(), buffer.size);
    return buffer;
  }

  template <class T>
  std::vector<T> download(const Buffer& buffer) const {
    std::vector<T> values(buffer.size / sizeof(T));
    hardware->download(values.data(), buffer.at(), buffer.size);
    return values;
  }

  TestDevice* hardware = nullptr;
  Device device;
};

class BackendTest : public DeviceTest, public testing::WithParamInterface<Backend> {
 protected:
  void SetUp() override { open(GetParam()); }
  // A driver compiles each kernel that a case uses, so GPUs get fewer.
  static int rounds(int on_cpu) { return GetParam() == Backend::cpu ? on_cpu : on_cpu / 8; }
};

inline std::string backend_name(const testing::TestParamInfo<Backend>& info) {
  return info.param == Backend::cpu ? "cpu" : info.param == Backend::cuda ? "cuda" : "opencl";
}

inline testing::AssertionResult fails_with(const Status& status, const std::string& words,
                                           Code code = Code::invalid_argument) {
  if (status.code() == code && std::string(status.message()).find(words) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "code " << static_cast<int>(status.code()) << ", '"
                                     << status.message() << "'; expected '" << words << "'";
}

inline testing::AssertionResult succeeds(const Status& status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status.message();
}

}  // namespace riffle::test

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class
#define RIFFLE_ON_EVERY_BACKEND(Suite)                                                             \
  class Suite : public BackendTest {};                                                             \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Backend::cpu, Backend::cuda, Backend::opencl), \
                           backend_name)
// NOLINTEND(bugprone-macro-parentheses)
