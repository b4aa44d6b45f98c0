// The arguments of riffle-bench, the benchmark and tuning harness. docs/tuning.md is its manual.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <regex>

#include "case_size.h"
#include "commands.h"
#include "harness/trial.h"

namespace riffle::bench {
namespace {

using detail::Case;

constexpr const char* kUsage = R"(usage: riffle-bench [COMMAND] [OPTIONS] CASES...

Commands:
  bench      check each case, and time it beside a copy (the default)
  tune       find each case's best kernel and blocking, and write them to -o FILE
  search     rank every kernel on each case, and print the variants to add or drop
  kernels    list the kernels that the cases use, for a cut-down build
  overheads  time calls on a tiny tensor; it takes no cases

Options:
  --backend B          cpu (the default), cuda or opencl
  --threads N          for the CPU; 1 by default, 0 for all cores
  --filter REGEX       only the cases whose name has a match
  --backward           the gradients of the PReLU cases, in place of the cases
  --images             on OpenCL images, for the cases that fit one
  --misalign BYTES     tensors start this far past an aligned address
  --repeats N          samples behind each median; 11 by default
  --choice TEXT        bench: also time this choice, such as "store=1 order=2"; may be repeated
  --budget SECONDS     tune: for the whole run; 300 by default
  -o FILE              tune: the tuning file; search: every speed, separated by tabs
  --declarations FILE  search: the build's kernels/declarations.txt
  --benchmark_*        Google Benchmark's own, such as --benchmark_out=FILE; not in the Python package
)";

double number_of(const std::string& option, const std::string& text, double least, double most) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (!text.empty() && *end == '\0' && value >= least && value <= most) return value;
  throw std::runtime_error(option + " is '" + text + "'; expected a number from " +
                           std::to_string(static_cast<int>(least)) + " to " +
                           std::to_string(static_cast<int>(most)));
}

Backend backend_of(const std::string& name) {
  if (name == "cpu") return Backend::cpu;
  if (name == "cuda") return Backend::cuda;
  if (name == "opencl") return Backend::opencl;
  throw std::runtime_error("--backend is '" + name + "'; expected cpu, cuda or opencl");
}

bool to_backward(Case& item) {
  if (item.steps.size() != 1 || item.steps[0].op != detail::Operator::prelu) return item.problem().backward();
  item.steps[0].op = detail::Operator::prelu_backward;
  item.dy = item.output;
  item.dslope.emplace(item.input.dtype, item.steps[0].slope.shape);
  return true;
}

bool to_images(Case& item, test::TestDevice& device) {
  if (device.images() == nullptr) throw std::runtime_error("--images needs an OpenCL device that has images");
  if (item.problem().backward()) return false;
  const test::ImageSize largest = device.images()->largest();
  bool has_image = false;
  for (TensorDesc* desc : {&item.input, &*item.output}) {
    if (desc->dtype != f16 && desc->dtype != f32) continue;  // such as a picture's bytes
    const test::ImageSize size = test::image_size(desc->shape);
    if (!desc->strides.empty() || size.width > largest.width || size.height > largest.height) return false;
    desc->storage = Storage::image;
    has_image = true;
  }
  return has_image;
}

struct CommandLine {
  Command command;
  Options options;          // with no cases yet
  std::vector<Case> cases;  // all that the files have
  std::regex filter{""};
  bool backward = false;
};

CommandLine parse(const std::vector<std::string>& arguments, Command bench) {
  const std::map<std::string, Command> commands = {{"bench", bench},
                                                   {"tune", tune},
                                                   {"search", search},
                                                   {"kernels", list_kernels},
                                                   {"overheads", overheads}};
  const bool named = commands.count(arguments[0]) != 0;
  CommandLine line{named ? commands.at(arguments[0]) : bench};
  Options& options = line.options;
  for (size_t i = named ? 1 : 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    const auto value = [&]() -> const std::string& {
      if (++i == arguments.size()) throw std::runtime_error(word + " needs a value");
      return arguments[i];
    };
    if (word == "--backend")
      options.backend = backend_of(value());
    else if (word == "--threads")
      options.threads = static_cast<int>(number_of(word, value(), 0, 4096));
    else if (word == "--filter")
      line.filter = value();
    else if (word == "--backward")
      line.backward = true;
    else if (word == "--images")
      options.images = true;
    else if (word == "--misalign")
      options.misalign = static_cast<size_t>(number_of(word, value(), 0, 4096));
    else if (word == "--repeats")
      options.repeats = static_cast<int>(number_of(word, value(), 1, 10000));
    else if (word == "--choice")
      options.choices.push_back(value());
    else if (word == "--budget")
      options.budget = number_of(word, value(), 0, 1e7);
    else if (word == "-o")
      options.output = value();
    else if (word == "--declarations")
      options.declarations = value();
    else if (word.rfind('-', 0) == 0)
      throw std::runtime_error(word + " is no option; see --help");
    else
      for (const Case& item : test::value_of(detail::read_cases(word.c_str()))) line.cases.push_back(item);
  }
  return line;
}

int run(const std::vector<std::string>& arguments, Command bench) {
  const auto asks_for_help = [](const std::string& word) { return word == "--help" || word == "-h"; };
  if (arguments.empty() || std::any_of(arguments.begin(), arguments.end(), asks_for_help)) {
    std::printf("%s", kUsage);
    return arguments.empty() ? 2 : 0;
  }
  auto [command, options, cases, filter, backward] = parse(arguments, bench);
  test::require(check_backend(options.backend));
  const test::Opened opened = test::open_device(options.backend);
  if (!opened.device) throw std::runtime_error(opened.why_not);
  for (Case& item : cases) {
    if (!std::regex_search(item.name, filter) || (backward && !to_backward(item))) continue;
    if (options.images && !to_images(item, *opened.device)) continue;
    // The reference trusts its problem, so a wrong line is refused first.
    detail::Description description;
    const Status status = detail::describe(item.problem(), description);
    if (!status.ok()) throw std::runtime_error(item.place + ": " + status.message());
    if (description.footprint.has_image() && opened.device->images() == nullptr) {
      throw std::runtime_error(item.place + ": the case has an image, and this device has none");
    }
    if (command != list_kernels) check_size(item, *opened.device);
    if (!description.nest.empty) options.cases.push_back(item);
  }
  if (options.cases.empty() && command != overheads)
    throw std::runtime_error("there is no case with any element to run; see --help");
  return command(options, *opened.device);
}

}  // namespace

int run_command_line(const std::vector<std::string>& arguments, Command bench) try {
  const int status = run(arguments, bench);
  flush_output();
  return status;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "riffle-bench: %s\n", error.what());
  return 1;
}

}  // namespace riffle::bench
