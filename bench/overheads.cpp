// The host's time for a call on a tiny tensor.
#include <algorithm>
#include <cstdio>

#include "timing.h"

namespace riffle::bench {

int overheads(const Options& options, test::TestDevice& hardware) {
  const Device device = call_device(options, hardware);
  const auto clock = test::open_device(Backend::cpu).device;
  const test::Buffer buffer = hardware.allocate(3 << 10);
  hardware.fill(buffer.at(), 1, buffer.size);
  const Tensor x(buffer.at(), f32, {1, 8, 4, 4});
  const Tensor y(buffer.at(1 << 10), f32, x.desc().shape);
  const Tensor nhwc(y.memory(), f32, {1, 4, 4, 8});
  const Tensor wide(y.memory(), f32, {1, 2, 8, 8});
  const Tensor slope(buffer.at(2 << 10), f32, {8});
  using test::require;

  std::vector<std::pair<const char*, Work>> calls = {
      {"one-shot transpose",
       [&] {
         require(transpose(x, nhwc, {0, 2, 3, 1}, device));
       }},
      {"one-shot channel_shuffle", [&] { require(channel_shuffle(x, y, {2}, device)); }},
      {"one-shot pixel_shuffle", [&] { require(pixel_shuffle(x, wide, {2}, device)); }},
      {"one-shot prelu", [&] { require(prelu(x, slope, y, {}, device)); }}};
  for (const auto& [name, call] : calls) {
    std::printf("first %-28s %10.1f us\n", name, 1e6 * clock->time([&, &first = call] {
      first();
      hardware.synchronize();
    }));
  }
  const auto add_plan = [&](const char* name, const Chain& chain) {
    calls.emplace_back(name, [&, plan = test::value_of(chain.plan(device))] {
      require(plan.run(x.memory(), y.memory(), slope.memory(), device));
    });
  };
  add_plan("planned transpose", Chain(x.desc()).transpose({0, 2, 3, 1}));
  add_plan("planned channel_shuffle", Chain(x.desc()).channel_shuffle({2}));
  add_plan("planned pixel_shuffle", Chain(x.desc()).pixel_shuffle({2}));
  add_plan("planned prelu", Chain(x.desc()).prelu(slope.desc()));
  if (const Work launch = hardware.empty_launch()) calls.emplace_back("empty kernel", launch);

  constexpr int kCalls = 200;  // too few to fill a driver's queue
  constexpr int kRepeats = 101;
  std::vector<std::vector<double>> samples(calls.size());
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    for (size_t i = 0; i < calls.size(); ++i) {
      samples[i].push_back(clock->time([&] {
        for (int call = 0; call < kCalls; ++call) calls[i].second();
      }));
      hardware.synchronize();
    }
  }
  for (size_t i = 0; i < calls.size(); ++i) {
    std::sort(samples[i].begin(), samples[i].end());
    std::printf("%-34s %10.0f ns\n", calls[i].first, 1e9 * samples[i][kRepeats / 2] / kCalls);
  }
  return 0;
}

}  // namespace riffle::bench
