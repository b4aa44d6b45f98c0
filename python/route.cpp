#include "route.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "operators/legs.h"
#include "operators/tensors.h"

namespace riffle::python {
namespace {

using detail::Operator;
using detail::Step;

// A plan takes about 40 KB.
constexpr size_t kMostRoutes = 512;

// All that a route depends on.
class Key {
 public:
  void start(const Array& x, const Steps& steps, Format format) {
    words_.clear();
    add({tuning_generation, x.gpu, x.element.size, static_cast<int>(format),
         static_cast<int64_t>(steps.list.size())});
    add(x);
    for (const Step& step : steps.list) {
      add({static_cast<int>(step.op), step.count, static_cast<int>(step.layout), static_cast<int>(step.order),
           static_cast<int>(step.mode), static_cast<int64_t>(step.list.size())});
      add_all(step.list);
      if (detail::makes_composite(step.op)) add_composite(step);
    }
    for (const Array& array : steps.arrays) add(array);
  }
  void add(std::initializer_list<int64_t> values) { add_all(values); }
  void add(const Array& array) {
    add({array.element.dtype, static_cast<int64_t>(array.shape.size())});
    add_all(array.shape);
    add_all(array.strides);
  }

  bool operator==(const Key& other) const { return words_ == other.words_; }
  struct Hash {
    size_t operator()(const Key& key) const {
      return std::hash<std::string_view>()(
          {reinterpret_cast<const char*>(key.words_.data()), key.words_.size() * sizeof(int64_t)});
    }
  };

 private:
  void add_number(double number) { std::memcpy(&words_.emplace_back(), &number, sizeof number); }
  void add_composite(const Step& step) {
    add_number(step.value);
    if (!step.conversion) return add({static_cast<int64_t>(step.others.size())});
    const detail::Conversion& c = *step.conversion;
    add({c.dtype, c.axis, static_cast<int>(c.rounding), c.saturate ? 1 : 0});
    for (const float bound : {c.low, c.high}) add_number(bound);
    for (const Values& values : {c.scale, c.shift}) {
      add({static_cast<int64_t>(values.size()), values.is_absent() ? 0 : values.is_array() ? 1 : 2});
      for (size_t i = 0; i < Values::kMostNumbers; ++i) add_number(values.numbers()[i]);
    }
  }

  template <class List>
  void add_all(const List& values) {
    for (const int64_t value : values) words_.push_back(value);
  }

  std::vector<int64_t> words_;
};

// The GIL guards it. It is never destroyed, as its tuples cannot be released once Python has ended.
struct Cache {
  static Cache& instance() {
    static auto* const cache = new Cache();
    return *cache;
  }

  // The route of `key`.
  template <class Make>
  SharedRoute get(Make make) {
    if (const auto known = routes.find(key); known != routes.end()) return known->second;
    Key kept = key;  // other threads run while this one plans
    auto route = std::make_shared<const Route>(make());
    if (routes.size() >= kMostRoutes) routes.clear();
    routes.emplace(std::move(kept), route);
    return route;
  }

  std::unordered_map<Key, SharedRoute, Key::Hash> routes;
  Key key;  // of the current call; it is reused, so that a lookup allocates nothing
};

std::shared_ptr<const detail::PlanImpl> plan_for(const Array& x, detail::Problem problem, bool is_new) {
  problem.read_next = is_new;
  problem.fine_segments = true;
  const Device device = x.gpu == kHost ? Device() : Cuda{x.library->current_stream(x)};
  const auto plan = without_gil([&] { return detail::make_plan(problem, device); });
  require(plan.status());
  return *plan;
}

// Describes a new array for its library in `geometry`, and gives it for the planner.
TensorDesc lay_out(Format format, const Array& like, const Steps& steps, const Dims& shape,
                   Geometry& geometry) {
  geometry = {shape, strides_in(format, like, steps.list, shape), like.element.size};
  Array array;
  array.element = like.element;
  array.shape = shape;
  array.strides = geometry.strides;
  return array.desc();
}

// With the arrays' strides.
std::vector<Step> planner_steps(const Steps& steps) {
  std::vector<Step> list = steps.list;
  const Array* next = steps.arrays.data();
  for (Step& step : list) {
    if (step.op == Operator::prelu || step.op == Operator::prelu_backward) step.slope = next->desc();
    for (size_t i = 0; i < step.others.size(); ++i) step.others[i] = next[i].desc();
    next += tensors_of(step).size();
  }
  return list;
}

Route make_route(const Array& x, const Steps& steps, const Array* out, Format format) {
  Route route;
  const TensorDesc output = out != nullptr
                                ? out->desc()
                                : lay_out(format, steps.like(x), steps, output_shape(x, steps), route.result);
  const auto legs =
      cut_into_legs(x.desc(), planner_steps(steps), output, x.element.is_run_of_bytes() ? x.element.size : 1);
  require(legs.status());
  for (const detail::Leg& leg : *legs) {
    const auto bytes =
        static_cast<int64_t>(detail::element_count(leg.output.shape) * size_of(leg.output.dtype));
    route.passes.push_back(
        {plan_for(x, leg.problem(), out == nullptr), leg.first_step, leg.first_array, leg.end_array, bytes});
  }
  return route;
}

Route make_backward_route(const Array& x, const Steps& steps, const Array& dy, Wanted wanted, Format format) {
  Route route;
  const TensorDesc input = x.desc();
  const TensorDesc gradient = dy.desc();
  const TensorDesc dx = lay_out(format, x, steps, x.shape, route.result);
  const Array& slope = steps.arrays.at(0);
  const TensorDesc dslope = lay_out(format, slope, steps, slope.shape, route.dslope);
  const Step step = planner_steps(steps)[0];
  route.passes.push_back({plan_for(
      x, {&input, &step, 1, wanted.dx ? &dx : nullptr, &gradient, wanted.dslope ? &dslope : nullptr}, true)});
  return route;
}

}  // namespace

std::string Route::describe() const {
  if (passes.size() == 1) return passes[0].plan->description;
  std::string text = "passes: " + std::to_string(passes.size());
  for (size_t i = 0; i < passes.size(); ++i) {
    const size_t done = passes[i].first_step;
    text += "\npass " + std::to_string(i + 1) + (done == 0 ? "" : ", after step " + std::to_string(done));
    text += "\n" + passes[i].plan->description;
  }
  return text;
}

bool Route::gathers() const {
  return std::any_of(passes.begin(), passes.end(), [](const Pass& pass) {
    const detail::Variant* variant = pass.plan->outline.choice.variant;
    return pass.plan->backend == Backend::cpu && variant != nullptr && variant->is_scalar();
  });
}

SharedRoute find_route(const Array& x, const Steps& steps, const Array* out, Format format) {
  Cache& cache = Cache::instance();
  cache.key.start(x, steps, format);
  if (out != nullptr) cache.key.add(*out);
  return cache.get([&] { return make_route(x, steps, out, format); });
}

SharedRoute find_backward_route(const Array& x, const Steps& steps, const Array& dy, Wanted wanted,
                                Format format) {
  Cache& cache = Cache::instance();
  cache.key.start(x, steps, format);
  cache.key.add(dy);
  cache.key.add({wanted.dx ? 1 : 0, wanted.dslope ? 1 : 0});
  return cache.get([&] { return make_backward_route(x, steps, dy, wanted, format); });
}

}  // namespace riffle::python
