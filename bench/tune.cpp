// The autotuner: for each case the best kernel, then the best blocking near its default.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <set>

#include "case_size.h"
#include "shared_file.h"
#include "timing.h"
#include "tuning/text.h"
#include "tuning/tuning_file.h"

namespace riffle::bench {
namespace {

using namespace detail;
using Clock = std::chrono::steady_clock;
using test::PlanPointer;
using test::value_of;

// A winner must gain this much in each final, and in the first have its quartiles clear of the default's. The
// others have new buffers: which pages they get changes their conflicts in the caches, and so the winner.
constexpr double kLeastGain = 1.03;
constexpr int kFinals = 3;
constexpr int kLeastFinalRepeats = 15;

constexpr size_t kHeatSize = 6;
constexpr int kHeatRepeats = 5;
constexpr double kHoldersBonus = 0.99;  // on its time, so that a tie stays with the best so far
constexpr int kMostBlockingRounds = 4;
// Of a case's share of the budget. The finals are never cut short: what they overrun, later cases lose.
constexpr int kPercentForHeats = 80;

constexpr int kInterruptedStatus = 128 + SIGINT;  // as a shell gives it

volatile std::sig_atomic_t interrupted = 0;

struct Outcome {
  std::string name;
  double before, after, copy;  // seconds
  double speed;
  PlanPointer winner;  // null: the default stays
};

std::string choice_text(const PlanImpl& plan) { return print_choice(named(plan.outline.choice)); }

class Tuner {
 public:
  Tuner(const Case& item, const Options& options, test::TestDevice& device, Clock::time_point deadline)
      : item_(item),
        options_(options),
        hardware_(device),
        stand_(std::in_place, item, options, device),
        deadline_(deadline) {}

  // `held` is the choice that the file has, or null. It is the one to beat, so that a short run loses no win.
  Outcome run(const Choice* held) {
    const Choice untuned;
    const PlanPointer standard = best_ = stand_->plan(&untuned);
    stand_->check(*standard);
    tried_.insert(choice_text(*standard));
    if (const PlanPointer plan = held == nullptr ? nullptr : plan_if_new(*held)) best_ = plan;
    std::vector<Choice> kernels = kernel_candidates(item_.problem(), stand_->device);
    std::stable_sort(kernels.begin(), kernels.end(),
                     [](const Choice& a, const Choice& b) { return a.variant->cost < b.variant->cost; });
    race(kernels);
    for (int round = 0; round < kMostBlockingRounds && race(blocking_candidates(best_->outline.choice));)
      ++round;

    Outcome least = final_against(standard, true);
    for (int count = 1; count < kFinals && least.winner && interrupted == 0; ++count) {
      stand_.emplace(item_, options_, hardware_);
      const Outcome outcome = final_against(standard, false);
      if (outcome.before / outcome.after < least.before / least.after) least = outcome;
    }
    return least;
  }

 private:
  bool in_time() const { return interrupted == 0 && Clock::now() < deadline_; }

  // A checked plan, or null if the choice cannot serve or has been tried. The first plan only fills in the
  // parameters, as the file will have them all: left open, they may differ for memory that is not aligned.
  PlanPointer plan_if_new(const Choice& choice) {
    const PlanPointer completed = stand_->plan(&choice);
    PlanPointer plan = completed ? stand_->plan(&completed->outline.choice) : nullptr;
    if (!plan || !tried_.insert(choice_text(*plan)).second) return nullptr;
    stand_->check(*plan);
    return plan;
  }

  Outcome final_against(const PlanPointer& standard, bool is_first) {
    const auto timings = stand_->time({stand_->run(standard), stand_->run(best_), stand_->copy()},
                                      std::max(options_.repeats, kLeastFinalRepeats));
    const bool wins = best_ != standard && (!is_first || timings[1].high < timings[0].low) &&
                      timings[1].median * kLeastGain < timings[0].median;
    const double after = timings[wins ? 1 : 0].median;
    return {item_.name,
            timings[0].median,
            after,
            timings[2].median,
            stand_->speed(after, timings[2].median),
            wins ? best_ : nullptr};
  }

  // In heats, each with the best so far. True if there is a new best.
  bool race(const std::vector<Choice>& choices) {
    const PlanPointer before = best_;
    for (size_t next = 0; next < choices.size() && in_time();) {
      std::vector<PlanPointer> heat = {best_};
      std::vector<Work> works = {stand_->run(best_)};
      for (; next < choices.size() && heat.size() < kHeatSize && in_time(); ++next) {
        const PlanPointer plan = plan_if_new(choices[next]);
        if (!plan) continue;
        heat.push_back(plan);
        works.push_back(stand_->run(plan));
      }
      std::vector<Timing> timings = stand_->time(works, kHeatRepeats);
      timings[0].median *= kHoldersBonus;
      best_ = heat[std::min_element(timings.begin(), timings.end(),
                                    [](Timing a, Timing b) { return a.median < b.median; }) -
                   timings.begin()];
    }
    return best_ != before;
  }

  const Case& item_;
  const Options& options_;
  test::TestDevice& hardware_;
  std::optional<Stand> stand_;
  Clock::time_point deadline_;
  PlanPointer best_;
  std::set<std::string> tried_;
};

// The variant is null if this build lacks the entry's kernel.
std::optional<Choice> choice_in(const std::string& path, const std::string& device, const std::string& key) {
  std::optional<Choice> choice;
  for (const TuningEntry& entry : value_of(read_tuning(path.c_str()))) {
    if (entry.device == device && entry.key == key) choice = resolved(entry.choice);
  }
  return choice;
}

// An entry with no kernel only removes the one that was there.
void save(const std::string& path, const TuningEntry& entry) {
  edit_file(path, [&](const std::string& old) {
    std::string text = value_of(with_entry(old, path, entry));
    if (text.size() > kMaxFileBytes)
      throw std::runtime_error(path + " would pass the size limit of a tuning file");
    return text;
  });
}

void print_table(const std::vector<Outcome>& outcomes) {
  std::printf("%-44s %10s %10s %10s %6s %8s  %s\n", "case", "before us", "after us", "copy us", "gain",
              "of copy", "choice");
  std::vector<double> gains;
  for (const Outcome& o : outcomes) {
    gains.push_back(o.before / o.after);
    std::printf("%-44s %10.1f %10.1f %10.1f %6.2f %8.2f  %s\n", o.name.c_str(), o.before * 1e6, o.after * 1e6,
                o.copy * 1e6, gains.back(), o.speed, o.winner ? choice_text(*o.winner).c_str() : "default");
  }
  if (!gains.empty())
    std::printf("gain: geometric mean %.3f, over %zu cases\n", geometric_mean(gains), gains.size());
}

}  // namespace

int tune(const Options& options, test::TestDevice& device) {
  if (options.output.empty()) throw std::runtime_error("tune needs -o FILE");
  save(options.output, {});  // a wrong file is refused before any time is spent
  for (const int signal : {SIGINT, SIGTERM})
    (void)std::signal(signal, [](int /*signal*/) { interrupted = 1; });

  const std::string where = tuning_name(value_of(device_key(call_device(options, device))));
  const auto end = Clock::now() +
                   std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(options.budget));
  std::vector<Outcome> outcomes;
  std::set<std::string> seen;
  size_t done = 0;
  for (; done < options.cases.size() && Clock::now() < end && interrupted == 0; ++done) {
    const Case& item = options.cases[done];
    const std::string key = tuning_name(tuning_key(item.problem()));
    (void)std::fprintf(stderr, "[%zu/%zu] %s\n", done + 1, options.cases.size(), item.name.c_str());
    if (!seen.insert(key).second) continue;
    const auto share = (end - Clock::now()) / static_cast<int64_t>(options.cases.size() - done);
    const std::optional<Choice> held = choice_in(options.output, where, key);
    const bool is_of_another_build = held && held->variant == nullptr;
    const Outcome outcome = within_memory(item, [&] {
      Tuner tuner(item, options, device, Clock::now() + share / 100 * kPercentForHeats);
      return tuner.run(held && !is_of_another_build ? &*held : nullptr);
    });
    if (interrupted != 0) break;
    outcomes.push_back(outcome);
    const NamedChoice choice = outcome.winner ? named(outcome.winner->outline.choice) : NamedChoice{};
    if (outcome.winner || !is_of_another_build) save(options.output, {where, key, choice, item.name, ""});
  }
  print_table(outcomes);
  if (done < options.cases.size())
    std::printf("%s: %zu cases were not tuned\n", interrupted != 0 ? "interrupted" : "the budget is spent",
                options.cases.size() - done);
  return interrupted != 0 ? kInterruptedStatus : 0;
}

}  // namespace riffle::bench
