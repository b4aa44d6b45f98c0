#include <riffle/riffle.h>

#include <numeric>
#include <vector>

// Large enough to start the pool.
extern "C" int transposes() {
  std::vector<float> x(1 << 20);
  std::vector<float> y(x.size());
  std::iota(x.begin(), x.end(), 0.F);
  const auto plan = riffle::Chain({riffle::f32, {512, 2048}}).transpose().plan();
  return plan->run(x.data(), y.data()).ok() && y[1] == 2048 && y[512] == 1 ? 1 : 0;
}
