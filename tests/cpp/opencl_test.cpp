// Queues, events, contexts and buffers.
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <numeric>
#include <thread>

#include "fixture.h"
#include "harness/opencl_device.h"
#include "kernels/registry.h"

namespace riffle::test {
namespace {

using namespace detail;
using Values = std::vector<int32_t>;

class OpenClCalls : public DeviceTest {
 protected:
  void SetUp() override { open(Backend::opencl); }
};

cl_mem object_of(const Buffer& buffer) { return static_cast<cl_mem>(buffer.handle.get()); }

cl_uint holders(const TestDevice& device) {
  cl_uint count = 0;
  RIFFLE_CL(clGetContextInfo, context_of(device), CL_CONTEXT_REFERENCE_COUNT, sizeof count, &count, nullptr);
  return count;
}

// A driver lets go of a finished command in its own time.
cl_uint holders_once_down_to(const TestDevice& device, cl_uint expected) {
  for (int wait = 0; wait < 500 && holders(device) > expected; ++wait)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return holders(device);
}

TEST_F(OpenClCalls, KeepTheirProgramsInTheFolderThatIsNamed) {
  namespace fs = std::filesystem;
  const fs::path folder = fs::path(testing::TempDir()) / ("riffle-programs-" + std::to_string(getpid()));
  EXPECT_TRUE(fails_with(set_opencl_cache(folder.c_str()), "cannot be used: No such file"));
  EXPECT_TRUE(fails_with(set_opencl_cache(RIFFLE_TESTS_FOLDER "/CMakeLists.txt"), "is no folder"));
  fs::create_directory(folder);
  for (const char* named : {static_cast<const char*>(nullptr), folder.c_str(), folder.c_str()}) {
    ASSERT_TRUE(succeeds(set_opencl_cache(named)));
    release_opencl_context(context_of(*hardware));
    expect_right("transpose dtype=f32 shape=30,20");
    EXPECT_EQ(fs::is_empty(folder), named == nullptr);
  }
  ASSERT_TRUE(succeeds(set_opencl_cache(nullptr)));
  fs::remove_all(folder);
}

TEST_F(OpenClCalls, WaitForTheirListAndGiveOneEventForAllTheirLaunches) {
  cl_command_queue_properties offered = 0;
  RIFFLE_CL(clGetDeviceInfo, id_of(*hardware), CL_DEVICE_QUEUE_PROPERTIES, sizeof offered, &offered, nullptr);
  const auto queue = RIFFLE_CL_CREATE(clCreateCommandQueue, clReleaseCommandQueue, context_of(*hardware),
                                      id_of(*hardware), offered & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  for (const int64_t size : {int64_t{1} << 16, int64_t{0}}) {
    const Buffer x = upload(std::vector<float>(1 << 16, -1));
    const Buffer sum = upload(std::vector<float>{7});
    const Buffer workspace = hardware->allocate(1 << 20);
    const auto gate = RIFFLE_CL_CREATE(clCreateUserEvent, clReleaseEvent, context_of(*hardware));
    cl_event waits[] = {gate.get()};
    cl_event done = nullptr;
    const Tensor all(x.at(), f32, {size});
    const Tensor dslope(sum.at(), f32, {1});
    ASSERT_TRUE(
        succeeds(prelu_backward(all, {x.at(), f32, {1}}, all, nullptr, size == 0 ? nullptr : &dslope, {},
                                {workspace.at(), workspace.size}, OpenCl{queue.get(), 1, waits, &done})));
    cl_int state = CL_COMPLETE;
    RIFFLE_CL(clGetEventInfo, done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr);
    EXPECT_GT(state, CL_RUNNING);
    RIFFLE_CL(clSetUserEventStatus, gate.get(), CL_COMPLETE);
    RIFFLE_CL(clWaitForEvents, 1, &done);
    RIFFLE_CL(clReleaseEvent, done);
    EXPECT_EQ(download<float>(sum)[0], size == 0 ? 7 : 1 << 16);
  }
}

// Oclgrind reports a read past a buffer's end, where other drivers have spare bytes.
TEST_F(OpenClCalls, TakeTheLastElementsOfAnInputThatEndsWithinAWord) {
  constexpr size_t kRows = 111;
  for (const size_t columns : {117, 118, 119}) {
    std::vector<uint8_t> values(kRows * columns);
    std::iota(values.begin(), values.end(), 0);
    std::vector<uint8_t> expected(values.size());
    for (size_t i = 0; i < values.size(); ++i) expected[i % columns * kRows + i / columns] = values[i];
    const Case item = parse_case("transpose dtype=u8 shape=111," + std::to_string(columns));
    const Choice skewed{find_variant("opencl/tile/8/16x8-block8x16-shared128-skewed-any")};
    ASSERT_NE(skewed.variant, nullptr);
    const PlanPointer plan = value_of(make_plan(item.problem(), device, &skewed));
    const Buffer in = upload(values);
    const Buffer out = hardware->allocate(values.size());
    ASSERT_TRUE(succeeds(plan->run({{in.at(), out.at()}}, device)));
    EXPECT_EQ(download<uint8_t>(out), expected);
  }
}

TEST_F(OpenClCalls, WorkInContextsThatComeAndGoAndLetGoOfThem) {
  const Case item = parse_case("transpose dtype=f32 shape=8,8");
  const PlanPointer plan = value_of(make_plan(item.problem(), device));
  for (int round = 0; round < 3; ++round) {
    const auto own = open_opencl();
    const cl_uint before = holders(*own);
    EXPECT_EQ(Trial(item, *own).check(*plan, own->device()), "");
    if (round == 0) continue;  // a caller need not release
    release_opencl_context(context_of(*own));
    EXPECT_EQ(holders_once_down_to(*own, before), before);
  }
  release_opencl_context(context_of(*hardware));
  EXPECT_EQ(Trial(item, *hardware).check(*plan, device), "");
}

// Each program that is built holds its context.
TEST_F(OpenClCalls, BuildOnlyTheKernelsThatTheyUseAndEachOnce) {
  const auto own = open_opencl();
  const Buffer x = own->allocate(1 << 16);
  const Buffer y = own->allocate(1 << 16);
  const cl_uint before = holders(*own);
  const auto swap_rows = [&](size_t offset, int64_t rows) {
    EXPECT_TRUE(succeeds(transpose({x.at(offset), i32, {rows, 4, 64}}, {y.at(), i32, {4, rows, 64}},
                                   {1, 0, 2}, own->device())));
    own->synchronize();
  };
  for (const int64_t rows : {8, 8, 12}) swap_rows(4, rows);
  if (holders(*own) == before) GTEST_SKIP() << "this driver does not count a context's programs";
  EXPECT_EQ(holders_once_down_to(*own, before + 1), before + 1);
  for (const int64_t rows : {8, 12}) swap_rows(0, rows);
  EXPECT_EQ(holders_once_down_to(*own, before + 2), before + 2);
}

TEST_F(OpenClCalls, RunOnePlanOnEachDeviceOfAContext) {
  cl_platform_id platform = nullptr;
  cl_device_id ids[2] = {};
  cl_uint count = 0;
  RIFFLE_CL(clGetDeviceInfo, id_of(*hardware), CL_DEVICE_PLATFORM, sizeof(void*), &platform, nullptr);
  RIFFLE_CL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, 2, ids, &count);
  if (count < 2) GTEST_SKIP() << "the platform has one device";
  const auto context = RIFFLE_CL_CREATE(clCreateContext, clReleaseContext, nullptr, 2, ids, nullptr, nullptr);
  const Plan plan = value_of(Chain({i32, {2, 3}}).transpose().plan(device));
  for (cl_device_id id : ids) {
    const auto queue = RIFFLE_CL_CREATE(clCreateCommandQueue, clReleaseCommandQueue, context.get(), id, 0);
    Values values = {0, 1, 2, 3, 4, 5, 0, 0, 0, 0, 0, 0};
    const auto both = RIFFLE_CL_CREATE(clCreateBuffer, clReleaseMemObject, context.get(),
                                       CL_MEM_COPY_HOST_PTR, 48, values.data());
    ASSERT_TRUE(succeeds(plan.run(both.get(), ClBuffer{both.get(), 24}, OpenCl{queue.get()})));
    RIFFLE_CL(clEnqueueReadBuffer, queue.get(), both.get(), CL_TRUE, 0, 48, values.data(), 0, nullptr,
              nullptr);
    EXPECT_EQ(values, (Values{0, 1, 2, 3, 4, 5, 0, 3, 1, 4, 2, 5}));
  }
  release_opencl_context(context.get());
}

TEST_F(OpenClCalls, ShareAPlanAmongThreads) {
  const Case item = parse_case("transpose dtype=f32 shape=64,64");
  const PlanPointer plan = value_of(make_plan(item.problem(), device));
  std::atomic<int> right{0};
  std::vector<std::thread> threads(8);
  for (size_t i = 0; i < threads.size(); ++i) {
    threads[i] = std::thread([&, i] {
      right += Trial(item, *hardware, {0, false, true, i}).check(*plan, device).empty() ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(right, 8);
}

TEST_F(OpenClCalls, TakeHostMemoryThatIsAlignedOnlyToItsElements) {
  constexpr int64_t kRow = 256;
  for (const int shift : {0, 1}) {
    Values from(4 * kRow + 1);
    Values to(from.size());
    std::iota(from.begin(), from.end(), -shift);
    const auto wrap = [&](int32_t* host) {
      return RIFFLE_CL_CREATE(clCreateBuffer, clReleaseMemObject, context_of(*hardware), CL_MEM_USE_HOST_PTR,
                              4 * kRow * sizeof *host, host);
    };
    const Buffer x{wrap(from.data() + shift), 4 * kRow * sizeof from[0], Backend::opencl};
    const Buffer y{wrap(to.data() + 1 - shift), x.size, Backend::opencl};
    ASSERT_TRUE(
        succeeds(transpose({x.at(), i32, {2, 2, kRow}}, {y.at(), i32, {2, 2, kRow}}, {1, 0, 2}, device)));
    const Values found = download<int32_t>(y);
    for (int i = 0; i < 4 * kRow; ++i)
      ASSERT_EQ(found[i], (i / kRow % 2 * 2 + i / kRow / 2) * kRow + i % kRow) << i;
  }
}

TEST_F(OpenClCalls, RefuseMemoryThatDoesNotFit) {
  const Buffer x = upload(Values(2048, 1));
  const Buffer y = upload(Values(4, 2));
  const auto copy = [&](ConstMemory from, Memory to) {
    return transpose({from, i32, {4}}, {to, i32, {4}}, {}, device);
  };
  const Values host(4);
  EXPECT_TRUE(fails_with(copy(host.data(), y.at()), "the input is a pointer; expected an OpenCL buffer"));
  EXPECT_TRUE(fails_with(copy(x.at(), y.at(4)), "the output ends at byte 20 of its buffer, which has 16"));
  EXPECT_TRUE(
      fails_with(transpose({x.at(), i32, {4}, {-1}}, {y.at(), i32, {4}}, {}, device), "lead outside"));
  EXPECT_TRUE(fails_with(copy(open_opencl()->allocate(16).at(), y.at()), "another context"));
  const auto fixed = RIFFLE_CL_CREATE(clCreateBuffer, clReleaseMemObject, context_of(*hardware),
                                      CL_MEM_READ_ONLY, 16, nullptr);
  EXPECT_TRUE(fails_with(copy(x.at(), fixed.get()), "CL_MEM_READ_ONLY"));
  const cl_buffer_region region{4096, 16};
  const auto part = RIFFLE_CL_CREATE(clCreateSubBuffer, clReleaseMemObject, object_of(x), 0,
                                     CL_BUFFER_CREATE_TYPE_REGION, &region);
  EXPECT_TRUE(fails_with(copy(part.get(), x.at(4100)), "the output overlaps the input"));
  alignas(4) static char bytes[20];
  const auto odd = RIFFLE_CL_CREATE(clCreateBuffer, clReleaseMemObject, context_of(*hardware),
                                    CL_MEM_USE_HOST_PTR, 16, bytes + 2);
  EXPECT_TRUE(fails_with(copy(odd.get(), y.at()), "the input is misaligned: its buffer's host pointer"));
  EXPECT_TRUE(fails_with(transpose({x.at(), i32, {4}}, {y.at(), i32, {4}}, {}, OpenCl{}), "queue is null"));
  EXPECT_EQ(download<int32_t>(y), Values(4, 2));
}

}  // namespace
}  // namespace riffle::test
