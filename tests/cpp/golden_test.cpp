// The plans of a few fixed machines, so that a change of the rules shows in review. With RIFFLE_UPDATE_GOLDEN
// set, the test writes its file anew.
#include <fstream>
#include <sstream>

#include "machines.h"

namespace riffle::test {
namespace {

void expect_golden(const std::string& name, std::initializer_list<std::pair<const char*, Machine>> machines) {
  const std::string folder = RIFFLE_TESTS_FOLDER "/golden/";
  std::string plans;
  for (const detail::Case& item : value_of(detail::read_cases((folder + "cases.txt").c_str()))) {
    plans += item.name + "\n";
    for (const auto& [machine_name, machine] : machines) {
      const detail::Outline outline = outline_on(machine, item);
      plans += std::string("  ") + machine_name + ": " + outline.kernel_name + ", " + outline.blocking + "\n";
    }
  }
  if (std::getenv("RIFFLE_UPDATE_GOLDEN") != nullptr) {
    std::ofstream(folder + name) << plans;
    GTEST_SKIP() << name << " was written";
  }
  std::ostringstream golden;
  golden << std::ifstream(folder + name).rdbuf();
  EXPECT_EQ(golden.str(), plans);
}

TEST(GoldenPlans, HoldOnX86) {
  if (!has_kernels(Target::avx512)) GTEST_SKIP() << "this build lacks the kernels";
  expect_golden("x86.txt", {{"zen5", kZen5},
                            {"zen4", kZen4},
                            {"zen3", kZen3},
                            {"ice lake", kIceLake},
                            {"sapphire", kSapphire},
                            {"emerald", kEmerald}});
}

TEST(GoldenPlans, HoldOnArm) {
  if (!has_kernels(Target::neon_f16)) GTEST_SKIP() << "this build lacks the kernels";
  expect_golden("arm.txt", {{"neoverse", kNeoverse}});
}

}  // namespace
}  // namespace riffle::test
