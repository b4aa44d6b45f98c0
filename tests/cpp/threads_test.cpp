#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "cpu/cores.h"
#include "cpu/heuristics.h"
#include "cpu/loan.h"
#include "cpu/pool.h"
#include "fixture.h"
#include "machines.h"

namespace riffle::test {
namespace {

using namespace detail;

constexpr const char* kLarge = "transpose dtype=f32 shape=1031,1033";

std::string check_large(const Cpu& cpu) {
  const Case item = parse_case(kLarge);
  return Trial(item, *open_device(Backend::cpu).device).check(*value_of(make_plan(item.problem(), cpu)), cpu);
}

// The exit status of a forked child, which leaves through exit().
int in_child(bool (*body)()) {
  (void)std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    std::exit(body() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

ptrdiff_t thread_count() { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); }

void on_new_threads(void* calls, int count, void (*task)(void*, int), void* data) {
  *static_cast<int*>(calls) += count;
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(task, data, i);
  for (std::thread& thread : threads) thread.join();
}

TEST(Threads, GiveTheSameAnswerOnBothSidesOfTheThreshold) {
  std::set<int> task_counts;
  for (int64_t bytes = 1 << 17; bytes <= 1 << 22; bytes += bytes % 3 == 0 ? bytes / 3 : bytes / 2) {
    for (const int64_t size : {bytes - 1, bytes, bytes + 1}) {
      const Case item = parse_case("transpose dtype=u8 shape=" + std::to_string(size));
      const Opened cpu = open_device(Backend::cpu);
      Trial trial(item, *cpu.device);
      const PlanPointer plan = value_of(make_plan(item.problem(), {}));
      int tasks = 0;
      EXPECT_EQ(trial.check(*plan, {}), "") << size;
      EXPECT_EQ(trial.check(*plan, Cpu{2, on_new_threads, &tasks}), "") << size;
      task_counts.insert(tasks);
    }
  }
  EXPECT_EQ(task_counts, (std::set<int>{0, 2}));
}

// Each page of a new mapping faults on the thread that first writes it.
TEST(Threads, OfThePoolWriteAPartOfALargeOutput) {
  if (cpu::usable_cores() < 2) GTEST_SKIP() << "there is one core";
  constexpr int64_t kSide = 4096, kBytes = kSide * kSide, kManyPages = 64;
  const auto faults_of_others = [] {
    rusage all{}, own{};
    getrusage(RUSAGE_SELF, &all);
    getrusage(RUSAGE_THREAD, &own);
    return all.ru_minflt - own.ru_minflt;
  };
  const std::vector<uint8_t> x(kBytes, 1);
  int64_t most = 0;
  for (int attempt = 0; attempt < 100 && most < kManyPages; ++attempt) {  // the caller may get there first
    void* y = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(y, kBytes, MADV_NOHUGEPAGE);
    const int64_t before = faults_of_others();
    EXPECT_TRUE(succeeds(transpose({x.data(), u8, {kSide, kSide}}, {y, u8, {kSide, kSide}}, {}, Cpu{2})));
    most = std::max(most, faults_of_others() - before);
    EXPECT_EQ(std::memcmp(x.data(), y, kBytes), 0);
    munmap(y, kBytes);
  }
  EXPECT_GE(most, kManyPages);
}

TEST(Threads, OfTheCallerGetAsManyTasksAsAskedForAndNoneForASmallTensor) {
  int tasks = 0;
  EXPECT_EQ(check_large({3, on_new_threads, &tasks}), "");
  EXPECT_EQ(tasks, 3);
  float values[8] = {};
  EXPECT_TRUE(succeeds(
      transpose({values, f32, {2, 2}}, {values + 4, f32, {2, 2}}, {}, Cpu{3, on_new_threads, &tasks})));
  EXPECT_EQ(tasks, 3);
  EXPECT_TRUE(
      fails_with(transpose({values, f32, {2, 2}}, {values + 4, f32, {2, 2}}, {}, Cpu{-1}), "threads is -1"));
}

TEST(Threads, SixteenShareOnePlanFromInsideTheCallersOwnParallelFor) {
  struct Shared {
    Case item = parse_case(kLarge);
    PlanPointer plan = value_of(make_plan(item.problem(), {}));
    std::atomic<int> right{0};
  } shared;
  int tasks = 0;
  on_new_threads(
      &tasks, 16,
      [](void* data, int /*i*/) {
        Shared& s = *static_cast<Shared*>(data);
        const Opened cpu = open_device(Backend::cpu);
        Trial trial(s.item, *cpu.device);
        for (int round = 0; round < 4; ++round) s.right += trial.check(*s.plan, {}).empty() ? 1 : 0;
      },
      &shared);
  EXPECT_EQ(shared.right, 64);
}

TEST(Threads, AreLentABufferEachOrNone) {
  const cpu::Loan most(cpu::kLentBuffers - 2);
  EXPECT_TRUE(most.is_granted());
  EXPECT_FALSE(cpu::Loan(3).is_granted());
  for (int round = 0; round < 2; ++round) {
    cpu::Loan rest(2);
    ASSERT_TRUE(rest.is_granted());
    EXPECT_FALSE(cpu::Loan(1).is_granted());
    const cpu::Loan::Buffer first(rest);
    const cpu::Loan::Buffer second(rest);
    EXPECT_GE(std::abs(second.bytes() - first.bytes()), cpu::kLentBytes);
  }
}

// Counts each task's stores to an output of floats.
struct StoreCounter {
  static constexpr float kUntouched = -1;

  static void run_tasks(void* context, int tasks, void (*task)(void*, int), void* data) {
    auto& own = *static_cast<StoreCounter*>(context);
    for (int i = 0; i < tasks; ++i, ++own.tasks) {
      std::fill(own.output.begin(), own.output.end(), kUntouched);
      task(data, i);
      for (size_t k = 0; k < own.output.size(); ++k) own.writers[k] += own.output[k] != kUntouched ? 1 : 0;
    }
  }

  std::vector<float> output;
  std::vector<int> writers;
  int tasks = 0;
};

TEST(Threads, NeverStoreToTheSameElementOfAConversion) {
  for (const std::string movement :
       {"shape=701,803 | transpose", "shape=3,311,907 | transpose perm=0,2,1", "shape=1000003",
        "shape=37,41,19,29 | transpose perm=3,1,0,2", "shape=331,1009,3 | transpose perm=2,0,1"}) {
    const Case item = parse_case("cast dtype=u8 type=f32 " + movement);
    const MachinePlan plan = plan_on(cpu::this_machine(), item);
    const size_t count = element_count(item.input.shape);
    const std::vector<uint8_t> input(count, 7);
    for (const int threads : {2, 3, 5}) {
      StoreCounter counter{std::vector<float>(count), std::vector<int>(count)};
      require(plan.executable->run({{input.data(), counter.output.data()}},
                                   Cpu{threads, StoreCounter::run_tasks, &counter}));
      EXPECT_EQ(counter.tasks, threads) << movement;
      EXPECT_EQ(std::count(counter.writers.begin(), counter.writers.end(), 1), count) << movement;
    }
  }
}

TEST(Threads, ConvertAlikeHoweverManyBuffersAreLeftToLend) {
  Machine small = at_this_level(kZen5);
  small.last_level_bytes = 4 << 10;
  struct Shared {
    Case item = parse_case("dequantize dtype=u8 shape=1101,903 type=f32 | transpose");
    MachinePlan plan;
    std::atomic<int> right{0};
  } shared;
  shared.plan = plan_on(small, shared.item);
  const std::string& blocking = shared.plan.outline.blocking;
  ASSERT_GT(std::stoi(blocking.substr(blocking.find(" of ") + 4)), 32 << 10) << blocking;
  ASSERT_TRUE(cpu::shares_evenly(std::stoi(blocking), 2)) << blocking;
  const auto convert = [](void* data, int /*i*/) {
    Shared& s = *static_cast<Shared*>(data);
    const auto run = [&](const Arguments& arguments) { return s.plan.executable->run(arguments, Cpu{2}); };
    s.right += Trial(s.item, *open_device(Backend::cpu).device).check(run).empty() ? 1 : 0;
  };
  int calls = 0;
  for (const int left : {0, 3, cpu::kLentBuffers}) {
    const cpu::Loan others(cpu::kLentBuffers - left);
    on_new_threads(&calls, 4, convert, &shared);
  }
  EXPECT_EQ(shared.right, 12);
}

TEST(Threads, OfThePoolKeepTheirSharesFromCallToCall) {
  struct Call {
    std::atomic<int> arrived{0};
    std::thread::id threads[3];
  } calls[2];
  for (Call& call : calls) {
    // Each task waits for the others, so that no thread can take a second.
    const auto task = [](void* data, int i) {
      Call& c = *static_cast<Call*>(data);
      c.threads[i] = std::this_thread::get_id();
      for (++c.arrived; c.arrived < 3;) std::this_thread::yield();
    };
    cpu::run_in_pool(3, 3, task, &call);
  }
  EXPECT_EQ(calls[0].threads[0], std::this_thread::get_id());
  EXPECT_NE(calls[0].threads[1], calls[0].threads[2]);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(calls[0].threads[i], calls[1].threads[i]) << i;
}

TEST(Process, KeepsToTheQuotaOfItsOwnControlGroupAndOfItsParents) {
  const std::filesystem::path root = testing::TempDir() + "riffle-groups-" + std::to_string(getpid());
  const auto write = [&](const std::string& path, const std::string& text) {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text << "\n";
  };
  const auto quota = [&](const std::string& membership) {
    write("self", membership);
    return cpu::quota_cores((root / "self").c_str(), root.c_str());
  };
  write("a/cpu.max", "250000 100000");
  write("a/b/cpu.max", "max 100000");
  write("a/c/cpu.max", "50000 100000");
  write("cpu/old/cpu.cfs_quota_us", "200000");
  write("cpu/old/cpu.cfs_period_us", "100000");
  EXPECT_EQ(quota("0::/"), INT_MAX);
  EXPECT_EQ(quota("0::/a/b"), 3);
  EXPECT_EQ(quota("0::/a/c"), 1);
  EXPECT_EQ(quota("5:cpuset:/old\n4:cpu,cpuacct:/other"), INT_MAX);
  EXPECT_EQ(quota("5:memory:/a\n4:cpu,cpuacct:/old/child"), 2);
  write("cpu.max", "400000 100000");
  EXPECT_EQ(quota("0::/not/mounted"), 4);
  std::filesystem::remove_all(root);
}

TEST(Process, GivesItsThreadsStackEnoughWhateverTheDefault) {
  if (cpu::usable_cores() == 1) GTEST_SKIP() << "one core";
  EXPECT_EQ(in_child([] {
              pthread_attr_t small;
              pthread_attr_init(&small);
              pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN);
              return pthread_setattr_default_np(&small) == 0 && check_large({}).empty() && thread_count() > 1;
            }),
            0);
}

TEST(Process, AForkedChildFinishesItsCallAndExitsWithThePoolIdle) {
  ASSERT_EQ(check_large({}), "");
  EXPECT_EQ(
      in_child([] { return check_large({}).empty() && (thread_count() > 1) == (cpu::usable_cores() > 1); }),
      0);
}

TEST(Process, OnOneCoreStartsNoThread) {
  EXPECT_EQ(in_child([] {
              cpu_set_t one;
              CPU_ZERO(&one);
              CPU_SET(sched_getcpu(), &one);
              return sched_setaffinity(0, sizeof one, &one) == 0 && check_large({8}).empty() &&
                     thread_count() == 1;
            }),
            0);
}

TEST(Process, ThatCannotStartAThreadRunsOnTheCaller) {
  EXPECT_EQ(in_child([] {
              pthread_attr_t huge;
              pthread_attr_init(&huge);
              pthread_attr_setstacksize(&huge, size_t{1} << 56);
              return pthread_setattr_default_np(&huge) == 0 && check_large({}).empty() && thread_count() == 1;
            }),
            0);
}

TEST(Process, HasIdleThreadsThatSleep) {
  if (cpu::usable_cores() == 1) GTEST_SKIP() << "one core";
  EXPECT_EQ(in_child([] {
              if (!check_large({}).empty()) return false;
              for (int wait = 0; wait < 1000; ++wait, usleep(10000)) {
                int sleeping = 0;
                for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
                  std::string id;
                  std::string name;
                  std::string state;
                  std::ifstream(task.path() / "stat") >> id >> name >> state;
                  sleeping += state == "S" ? 1 : 0;
                }
                if (sleeping > 0 && sleeping == thread_count() - 1) return true;
              }
              return false;
            }),
            0);
}

}  // namespace
}  // namespace riffle::test
