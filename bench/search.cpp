// Times every kernel that fits each case, in a build that also has the schedules' candidates.
#include <algorithm>
#include <cstdio>
#include <fstream>
#include <map>
#include <set>

#include "case_size.h"
#include "timing.h"

namespace riffle::bench {
namespace {

using namespace detail;

constexpr double kMargin = 1.03;  // speeds within this of each other are a tie
constexpr size_t kShown = 8;      // kernels for each case

struct Declared {
  std::string line;
  bool shipped = true;
  int fits = 0, wins = 0;
  double gain = 1;  // a candidate's greatest, over the best shipped kernel
};

std::map<std::string, Declared> read_declarations(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("search needs --declarations, the build's kernels/declarations.txt");
  std::map<std::string, Declared> declared;
  for (std::string name, line, kind;
       std::getline(file, name, '\t') && std::getline(file, line, '\t') && std::getline(file, kind);) {
    declared[name] = {line, kind == "shipped"};
  }
  return declared;
}

// Each kernel's speed, the fastest first.
std::vector<std::pair<double, std::string>> rank(Stand& stand, int repeats,
                                                 std::set<const Variant*>& checked) {
  std::vector<std::pair<double, std::string>> speeds;
  std::vector<Work> works;
  for (const Choice& choice : kernel_candidates(stand.trial.item().problem(), stand.device)) {
    const test::PlanPointer plan = stand.plan(&choice);
    if (!plan) continue;
    if (checked.insert(choice.variant).second) stand.check(*plan);
    speeds.emplace_back(0, choice.variant->name);
    works.push_back(stand.run(plan));
  }
  works.push_back(stand.copy());
  const std::vector<Timing> timings = stand.time(works, repeats);
  for (size_t i = 0; i < speeds.size(); ++i)
    speeds[i].first = stand.speed(timings[i].median, timings.back().median);
  std::sort(speeds.rbegin(), speeds.rend());
  return speeds;
}

}  // namespace

int search(const Options& options, test::TestDevice& device) {
  std::map<std::string, Declared> declared = read_declarations(options.declarations);
  std::ofstream all;
  if (!options.output.empty()) all.open(options.output);
  if (!all) throw cannot_write(options.output);
  std::set<const Variant*> checked;
  for (const Case& item : options.cases) {
    const auto speeds = within_memory(item, [&] {
      Stand stand(item, options, device);
      return rank(stand, options.repeats, checked);
    });
    const auto shipped =
        std::find_if(speeds.begin(), speeds.end(), [&](const auto& s) { return declared[s.second].shipped; });
    std::printf("%s\n", item.name.c_str());
    for (size_t i = 0; i < speeds.size(); ++i) {
      const auto& [speed, name] = speeds[i];
      Declared& d = declared[name];
      if (i < kShown) std::printf("  %.2f %s%s\n", speed, name.c_str(), d.shipped ? "" : " (candidate)");
      if (all.is_open() && !(all << item.name << '\t' << name << '\t' << speed << std::endl))
        throw cannot_write(options.output);
      ++d.fits;
      if (shipped == speeds.end()) continue;
      if (d.shipped ? speed * kMargin >= shipped->first : i == 0 && speed > shipped->first * kMargin)
        ++d.wins;
      d.gain = std::max(d.gain, speed / shipped->first);
    }
  }
  std::printf("\nLines to add:\n");
  for (const auto& [name, d] : declared) {
    if (!d.shipped && d.wins > 0)
      std::printf("  c.add(%s);  // won %d of %d, by up to %.0f%%\n", d.line.c_str(), d.wins, d.fits,
                  100 * (d.gain - 1));
  }
  std::printf(
      "Shipped kernels that fit a case and won none (other shapes, or older processors, may need them):\n");
  for (const auto& [name, d] : declared) {
    if (d.shipped && d.fits > 0 && d.wins == 0) std::printf("  %s\n", name.c_str());
  }
  return 0;
}

}  // namespace riffle::bench
