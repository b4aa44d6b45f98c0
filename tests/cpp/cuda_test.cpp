// Streams, contexts and graphs.
#include <atomic>
#include <thread>

#include "fixture.h"
#include "harness/cuda_device.h"

namespace riffle::test {
namespace {

using namespace detail;
using Values = std::vector<int32_t>;

class CudaCalls : public DeviceTest {
 protected:
  void SetUp() override { open(Backend::cuda); }
  static Status swap(const Buffer& x, const Buffer& y, const Device& where) {
    return transpose({x.at(), i32, {2, 2}}, {y.at(), i32, {2, 2}}, {}, where);
  }
};

TEST_F(CudaCalls, AreCapturedInAGraphEvenOnTheirFirstUse) {
  const Buffer x = upload(std::vector<double>(1 << 16, -1));
  const Buffer y = upload(std::vector<double>(1 << 16, 0));
  const Buffer sum = upload(std::vector<double>{0});
  const Buffer workspace = hardware->allocate(1 << 20);
  const Tensor all(x.at(), f64, {1 << 16});
  const Tensor dx(y.at(), f64, {1 << 16});
  const Tensor dslope(sum.at(), f64, {1});
  CUstream stream = device.cuda().stream;
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  RIFFLE_CU(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  const Status status = prelu_backward(all, {x.at(), f64, {1}}, all, &dx, &dslope, {},
                                       {workspace.at(), workspace.size}, device);
  RIFFLE_CU(cuStreamEndCapture, stream, &graph);
  ASSERT_TRUE(succeeds(status));
  EXPECT_EQ(download<double>(sum)[0], 0);
  RIFFLE_CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
  RIFFLE_CU(cuGraphLaunch, executable, stream);
  EXPECT_EQ(download<double>(sum)[0], 1 << 16);
  EXPECT_EQ(download<double>(y), std::vector<double>(1 << 16, 1));
  RIFFLE_CU(cuGraphExecDestroy, executable);
  RIFFLE_CU(cuGraphDestroy, graph);
}

TEST_F(CudaCalls, WorkFromAThreadWithNoContextAndLeaveItSo) {
  const Buffer x = upload(Values{1, 2, 3, 4});
  for (const Device& where : {device, Device(Cuda{})}) {
    const Buffer y = upload(Values(4));
    std::thread([&] {
      EXPECT_TRUE(succeeds(swap(x, y, where)));
      CUcontext current = nullptr;
      RIFFLE_CU(cuCtxGetCurrent, &current);
      EXPECT_EQ(current, nullptr);
    }).join();
    RIFFLE_CU(cuStreamSynchronize, where.cuda().stream);
    EXPECT_EQ(download<int32_t>(y), (Values{1, 3, 2, 4}));
  }
}

TEST_F(CudaCalls, ComeFromManyThreadsOnManyStreamsOfEveryDevice) {
  int devices = 0;
  RIFFLE_CU(cuDeviceGetCount, &devices);
  const Case item = parse_case("pixel_shuffle dtype=f16 shape=2,16,40,40 factor=2 | prelu");
  const PlanPointer plan = value_of(make_plan(item.problem(), device));
  std::atomic<int> right{0};
  std::vector<std::thread> threads(16);
  for (int i = 0; i < 16; ++i) {
    threads[i] = std::thread([&, i] {
      const auto own = open_cuda(i % devices);
      Trial trial(item, *own);
      for (int round = 0; round < 4; ++round) right += trial.check(*plan, own->device()).empty() ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(right, 64);
}

TEST_F(CudaCalls, RunInTheStreamsContextAndNotTheThreads) {
  CUcontext other = nullptr;
#if CUDA_VERSION >= 13000
  RIFFLE_CU(cuCtxCreate, &other, nullptr, 0, 0);
#else
  RIFFLE_CU(cuCtxCreate, &other, 0, 0);
#endif
  {
    const auto own = open_current_cuda_context();
    const Buffer x = own->allocate(16);
    const Buffer y = own->allocate(16);
    Values values{1, 2, 3, 4};
    own->upload(x.at(), values.data(), 16);
    RIFFLE_CU(cuCtxPopCurrent, nullptr);
    EXPECT_TRUE(succeeds(swap(x, y, own->device())));
    RIFFLE_CU(cuCtxPushCurrent, other);
    own->download(values.data(), y.at(), 16);
    EXPECT_EQ(values, (Values{1, 3, 2, 4}));
  }
  RIFFLE_CU(cuCtxDestroy, other);
  expect_right("transpose dtype=i32 shape=2,2");
}

// Holds a stream up until it is opened, or for ten seconds.
struct Gate {
  static void hold(void* data) {
    Gate& gate = *static_cast<Gate*>(data);
    for (int wait = 0; wait < 1000 && !gate.is_open; ++wait)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    gate.is_passed = true;
  }

  std::atomic<bool> is_open{false}, is_passed{false};
};

// In a process of its own, which has loaded no kernel yet.
[[noreturn]] void run_plan_beside_a_busy_stream() {
  const auto own = open_cuda();
  const auto busy = open_cuda();
  const Buffer x = own->allocate(1 << 16);
  const Buffer y = own->allocate(1 << 16);
  const Plan plan = value_of(Chain({u8, {4, 1024}}).transpose({1, 0}).plan(own->device()));
  Gate gate;
  RIFFLE_CU(cuLaunchHostFunc, busy->device().cuda().stream, Gate::hold, &gate);
  for (const size_t offset : {0, 1}) require(plan.run(x.at(offset), y.at(offset), own->device()));
  const bool has_waited = gate.is_passed;
  gate.is_open = true;
  RIFFLE_CU(cuStreamSynchronize, busy->device().cuda().stream);
  std::exit(has_waited ? 1 : 0);
}

TEST_F(CudaCalls, OfAPlanNeverWaitForTheDeviceWhateverTheAlignment) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run_plan_beside_a_busy_stream(), testing::ExitedWithCode(0), "");
}

TEST_F(CudaCalls, RefuseAHostPointerWhenAskedToCheck) {
  const Values host{1, 2, 3, 4};
  const Buffer y = upload(Values(4));
  const Cuda checking{device.cuda().stream, true};
  EXPECT_TRUE(
      fails_with(transpose({host.data(), i32, {4}}, {y.at(), i32, {4}}, {}, checking), "the input, at"));
  EXPECT_TRUE(succeeds(transpose({y.at(), i32, {2}}, {y.at(8), i32, {2}}, {}, checking)));
  EXPECT_EQ(download<int32_t>(y), Values(4));
}

// In a process of its own, as a reset takes every other test's stream with it.
[[noreturn]] void reset_and_run_again() {
  const Case item = parse_case("transpose dtype=f32 shape=100,100");
  PlanPointer plan;
  std::string wrong;
  for (int round = 0; round < 3; ++round) {
    {
      const auto own = open_cuda();
      if (!plan) plan = value_of(make_plan(item.problem(), own->device()));
      wrong += Trial(item, *own).check(*plan, own->device());
    }
    if (round < 2) RIFFLE_CU(cuDevicePrimaryCtxReset, 0);
  }
  std::exit(wrong.empty() ? 0 : 1);
}

TEST_F(CudaCalls, WorkAgainAfterADeviceResetAndExitCleanly) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(reset_and_run_again(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace riffle::test
