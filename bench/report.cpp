#include "report.h"

#include <algorithm>
#include <cstdio>

#include "case_size.h"
#include "timing.h"
#include "tuning/tuning_file.h"

namespace riffle::bench {
namespace {

using namespace detail;
using test::value_of;

// Work that takes turns with the case's own plan, and gives one column (docs/tuning.md).
struct Contender {
  enum Kind {
    kCopy,      // the column is the plan's speed beside this
    kChoice,    // it is this one's speed beside the plain copy
    kOtherWay,  // it is this one's time over the plan's
  };

  std::string column;
  Kind kind;
  Work work;
};

Choice choice_of(const std::string& text) {
  const NamedChoice parsed = value_of(parse_choice(text));
  const Choice choice = resolved(parsed);
  if (choice.variant == nullptr && !parsed.kernel.empty())
    throw std::runtime_error("this build lacks the kernel " + parsed.kernel);
  return choice;
}

Work movement_alone(Stand& stand) {
  Case moves = stand.trial.item();
  moves.steps.erase(std::remove_if(moves.steps.begin(), moves.steps.end(),
                                   [](const Step& step) { return step.op == Operator::prelu; }),
                    moves.steps.end());
  return stand.run(value_of(make_plan(moves.problem(), stand.device)));
}

Work steps_one_by_one(Stand& stand, test::TestDevice& hardware) {
  std::vector<test::PlanPointer> plans;
  std::vector<test::Buffer> between;
  TensorDesc current = stand.trial.item().input;
  for (const Step& step : stand.trial.item().steps) {
    const Problem problem{&current, &step, 1};
    if (step.op != Operator::reshape || !current.strides.empty()) {
      if (!plans.empty())
        between.push_back(hardware.allocate(test::element_count(current.shape) * size_of(current.dtype)));
      plans.push_back(value_of(make_plan(problem, stand.device)));
    }
    current = value_of(output_of(problem));
  }
  return [&stand, plans, between] {
    Arguments whole = stand.trial.arguments();
    for (size_t i = 0; i < plans.size(); ++i) {
      Arguments arguments = whole;
      if (i > 0) arguments.memory[kIn] = between[i - 1].at();
      if (i < between.size()) arguments.memory[kOut] = between[i].at();
      const Footprint& footprint = plans[i]->footprint;
      const bool takes_slope = whole.extra_count > 0 && !footprint.span[kSlope].empty();
      if (takes_slope) arguments.memory[kSlope] = *whole.extras;
      arguments.extra_count = footprint.extras.size();
      whole.extras += takes_slope ? 1 : arguments.extra_count;
      test::require(plans[i]->run(arguments, stand.device));
    }
  };
}

// Some mobile engines read the image back, permute on the host, and write it again. This is the time of the
// two transfers alone, so that no permutation of ours is held against them.
double time_through_host(Stand& stand, test::TestDevice& hardware) {
  const test::Bytes pixels = hardware.images()->download(stand.trial.image(kOut));
  return test::open_device(Backend::cpu).device->time([&] {
    hardware.images()->download(stand.trial.image(kIn));
    hardware.images()->upload(stand.trial.image(kOut), pixels);
  });
}

// The plain copy is the first.
std::vector<Contender> contenders_of(Stand& stand, const Options& options, test::TestDevice& hardware) {
  std::vector<Contender> contenders = {{"of_copy", Contender::kCopy, stand.copy()}};
  for (size_t i = 0; i < options.choices.size(); ++i) {
    const Choice choice = choice_of(options.choices[i]);
    const test::PlanPointer other = stand.plan(&choice);
    if (!other) continue;
    stand.check(*other);
    contenders.push_back({"choice" + std::to_string(i + 1), Contender::kChoice, stand.run(other)});
  }
  if (const Work streaming = stand.streaming_copy())
    contenders.push_back({"of_streaming_copy", Contender::kCopy, streaming});
  const Case& item = stand.trial.item();
  const bool has_images =
      item.input.storage == Storage::image || (item.output && item.output->storage == Storage::image);
  if (item.steps.size() > 1 && !has_images) {
    if (!item.problem().is_composite())
      contenders.push_back({"x_moves", Contender::kOtherWay, movement_alone(stand)});
    contenders.push_back({"x_steps", Contender::kOtherWay, steps_one_by_one(stand, hardware)});
  }
  return contenders;
}

Measurement check_and_time(const Case& item, const Options& options, test::TestDevice& hardware) {
  Stand stand(item, options, hardware);
  const test::PlanPointer plan = stand.plan(nullptr);
  stand.check(*plan);
  const std::vector<Contender> contenders = contenders_of(stand, options, hardware);
  std::vector<Work> works = {stand.run(plan)};
  for (const Contender& contender : contenders) works.push_back(contender.work);
  const std::vector<Timing> timings = stand.time(works, options.repeats);

  const double seconds = timings[0].median;
  const double copy_seconds = timings[1].median;
  std::map<std::string, double> ratios;
  for (size_t i = 0; i < contenders.size(); ++i) {
    const Contender::Kind kind = contenders[i].kind;
    const double theirs = timings[i + 1].median;
    ratios[contenders[i].column] = kind == Contender::kCopy     ? stand.speed(seconds, theirs)
                                   : kind == Contender::kChoice ? stand.speed(theirs, copy_seconds)
                                                                : theirs / seconds;
  }
  if (options.images && !item.problem().is_composite())
    ratios["x_host"] = time_through_host(stand, hardware) / seconds;
  return {plan->outline.kernel_name, seconds, ratios};
}

}  // namespace

Measurement measure(const Case& item, const Options& options, test::TestDevice& hardware) {
  return within_memory(item, [&] { return check_and_time(item, options, hardware); });
}

Table::Table(const Options& options, const test::TestDevice& hardware) {
  std::printf("%s", value_of(device_key(call_device(options, hardware))).c_str());
  if (options.backend == Backend::cpu)
    std::printf(", threads: %s", options.threads == 0 ? "all" : std::to_string(options.threads).c_str());
  std::printf("\n");
}

void Table::add(const std::string& name, const Measurement& measurement) {
  std::printf("%-44s %-48s %9.1f us", name.c_str(), measurement.kernel.c_str(), 1e6 * measurement.seconds);
  for (const auto& [column, ratio] : measurement.ratios) {
    std::printf("  %s %.2f", column.c_str(), ratio);
    columns_[column].push_back(ratio);
  }
  std::printf("\n");
  flush_output();
}

void Table::finish() {
  for (auto& [name, values] : columns_) {
    std::sort(values.begin(), values.end());
    std::printf("%s: geometric mean %.3f, least %.2f, over %zu cases; the lowest tenth is under %.2f\n",
                name.c_str(), geometric_mean(values), values[0], values.size(), values[values.size() / 10]);
  }
}

int report(const Options& options, test::TestDevice& device) {
  Table table(options, device);
  for (const Case& item : options.cases) table.add(item.name, measure(item, options, device));
  table.finish();
  return 0;
}

}  // namespace riffle::bench
