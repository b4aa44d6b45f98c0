// Every compiled kernel, forced in turn.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "cpu/machine.h"
#include "fixture.h"
#include "kernels/registry.h"
#include "random_cases.h"

namespace riffle::test {
namespace {

using namespace detail;

// A tensor that is flush against an unreadable page, at its start or at its end.
class Fenced {
 public:
  Fenced(const TensorDesc* desc, bool at_start) {
    if (desc == nullptr) return;
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    const test::Span span = span_of(*desc);
    const size_t open = (span.bytes + page - 1) / page * page;
    size_ = open + 2 * page;
    start_ = static_cast<char*>(mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    EXPECT_EQ(mprotect(start_ + page, open, PROT_READ | PROT_WRITE), 0);
    first = start_ + page + (at_start ? 0 : open - span.bytes) + span.first;
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() {
    if (start_ != nullptr) munmap(start_, size_);
  }

  char* first = nullptr;

 private:
  char* start_ = nullptr;
  size_t size_ = 0;
};

Status run_fenced(const Problem& problem, const PlanImpl& plan, bool at_start) {
  const bool has_slope = problem.steps[0].op == Operator::prelu || problem.backward();
  std::deque<Fenced> arrays;
  std::vector<ConstMemory> extras;
  for (size_t i = 0; i < problem.step_count && problem.is_composite(); ++i) {
    for (const StepTensor& tensor : tensors_of(problem.steps[i]))
      extras.emplace_back(arrays.emplace_back(&tensor.desc, at_start).first);
  }
  const Fenced in(problem.input, at_start);
  const Fenced out(problem.output, at_start);
  const Fenced slope(has_slope ? &problem.steps[0].slope : nullptr, at_start);
  const Fenced dy(problem.dy, at_start);
  const Fenced dslope(problem.dslope, at_start);
  std::vector<long double> workspace(plan.outline.workspace_size);
  return plan.run({{in.first, out.first, slope.first, dy.first, dslope.first},
                   {workspace.data(), workspace.size()},
                   false,
                   0,
                   extras.data(),
                   extras.size()},
                  Cpu{});
}

class Kernel : public DeviceTest, public testing::WithParamInterface<const Variant*> {
 protected:
  void SetUp() override {
    const Target target = GetParam()->target;
    if (!is_gpu(target) && !cpu::this_machine().runs(*GetParam()))
      GTEST_SKIP() << "this processor does not run " << GetParam()->name;
    open(target == Target::cuda ? Backend::cuda : target == Target::opencl ? Backend::opencl : Backend::cpu);
  }
};

TEST_P(Kernel, MatchesTheReferenceAndStaysWithinItsTensors) {
  const Variant& variant = *GetParam();
  const bool gpu = is_gpu(variant.target);
  const int wanted = gpu && !variant.is_skewed() && !variant.moves_words ? 6
                     : variant.family == Family::block                   ? 200
                                                                         : 24;
  RandomCases random(std::hash<std::string>()(variant.name));
  int reached = 0;
  for (uint64_t attempt = 0; attempt < 2000 && reached < wanted; ++attempt) {
    const std::string line = random.for_variant(variant);
    const Case item = parse_case(line);
    const Choice choice = variant.algorithm == Algorithm::sum ? Choice{} : random.blocking(variant);
    const auto planned = make_plan(item.problem(), device, &choice);
    if (planned.status().code() == Code::unsupported) continue;
    const PlanPointer plan = value_of(planned);
    const auto& kernels = plan->outline.kernels;
    if (std::count(kernels.begin(), kernels.end(), &variant) == 0) continue;
    ++reached;
    SCOPED_TRACE(line + "\n" + plan->description);
    const bool in_place = plan->footprint.may_run_in_place && item.output && random.one_in(2);
    const size_t misalign = gpu ? 0 : random.between(0, 63);
    ASSERT_EQ(Trial(item, *hardware, {misalign, in_place, true, attempt}).check(*plan, device), "");
    for (const bool at_start : {false, true})
      ASSERT_TRUE(gpu || run_fenced(item.problem(), *plan, at_start).ok());
  }
  EXPECT_EQ(reached, wanted) << "too few cases reached the kernel";
}

class SkewedTile : public Kernel {};

// The rows start at every skew if their length is odd, and otherwise at fewer.
TEST_P(SkewedTile, StoresRowsThatEndJustBeforeOrAfterABlock) {
  const Variant& variant = *GetParam();
  const int cell = variant.cell[kX];
  const int sector = kSectorBytes / variant.width;
  const Choice choice{&variant};
  for (int row = cell * variant.block[kX] - sector; row <= cell * (variant.block[kX] + 1); ++row) {
    const std::string line =
        "transpose dtype=u" + std::to_string(8 * variant.width) + " shape=" + std::to_string(row) + ",32";
    const Case item = parse_case(line);
    const PlanPointer plan = value_of(make_plan(item.problem(), device, &choice));
    ASSERT_EQ(Trial(item, *hardware).check(*plan, device), "") << line;
  }
}

std::vector<const Variant*> variants_where(bool (*is_wanted)(const Variant&)) {
  std::vector<const Variant*> variants;
  for (const Variant& variant : all_variants()) {
    if (is_wanted(variant)) variants.push_back(&variant);
  }
  return variants;
}

std::string name_of_test(const testing::TestParamInfo<const Variant*>& info) {
  std::string name = info.param->name;
  std::replace_if(
      name.begin(), name.end(), [](char c) { return c == '/' || c == '-'; }, '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(, Kernel, testing::ValuesIn(variants_where([](const Variant&) { return true; })),
                         name_of_test);
INSTANTIATE_TEST_SUITE_P(, SkewedTile,
                         testing::ValuesIn(variants_where([](const Variant& v) { return v.is_skewed(); })),
                         name_of_test);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(SkewedTile);  // a build with no GPU back end has none

}  // namespace
}  // namespace riffle::test
