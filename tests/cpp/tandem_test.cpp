// PReLU as a second kernel, after one of plain movement.
#include "fixture.h"
#include "random_cases.h"

namespace riffle::test {
namespace {

using namespace detail;

class Tandems : public DeviceTest {
 protected:
  void SetUp() override { open(Backend::cpu); }
};

TEST_F(Tandems, GiveTheChainsResultWithEveryMover) {
  RandomCases random(11);
  int reached = 0;
  for (uint64_t i = 0; i < 300; ++i) {
    const std::string line = random.one_in(3) ? random.prelu(false) : random.chain();
    const Case item = parse_case(line);
    const std::vector<Choice> movers = kernel_candidates(item.problem(), device);
    if (movers.empty() || movers[0].variant->number == Number::bits) continue;
    const Variant& mover = *movers[random.between(0, static_cast<int64_t>(movers.size()) - 1)].variant;
    if (mover.number != Number::bits) continue;
    const Choice choice = random.blocking(mover);
    const PlanPointer plan = value_of(make_plan(item.problem(), device, &choice));
    ASSERT_EQ(Trial(item, *hardware, {4 * i % 64, false, true, i}).check(*plan, device), "")
        << line << "\n"
        << plan->description;
    ++reached;
  }
  EXPECT_GT(reached, 40);
}

// Pieces of two sizes along one loop or several, and strides that run backwards.
TEST_F(Tandems, CoverLargeTensorsInAPlanAndInOneShotOnAnyThreads) {
  for (const char* line :
       {"pixel_shuffle dtype=f16 shape=1,131,129,27 factor=3 layout=nhwc | prelu layout=nhwc",
        "pixel_shuffle dtype=bf16 shape=3,50,53,55 factor=5 | prelu",
        "prelu dtype=f16 shape=3,67,17,120 strides=-140000,2050,-120,1 layout=nhwc | channel_shuffle "
        "groups=5 "
        "layout=nhwc out_strides=150000,-2100,121,1"}) {
    const Case item = parse_case(line);
    const PlanPointer plan = value_of(make_plan(item.problem(), device));
    ASSERT_EQ(plan->outline.kernels.size(), 2U) << plan->description;
    for (const int threads : {1, 2}) {
      Trial trial(item, *hardware, {0, false, true});
      EXPECT_EQ(trial.check(*plan, Cpu{threads}), "") << line;
      const auto once = [&](const Arguments& arguments) {
        return run_once(item.problem(), arguments, Cpu{threads});
      };
      EXPECT_EQ(trial.check(once), "") << line;
    }
  }
}

}  // namespace
}  // namespace riffle::test
