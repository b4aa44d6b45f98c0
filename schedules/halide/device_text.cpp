#include "schedules/halide/device_text.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <regex>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "gpu/packed_text.h"
#include "schedules/halide/opencl_text.h"

namespace riffle::schedules {
namespace {

// A conversion rounds its product before it adds. Halide lets both kinds of device fuse the two, even with
// strict_float; this can go once it does not. In PTX, an operation that names its rounding is never fused.
void forbid_fusing(std::vector<std::string>& lines) {
  static const std::regex fused(R"(fma\.rn\.f32\s+(\S+), (\S+), (\S+), (\S+);)");
  bool matched = false;
  for (std::string& line : lines) {
    std::smatch match;
    if (line == "#pragma OPENCL FP_CONTRACT ON") {
      line = "#pragma OPENCL FP_CONTRACT OFF";
    } else if (line.starts_with("mul.f32")) {
      line.insert(std::strlen("mul"), ".rn");
    } else if (line.starts_with("fma.") && !line.starts_with("fma.rn.ftz")) {  // the generator asks for those
      if (!std::regex_match(line, match, fused)) throw std::runtime_error("cannot take apart " + line);
      line = match.format("{.reg .f32 product; mul.rn.f32 product, $2, $3; add.rn.f32 $1, product, $4;}");
    } else {
      continue;
    }
    matched = true;
  }
  if (!matched) throw std::runtime_error("found no product in a kernel that converts");
}

// PTX rounds and saturates to 8 or 16 bits in one instruction, for which LLVM has no intrinsic. The generator
// marks its places with conversions to 32 bits that flush to zero.
void saturate_to_width(std::vector<std::string>& lines, int width) {
  static const std::regex marked(R"(cvt\.rni\.ftz\.([su])32\.f32)");
  bool matched = false;
  for (std::string& line : lines) {
    if (!line.starts_with("cvt.rni.ftz.")) continue;
    line = std::regex_replace(line, marked, "cvt.rni.sat.$01" + std::to_string(8 * width) + ".f32");
    matched = true;
  }
  if (!matched) throw std::runtime_error("found no conversion to an integer in a kernel that narrows");
}

void allow_registers(std::vector<std::string>& lines, int most) {
  const auto body = std::ranges::find(lines, "{");
  if (body == lines.end()) throw std::runtime_error("found no body in a kernel's PTX");
  lines.insert(body, ".maxnreg " + std::to_string(most));
}

}  // namespace

std::string device_source(const Halide::Module& module, const detail::Variant& variant) {
  if (module.buffers().empty()) return {};
  const Halide::Buffer<>& buffer = module.buffers().back();
  const char* first = static_cast<const char*>(buffer.data());
  std::istringstream source(std::string(first, std::find(first, first + buffer.size_in_bytes(), '\0')));
  std::vector<std::string> lines;
  for (std::string line; std::getline(source, line);) {
    line.erase(std::min(line.find("//"), line.size())).erase(0, line.find_first_not_of(" \t"));
    if (!line.empty()) lines.push_back(line);
  }
  if (module.target().has_feature(Halide::Target::OpenCL)) adapt_opencl(lines);
  const bool converts = variant.algorithm == detail::Algorithm::convert;
  if (converts) forbid_fusing(lines);
  if (variant.target == detail::Target::cuda) {
    if (converts && variant.converted_width < 4) saturate_to_width(lines, variant.converted_width);
    if (variant.needs_registers()) allow_registers(lines, variant.registers);
  }
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

std::string pack(const std::string& source) {
  const std::string text = renumber(source, detail::gpu::Numbering::relative);
  using detail::gpu::kMatch, detail::gpu::kResumed, detail::gpu::kShortestMatch;
  const char* const bytes = text.c_str();
  // For each place, the last one before it that starts with bytes of the same hash.
  std::vector<size_t> earlier(text.size(), SIZE_MAX);
  std::vector<size_t> latest(1 << 16, SIZE_MAX);
  for (size_t at = 0; at + kShortestMatch <= text.size(); ++at) {
    uint32_t word = 0;
    std::memcpy(&word, bytes + at, sizeof word);
    earlier[at] = std::exchange(latest[word * 2654435761U >> 16], at);
  }
  std::string packed;
  size_t literals = 0;
  const auto flush = [&](size_t end) {
    if (literals != 0) packed.append(1, static_cast<char>(literals)).append(text, end - literals, literals);
    literals = 0;
  };
  const auto longest_match = [&](size_t at) {
    size_t best = 0;
    size_t distance = 0;
    for (size_t from = earlier[at], tries = 0; from < at && at - from < 1 << 16 && tries < 1024;
         from = earlier[from], ++tries) {
      if (bytes[from + best] != bytes[at + best]) continue;  // it cannot be longer
      size_t length = 0;
      while (length < 127 + kShortestMatch && bytes[at + length] == bytes[from + length]) ++length;
      if (length > best) best = length, distance = at - from;
    }
    return std::pair(best, distance);
  };
  size_t last_distance = 0;
  const auto resumed_match = [&](size_t at) {
    size_t length = 0;
    while (last_distance != 0 && length + 1 < kMatch - kResumed && at + length < text.size() &&
           bytes[at + length] == bytes[at + length - last_distance])
      ++length;
    return length;
  };
  for (size_t at = 0; at < text.size();) {
    const auto [best, distance] = longest_match(at);
    // Its token is two bytes shorter.
    if (const size_t resumed = resumed_match(at); resumed >= 2 && resumed + 2 >= best) {
      flush(at);
      packed += static_cast<char>(kResumed + resumed);
      at += resumed;
      continue;
    }
    // One more literal is the better start if a much longer match follows it.
    if (best < kShortestMatch ||
        std::max(longest_match(at + 1).first, resumed_match(at + 1) + 2) > best + (literals == 0 ? 2 : 0)) {
      ++at;
      if (++literals == kResumed - 1) flush(at);
      continue;
    }
    flush(at);
    packed += {static_cast<char>(kMatch + best - kShortestMatch), static_cast<char>(distance),
               static_cast<char>(distance >> 8)};
    last_distance = distance;
    at += best;
  }
  flush(text.size());
  if (detail::gpu::unpack(packed.c_str()) != source)
    throw std::runtime_error("a kernel's text did not survive packing");
  return packed;
}

}  // namespace riffle::schedules
