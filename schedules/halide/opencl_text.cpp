#include "schedules/halide/opencl_text.h"

#include <regex>
#include <stdexcept>

#include "generators/number.h"

namespace riffle::schedules {
namespace {

// Halide accesses private arrays as vectors, and does not align them for that.
void align_array(std::string& line) {
  if (line.ends_with("];") && line.find_first_of("=.,") == std::string::npos)
    line.insert(line.size() - 1, " __attribute__((aligned(16)))");
}

// Every device has vload_half and vstore_half, where Halide's half type needs cl_khr_fp16.
void convert_halves(std::string& line) {
  using generators::kNarrowF16;
  using generators::kWidenF16;
  static const std::regex widen(std::string(R"(float(\d*) (\w+) = )") + kWidenF16 + R"(\((\w+)\);)");
  static const std::regex narrow(std::string(R"(ushort(\d*) (\w+) = )") + kNarrowF16 + R"(\((\w+)\);)");
  const auto replace = [&](const char* function, const std::regex& call, const char* statement) {
    if (line.find(function) == std::string::npos) return;
    std::smatch match;
    if (!std::regex_match(line, match, call))
      throw std::runtime_error("cannot adapt the OpenCL line " + line);
    line = match.format(statement);
  };
  replace(kWidenF16, widen, "float$1 $2 = vload_half$1(0, (const half*)&$3);");
  replace(kNarrowF16, narrow, "ushort$1 $2; vstore_half$1_rte($3, 0, (half*)&$2);");
}

// A kernel counts in 32 bits, and OpenCL has no pointer into a buffer. Sub-buffers are no way out: they must
// be aligned, and those of a large transposition overlap.
void add_offsets(std::vector<std::string>& lines) {
  static const std::regex buffer(R"((__address_space_\w+ .+) \*restrict (\w+),)");
  std::string moves;
  for (std::string& line : lines) {
    std::smatch match;
    if (line.starts_with("__address_space_") && std::regex_match(line, match, buffer)) {
      moves += match.format("\n$2 = ($1*)((__global uchar*)$2 + $2_offset);");
      line += match.format(" const ulong $2_offset,");
    } else if (line == "{" && !moves.empty()) {
      line += moves;
      return;
    }
  }
  throw std::runtime_error("found no buffer among an OpenCL kernel's arguments");
}

// A device need take only 128 arguments, and each costs a call of the driver.
void gather_scalars(std::vector<std::string>& lines) {
  static const std::regex scalar(R"(const (\w+) (\w+),)");
  const auto starts_kernel = [](const std::string& line) {
    return line.starts_with("__kernel void _kernel");
  };
  const auto is_scalar = [](const std::string& line) { return std::regex_match(line, scalar); };
  const auto kernel = std::ranges::find_if(lines, starts_kernel);
  const auto body =
      std::find_if(kernel, lines.end(), [](const std::string& line) { return line.starts_with("{"); });
  const auto first = std::find_if(kernel, body, is_scalar);
  const auto last = std::find_if_not(first, body, is_scalar);
  if (first == last || last + 1 != body)
    throw std::runtime_error("an OpenCL kernel's scalars have another form");
  std::string fields;
  for (auto line = first; line != last; ++line) {
    fields += std::regex_replace(*line, scalar, "$1 $2;\n");
    *body += std::regex_replace(*line, scalar, "\nconst $1 $2 = scalars.$2;");
  }
  kernel->insert(0, "typedef struct {\n" + fields + "} Scalars;\n");
  *first = "const Scalars scalars,";
  lines.erase(first + 1, last);
}

}  // namespace

void adapt_opencl(std::vector<std::string>& lines) {
  for (std::string& line : lines) {
    align_array(line);
    convert_halves(line);
  }
  add_offsets(lines);
  gather_scalars(lines);
}

}  // namespace riffle::schedules
