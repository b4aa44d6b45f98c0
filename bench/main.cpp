// riffle-bench as a program, whose cases run through Google Benchmark for its filters, repetitions and files.
#include <benchmark/benchmark.h>

#include <algorithm>

#include "report.h"

namespace riffle::bench {
namespace {

class Reporter : public benchmark::BenchmarkReporter {
 public:
  Reporter(const Options& options, const test::TestDevice& device) : table_(options, device) {}

  bool ReportContext(const Context& /*context*/) override { return true; }

  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      table_.add(
          run.run_name.function_name,
          {run.report_label, 1e-6 * run.GetAdjustedRealTime(), {run.counters.begin(), run.counters.end()}});
    }
  }

  void Finalize() override { table_.finish(); }

 private:
  Table table_;
};

int report_through_google_benchmark(const Options& options, test::TestDevice& device) {
  for (const detail::Case& item : options.cases) {
    const auto run = [&](benchmark::State& state) {
      while (state.KeepRunning()) {
        const Measurement measurement = measure(item, options, device);
        state.SetIterationTime(measurement.seconds);
        state.SetLabel(measurement.kernel);
        for (const auto& [name, ratio] : measurement.ratios) state.counters[name] = ratio;
      }
    };
    benchmark::RegisterBenchmark(item.name.c_str(), run)
        ->UseManualTime()
        ->Iterations(1)
        ->Unit(benchmark::kMicrosecond);
  }
  Reporter reporter(options, device);
  return benchmark::RunSpecifiedBenchmarks(&reporter) == 0 ? 1 : 0;
}

}  // namespace
}  // namespace riffle::bench

int main(int count, char** arguments) {
  // Given --help, Google Benchmark would print its own and exit.
  if (std::none_of(arguments, arguments + count, [](std::string_view word) { return word == "--help"; }))
    benchmark::Initialize(&count, arguments);
  return riffle::bench::run_command_line({arguments + 1, arguments + count},
                                         riffle::bench::report_through_google_benchmark);
}
