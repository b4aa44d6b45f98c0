// The files of tests/released were written or read by the first release. They never change.
#include <fstream>

#include "machines.h"
#include "tuning/tuning_file.h"

namespace riffle::test {
namespace {

using namespace detail;

TEST(Released, KernelNamesStillResolve) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  std::ifstream names(RIFFLE_TESTS_FOLDER "/released/kernels-x86-64.txt");
  int count = 0;
  for (std::string name; names >> name; ++count) {
    const bool is_left_out = (name.rfind("cuda/", 0) == 0 && !has_kernels(Target::cuda)) ||
                             (name.rfind("opencl/", 0) == 0 && !has_kernels(Target::opencl));
    EXPECT_TRUE(is_left_out || find_variant(name) != nullptr) << name;
  }
  EXPECT_EQ(count, 506);
}

TEST(Released, SchedulesStillSeeWhichKernelsNeedRegisters) {
  if (!has_kernels(Target::cuda)) GTEST_SKIP() << "this build lacks the kernels";
  int sums = 0;
  for (const Variant& v : all_variants()) {
    if (!is_gpu(v.target)) {
      EXPECT_FALSE(v.needs_registers()) << v.name;
    } else if (v.algorithm == Algorithm::sum) {
      EXPECT_TRUE(v.needs_registers()) << v.name;
      EXPECT_EQ(v.registers, kAllowedRegisters) << v.name;
      ++sums;
    }
  }
  EXPECT_GT(sums, 0);
}

TEST(Released, TuningEntriesStillServeTheTracedCalls) {
  if (!has_kernels(Target::avx2)) GTEST_SKIP() << "this build lacks the kernels";
  const auto cases = value_of(read_cases(RIFFLE_TESTS_FOLDER "/released/trace.txt"));
  const auto entries = value_of(read_tuning(RIFFLE_TESTS_FOLDER "/released/tuning-1.txt"));
  ASSERT_EQ(cases.size(), 10U);
  ASSERT_EQ(entries.size(), 5U);
  for (const TuningEntry& entry : entries) {
    const auto item = std::find_if(cases.begin(), cases.end(),
                                   [&](const Case& c) { return tuning_key(c.problem()) == entry.key; });
    ASSERT_NE(item, cases.end()) << entry.key;
    const Choice choice = resolved(entry.choice);
    const Outline outline = outline_on(kZen3, *item, choice);
    EXPECT_EQ(outline.kernel_name, entry.choice.kernel);
    for (const Parameter& parameter : kParameters) {
      if (choice.*parameter.member == 0) continue;
      EXPECT_EQ(outline.choice.*parameter.member, choice.*parameter.member)
          << entry.key << " " << parameter.name;
    }
  }
}

}  // namespace
}  // namespace riffle::test
