// riffle-generate: compiles the declared variants, and writes the dispatcher's table of them.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>

#include "schedules/driver/selection.h"
#include "schedules/halide/compile.h"
#include "schedules/halide/device_text.h"
#include "schedules/halide/streaming_stores.h"

namespace riffle::schedules {
namespace {

namespace fs = std::filesystem;
using Options = std::map<std::string, std::string>;

constexpr const char* kUsage =
    "usage: riffle-generate table    --targets A,B --output DIR [SELECTION]\n"
    "       riffle-generate object   --targets A --output FILE --platform P [--shard I/N] [--checked 1] "
    "[SELECTION]\n"
    "       riffle-generate assembly --targets A --output DIR --platform P [--only TEXT] [SELECTION]\n"
    "P is a Halide platform, such as x86-64-linux, arm-64-android or arm-64-osx.\n"
    "SELECTION: [--types 8,f16] [--kernels FILE] [--search TEXT]\n";

std::set<std::string> words(std::string text) {
  std::ranges::replace(text, ',', ' ');
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::set<std::string> read_kernel_list(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::set<std::string> names;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    std::ranges::transform(line, line.begin(), [](unsigned char c) { return std::tolower(c); });
    names.merge(words(line.substr(0, line.find('#'))));
  }
  return names;
}

void write(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << text).flush()) throw std::runtime_error("cannot write " + path.string());
}

Selection selection_of(Options& options) {
  Selection selection{.targets = words(options["--targets"]), .types = words(options["--types"])};
  if (options.contains("--kernels")) selection.kernels = read_kernel_list(options["--kernels"]);
  if (options.contains("--search")) selection.search = options["--search"];
  return selection;
}

void write_table(const std::vector<Selected>& kernels, const fs::path& folder) {
  std::string list;
  for (const auto& [d, shipped] : kernels)
    list += d.name + "\t" + d.line + (shipped ? "\tshipped\n" : "\tcandidate\n");
  write(folder / "declarations.txt", list);
  write(folder / "table.cpp", table_source(kernels));
}

Halide::Module compile(Declaration declaration, Options& options) {
  declaration.checked = options.contains("--checked");
  try {
    return compile(declaration,
                   halide_target(options["--platform"], declaration.variant.target, declaration.checked));
  } catch (const Halide::Error& error) {
    throw std::runtime_error(declaration.name + ": " + error.what());
  }
}

void write_object(const std::vector<Selected>& kernels, Options& options) {
  const fs::path path = fs::absolute(options["--output"]);
  size_t shard = 0;
  size_t shards = 1;
  char slash = 0;
  if (options.contains("--shard")) std::istringstream(options["--shard"]) >> shard >> slash >> shards;
  if (shard >= shards) throw std::runtime_error("--shard takes I/N with I below N");
  std::vector<Halide::Module> modules;
  bool streams = false;
  for (size_t i = shard; i < kernels.size(); i += shards) {
    const Declaration& d = kernels[i].declaration;
    if (!d.is_generated()) continue;
    modules.push_back(compile(d, options));
    streams = streams || (d.variant.streams_cells && !options.contains("--checked"));
    if (d.variant.target == cuda)
      write(path.parent_path() / "ptx" / (symbol_of(d) + ".ptx"), device_source(modules.back(), d.variant));
  }
  const Target target = kernels.empty() ? baseline : kernels[0].declaration.variant.target;
  const Halide::Target all = halide_target(options["--platform"], target, options.contains("--checked"));
  fs::create_directories(path.parent_path());
  Halide::Module linked(path.stem().string(), all);
  for (const Halide::Module& module : modules) {
    for (const auto& function : module.functions()) linked.append(function);
  }
  linked.set_any_strict_float(true);
  linked.compile({{Halide::OutputFileType::object, path.string()}});
  if (!streams) return;
  std::string object = (std::ostringstream() << std::ifstream(path, std::ios::binary).rdbuf()).str();
  fs::remove(path);  // it is wrong until its marks are gone
  encode_streaming_stores(object);
  write(path, object);
}

void write_assembly(const std::vector<Selected>& kernels, Options& options) {
  fs::create_directories(options["--output"]);
  for (const auto& [d, shipped] : kernels) {
    if (!d.is_generated() || d.name.find(options["--only"]) == std::string::npos) continue;
    const std::string stem = (fs::path(options["--output"]) / symbol_of(d)).string();
    const Halide::Module module = compile(d, options);
    module.compile(
        {{Halide::OutputFileType::assembly, stem + ".s"}, {Halide::OutputFileType::stmt, stem + ".stmt"}});
    if (is_gpu(d.variant.target))
      write(stem + (d.variant.target == cuda ? ".ptx" : ".cl"), device_source(module, d.variant));
  }
}

int run(const std::vector<std::string>& arguments) {
  Options options;
  for (size_t i = 2; i + 1 < arguments.size(); i += 2) options[arguments[i]] = arguments[i + 1];
  const std::set<std::string> known =
      words("--targets --output --platform --shard --checked --only --types --kernels --search");
  const bool sound =
      arguments.size() % 2 == 0 && options.contains("--targets") && options.contains("--output") &&
      std::ranges::all_of(options, [&](const auto& option) { return known.contains(option.first); });
  const std::string command = sound ? arguments[1] : "";
  if (command != "table" &&
      !((command == "object" || command == "assembly") && options.contains("--platform"))) {
    std::cerr << kUsage;
    return 2;
  }
  configure_llvm_for(options["--platform"]);
  const std::vector<Selected> kernels = select(make_catalog(), selection_of(options));
  if (command == "table") write_table(kernels, options["--output"]);
  if (command == "object") write_object(kernels, options);
  if (command == "assembly") write_assembly(kernels, options);
  return 0;
}

}  // namespace
}  // namespace riffle::schedules

int main(int count, char** arguments) {
  try {
    return riffle::schedules::run({arguments, arguments + count});
  } catch (const Halide::Error& error) {
    std::cerr << "riffle-generate: " << error.what() << "\n";
  } catch (const std::exception& error) {
    std::cerr << "riffle-generate: " << error.what() << "\n";
  }
  return 1;
}
