// Runs the four operators on layers of real networks, checks each against its definition, and prints the
// chosen kernel and its speed beside memcpy, on one thread.
#include <riffle/riffle.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <functional>
#include <random>
#include <vector>

namespace {

using Floats = std::vector<float>;

struct Layer {
  const char* name;
  riffle::Chain chain;
  // The output's element at (n, c, h, w), from the input and the slopes.
  std::function<float(const float* x, const float* slope, int n, int c, int h, int w)> definition;
};

riffle::Chain from(const riffle::Dims& shape) { return riffle::Chain({riffle::f32, shape}); }
float rectified(float x, float slope) { return x > 0 ? x : slope * x; }

std::vector<Layer> layers() {
  const auto upsampled = [](const float* x, int c, int h, int w) {
    return x[((c * 4 + h % 2 * 2 + w % 2) * 96 + h / 2) * 96 + w / 2];
  };
  return {
      {"BERT, split heads", from({8, 128, 12, 64}).transpose({0, 2, 1, 3}),
       [](const float* x, const float*, int n, int head, int token, int i) {
         return x[((n * 128 + token) * 12 + head) * 64 + i];
       }},
      {"ResNet, NCHW to NHWC", from({1, 64, 112, 112}).transpose({0, 2, 3, 1}),
       [](const float* x, const float*, int, int h, int w, int c) { return x[(c * 112 + h) * 112 + w]; }},
      {"ShuffleNetV2, channel shuffle", from({8, 116, 28, 28}).channel_shuffle({2}),
       [](const float* x, const float*, int n, int c, int h, int w) {
         return x[((n * 116 + c % 2 * 58 + c / 2) * 28 + h) * 28 + w];
       }},
      {"SRResNet, pixel shuffle", from({1, 256, 96, 96}).pixel_shuffle({2}),
       [=](const float* x, const float*, int, int c, int h, int w) { return upsampled(x, c, h, w); }},
      {"ArcFace, PReLU", from({1, 64, 112, 112}).prelu({riffle::f32, {64}}),
       [](const float* x, const float* slope, int, int c, int h, int w) {
         return rectified(x[(c * 112 + h) * 112 + w], slope[c]);
       }},
      {"SRResNet, shuffle and PReLU", from({1, 256, 96, 96}).pixel_shuffle({2}).prelu({riffle::f32, {64}}),
       [=](const float* x, const float* slope, int, int c, int h, int w) {
         return rectified(upsampled(x, c, h, w), slope[c]);
       }},
  };
}

Floats random_floats(size_t count) {
  static std::mt19937 engine(1);
  Floats values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(engine);
  return values;
}

// The median of the copy's time over the operator's, as the two take turns.
double speed(const std::function<void()>& copy, const std::function<void()>& run) {
  const auto seconds = [](const std::function<void()>& work) {
    work();
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  std::vector<double> ratios(31);
  for (double& ratio : ratios) ratio = seconds(copy) / seconds(run);
  std::sort(ratios.begin(), ratios.end());
  return ratios[ratios.size() / 2];
}

bool failed(const riffle::Status& status) {
  if (!status.ok()) std::printf("%s\n", status.message());
  return !status.ok();
}

bool run_layer(const Layer& layer) {
  const riffle::Cpu one_thread{1};
  const riffle::Result<riffle::Plan> plan = layer.chain.plan(one_thread);
  if (failed(plan.status())) return false;
  const std::vector<int> s(plan->output().shape.begin(), plan->output().shape.end());
  const int count = s[0] * s[1] * s[2] * s[3];
  const Floats x = random_floats(count);
  const Floats slope = random_floats(64);
  Floats y(count);
  const auto run = [&] { return plan->run(x.data(), y.data(), slope.data(), one_thread); };
  if (failed(run())) return false;

  bool exact = true;
  for (int i = 0; i < count; ++i) {
    exact = exact && y[i] == layer.definition(x.data(), slope.data(), i / s[3] / s[2] / s[1],
                                              i / s[3] / s[2] % s[1], i / s[3] % s[2], i % s[3]);
  }
  const double ratio =
      speed([&] { std::memcpy(y.data(), x.data(), sizeof(float) * count); }, [&] { (void)run(); });
  std::printf("%-31s %-32s %-6s %.2f\n", layer.name, plan->kernel(), exact ? "exact" : "WRONG", ratio);
  return exact;
}

}  // namespace

int main() {
  std::printf("Riffle %s\n\n%-31s %-32s %-6s %s\n", riffle::version(), "layer", "kernel", "result",
              "speed beside memcpy");
  bool right = true;
  for (const Layer& layer : layers()) right = run_layer(layer) && right;
  std::printf("\n");
  for (const auto& [name, backend] :
       {std::pair("CUDA", riffle::Backend::cuda), std::pair("OpenCL", riffle::Backend::opencl)}) {
    const riffle::Status status = riffle::check_backend(backend);
    std::printf("%s: %s\n", name, status.ok() ? "available" : status.message());
  }
  return right ? 0 : 1;
}
