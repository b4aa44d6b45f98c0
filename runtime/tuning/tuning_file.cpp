#include "tuning/tuning_file.h"

#include <algorithm>
#include <map>

#include "kernels/registry.h"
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

// A file's entries, and where they stand in its text.
struct Contents {
  std::vector<TuningEntry> entries;
  std::vector<std::string_view> entry_lines;           // without their comments
  std::map<std::string, std::string_view> last_lines;  // of each device
};

void read_entry(Lines& lines, const std::string& device, Contents& contents) {
  const size_t arrow = lines.text().find(kArrow);
  if (arrow == 0 || arrow == std::string_view::npos) {
    return lines.fail("expected 'device NAME' or 'KEY => CHOICE', and found " + quote(lines.text()));
  }
  if (device.empty()) return lines.fail("an entry needs a 'device NAME' line before it");
  const Result<NamedChoice> choice = parse_choice(lines.text().substr(arrow + kArrow.size()));
  if (!choice.ok()) return lines.fail(choice.status().message());
  if (choice->kernel.empty()) return lines.fail("kernel= is missing");
  contents.entries.push_back({device, tuning_name(lines.text().substr(0, arrow)), *choice,
                              std::string(lines.comment()), lines.place()});
  contents.entry_lines.push_back(lines.text());
}

Status read_contents(std::string_view text, std::string_view source, Contents& contents) {
  Lines lines(text, source);
  read_header(lines);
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
      read_entry(lines, device, contents);
    }
    contents.last_lines[device] = lines.text();
  }
  return lines.status();
}

// Short, and with nothing that would end the line.
std::string as_comment(std::string_view text) {
  constexpr size_t kLongest = 256;
  std::string comment(text.substr(0, kLongest));
  std::replace_if(
      comment.begin(), comment.end(), [](unsigned char c) { return c < ' '; }, '?');
  return comment;
}

// Changes a copy of a text, at places that are views of the original. Later places must come first.
class Editor {
 public:
  explicit Editor(std::string_view original)
      : original_(original),
        line_end_(original.find("\r\n") == std::string_view::npos ? "\n" : "\r\n"),
        text_(original) {}

  void replace(std::string_view part, const std::string& with) {
    text_.replace(start_of(part), part.size(), with);
  }

  // With its comment and its line end.
  void remove_line(std::string_view part) {
    const size_t end = end_of_line(part);
    const size_t line_end = original_.substr(end, 2) == "\r\n" ? 2 : 1;
    text_.erase(start_of(part), end + line_end - start_of(part));
  }

  void add_line_after(std::string_view part, const std::string& line) {
    text_.insert(end_of_line(part), line_end_ + line);
  }

  void add_line(const std::string& line) {
    if (text_.back() != '\n') text_ += line_end_;
    text_ += line + line_end_;
  }

  const std::string& text() const { return text_; }

 private:
  size_t start_of(std::string_view part) const { return part.data() - original_.data(); }
  size_t end_of_line(std::string_view part) const {
    return std::min(original_.find_first_of("\r\n", start_of(part)), original_.size());
  }

  std::string_view original_;
  std::string line_end_, text_;
};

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

Choice resolved(const NamedChoice& choice) {
  Choice result = choice.parameters;
  result.variant = find_variant(choice.kernel);
  return result;
}

Result<std::vector<TuningEntry>> parse_tuning(std::string_view text, std::string_view source) {
  Contents contents;
  if (const Status status = read_contents(text, source, contents); !status.ok()) return status;
  return std::move(contents.entries);
}

Result<std::vector<TuningEntry>> read_tuning(const char* path) {
  const Result<std::string> text = read_text(path);
  if (!text.ok()) return text.status();
  return parse_tuning(*text, path);
}

Result<std::string> with_entry(std::string_view text, std::string_view source, const TuningEntry& entry) {
  if (text.empty()) return with_entry(header() + "\n", source, entry);
  Contents contents;
  if (const Status status = read_contents(text, source, contents); !status.ok()) return status;
  const std::string line = entry.key + " " + std::string(kArrow) + " " + print_choice(entry.choice);
  const std::string comment = as_comment(entry.comment);
  Editor editor(text);
  bool is_pending = !entry.choice.kernel.empty();
  for (size_t i = contents.entries.size(); i-- > 0;) {
    const TuningEntry& old = contents.entries[i];
    if (old.device != entry.device || old.key != entry.key) continue;
    if (is_pending || (!old.comment.empty() && old.comment != comment)) {
      editor.replace(contents.entry_lines[i], is_pending ? line : "");
    } else {
      editor.remove_line(contents.entry_lines[i]);
    }
    is_pending = false;
  }
  if (!is_pending) return editor.text();

  const std::string whole = comment.empty() ? line : line + "  # " + comment;
  if (const auto last = contents.last_lines.find(entry.device); last != contents.last_lines.end()) {
    editor.add_line_after(last->second, whole);
  } else {
    for (const std::string& each : {std::string(), "device " + entry.device, whole}) editor.add_line(each);
  }
  return editor.text();
}

}  // namespace riffle::detail
