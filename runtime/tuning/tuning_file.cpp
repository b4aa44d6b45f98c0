#include "tuning/tuning_file.h"

#include <algorithm>

#include "tuning/text.h"

namespace riffle::detail {
namespace {

constexpr std::string_view kMagicWord = "riffle-tuning";
constexpr std::string_view kVersion = "1";
constexpr std::string_view kArrow = "=>";
// Every entry holds a copy of its device's name.
constexpr size_t kMaxDeviceBytes = 256;

std::string header() { return std::string(kMagicWord) + " " + std::string(kVersion); }

void read_header(Lines& lines) {
  std::string_view rest = lines.next() ? lines.text() : "";
  if (normalize(take_word(rest)) != kMagicWord) {
    lines.fail("not a tuning file: the first line must be '" + header() + "'");
  } else if (rest != kVersion) {
    lines.fail("version " + quote(rest) + " is unknown; this release reads '" + header() + "'");
  }
}

void read_entry(Lines& lines, const std::string& device, std::vector<TuningEntry>& entries) {
  const size_t arrow = lines.text().find(kArrow);
  if (arrow == 0 || arrow == std::string_view::npos) {
    return lines.fail("expected 'device NAME' or 'KEY => CHOICE', and found " + quote(lines.text()));
  }
  if (device.empty()) return lines.fail("an entry needs a 'device NAME' line before it");
  const Result<NamedChoice> choice = parse_choice(lines.text().substr(arrow + kArrow.size()));
  if (!choice.ok()) return lines.fail(choice.status().message());
  if (choice->kernel.empty()) return lines.fail("kernel= is missing");
  entries.push_back({device, tuning_name(lines.text().substr(0, arrow)), *choice,
                     std::string(lines.comment()), lines.place()});
}

}  // namespace

std::string tuning_name(std::string_view text) {
  std::string name(text);
  std::replace(name.begin(), name.end(), '#', ' ');  // it would start a comment
  return normalize(name);
}

Result<NamedChoice> parse_choice(std::string_view text) {
  Fields fields(text);
  NamedChoice choice;
  choice.kernel = normalize(fields.text("kernel").value_or(""));
  for (const Parameter& parameter : kParameters) {
    const int64_t value = fields.integer(parameter.name).value_or(0);
    if (value >= 0 && value <= parameter.most) {
      choice.parameters.*parameter.member = static_cast<int>(value);
    } else {
      fields.fail(parameter.name + (": " + std::to_string(value)) + " is outside 0 to " +
                  std::to_string(parameter.most));
    }
  }
  const std::string cause = fields.finish();
  if (!cause.empty()) return Status(Code::invalid_argument, cause.c_str());
  return choice;
}

std::string print_choice(const NamedChoice& choice) {
  std::string text = choice.kernel.empty() ? "" : "kernel=" + choice.kernel;
  for (const Parameter& parameter : kParameters) {
    const int value = choice.parameters.*parameter.member;
    if (value == 0) continue;
    text.append(text.empty() ? "" : " ").append(parameter.name).append("=").append(std::to_string(value));
  }
  return text;
}

NamedChoice named(const Choice& choice) {
  NamedChoice result{choice.variant == nullptr ? "" : choice.variant->name, choice};
  result.parameters.variant = nullptr;
  return result;
}

Result<std::vector<TuningEntry>> parse_tuning(std::string_view text, std::string_view source) {
  Lines lines(text, source);
  read_header(lines);
  std::vector<TuningEntry> entries;
  std::string device;
  while (lines.next()) {
    std::string_view rest = lines.text();
    const std::string word = normalize(take_word(rest));
    if (word == "device" && rest.find(kArrow) == std::string_view::npos) {
      device = tuning_name(rest);
      if (device.empty() || device.size() > kMaxDeviceBytes) {
        lines.fail("a device needs a name of 1 to " + std::to_string(kMaxDeviceBytes) + " bytes");
      }
    } else if (word == kMagicWord && rest == kVersion) {
      device.clear();  // files joined end to end
    } else {
      read_entry(lines, device, entries);
    }
  }
  if (!lines.status().ok()) return lines.status();
  return entries;
}

Result<std::vector<TuningEntry>> read_tuning(const char* path) {
  const Result<std::string> text = read_text(path);
  if (!text.ok()) return text.status();
  return parse_tuning(*text, path);
}

std::string print_tuning(const std::vector<TuningEntry>& entries) {
  std::string text = header() + "\n";
  std::string_view device;
  for (const TuningEntry& entry : entries) {
    if (entry.device != device) text += "\ndevice " + entry.device + "\n";
    device = entry.device;
    text += entry.key + " " + std::string(kArrow) + " " + print_choice(entry.choice);
    text += entry.comment.empty() ? "\n" : "  # " + entry.comment + "\n";
  }
  return text;
}

}  // namespace riffle::detail
