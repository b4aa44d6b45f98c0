#include "tuning/text.h"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>

namespace riffle::detail {
namespace {

constexpr std::string_view kBlanks = " \t\f\v";
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kMaxFields = 32;

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// A '#' starts a comment, but for one within a name, as in "name=layer#1 perm=1,0". Prose after it shows that
// it is a comment after all: "name=layer#the first".
size_t comment_start(std::string_view line) {
  size_t hash = line.find('#');
  while (hash != std::string_view::npos) {
    const size_t first = line.find_last_of(" \t\f\v|", hash) + 1;
    std::string_view rest = line.substr(hash);
    const size_t word_end = hash + take_word(rest).size();
    const std::string_view next = take_word(rest);
    const bool is_prose = !next.empty() && next.find_first_of("=|#") == std::string_view::npos;
    if (normalize(line.substr(first, 5)) != "name=" || word_end == hash + 1 || is_prose) break;
    hash = line.find('#', word_end);
  }
  return hash;
}

// Whether a list goes on in the next word, as in "1, 3" or "[ 1, 3 ]".
bool goes_on(std::string_view list, std::string_view next) {
  if (next.empty() || next.find('=') != std::string_view::npos) return false;
  const bool is_open = list.find_first_of("[({") != std::string_view::npos &&
                       list.find_first_of("])}") == std::string_view::npos;
  return is_open || list.back() == ',' || next.front() == ',';
}

// "[1, 3]" is "1, 3", and Python's "(8,)" is "8".
std::string_view without_brackets(std::string_view list) {
  for (const std::string_view pair : {"[]", "()", "{}"}) {
    if (list.size() < 2 || list.front() != pair[0] || list.back() != pair[1]) continue;
    list = trim(list.substr(1, list.size() - 2));
    return list.size() > 1 && list.back() == ',' ? list.substr(0, list.size() - 1) : list;
  }
  return list;
}

Status file_error(std::string_view source, const std::string& cause) {
  return {Code::invalid_argument, (std::string(source) + ": " + cause).c_str()};
}

}  // namespace

Result<std::string> read_text(const char* path) {
  const File file(std::fopen(path, "rbe"));
  if (!file) return file_error(path, std::strerror(errno));
  std::string text;
  char piece[4096];
  while (text.size() <= kMaxFileBytes && !std::feof(file.get())) {
    const size_t size = std::fread(piece, 1, sizeof piece, file.get());
    if (std::ferror(file.get())) return file_error(path, std::strerror(errno));
    text.append(piece, size);
  }
  return text;
}

std::string normalize(std::string_view text) {
  std::string result;
  for (std::string_view word = take_word(text); !word.empty(); word = take_word(text)) {
    if (!result.empty()) result += ' ';
    // Not tolower, which follows the program's locale.
    for (const char c : word) result += c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  }
  return result;
}

std::string quote(std::string_view text) {
  constexpr size_t kShown = 48;
  std::string result = "'";
  for (const char c : text.substr(0, kShown)) result += c >= ' ' && c <= '~' ? c : '?';
  return result + (text.size() > kShown ? "...'" : "'");
}

std::string_view take_word(std::string_view& text) {
  text = trim(text);
  const std::string_view word = text.substr(0, text.find_first_of(kBlanks));
  text = trim(text.substr(word.size()));
  return word;
}

Lines::Lines(std::string_view text, std::string_view source) : rest_(text), source_(source) {
  if (text.size() > kMaxFileBytes) {
    status_ = file_error(source, "larger than the limit of " + std::to_string(kMaxFileBytes >> 20) + " MiB");
  }
}

bool Lines::next() {
  while (status_.ok() && !rest_.empty()) {
    ++number_;
    std::string_view line = rest_.substr(0, rest_.find_first_of("\r\n"));
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(rest_.substr(0, 2) == "\r\n" ? 2 : std::min<size_t>(1, rest_.size()));
    if (line.find('\0') != std::string_view::npos) {
      fail("holds a zero byte; save the file as UTF-8 text, not as UTF-16");
    } else if (line.size() > kMaxLineBytes) {
      fail("longer than the limit of " + std::to_string(kMaxLineBytes) + " bytes");
    } else {
      // Files that were joined, indented or saved twice have marks that are not the line's first.
      for (line = trim(line); line.substr(0, kByteOrderMark.size()) == kByteOrderMark;)
        line = trim(line.substr(kByteOrderMark.size()));
      const size_t hash = comment_start(line);
      line_ = trim(line.substr(0, hash));
      comment_ = hash == std::string_view::npos ? "" : trim(line.substr(hash + 1));
      if (!line_.empty()) return true;
    }
  }
  return false;
}

std::string Lines::place() const { return std::string(source_) + ":" + std::to_string(std::max(number_, 1)); }

void Lines::fail(const std::string& cause) {
  if (status_.ok()) status_ = file_error(place(), cause);
}

Fields::Fields(std::string_view text) {
  for (std::string_view word = take_word(text); !word.empty() && error_.empty(); word = take_word(text)) {
    while (goes_on(word, text.substr(0, text.find_first_of(kBlanks)))) {
      const std::string_view more = take_word(text);
      word = {word.data(), static_cast<size_t>(more.data() - word.data()) + more.size()};
    }
    const size_t equals = word.find('=');
    std::string key = normalize(word.substr(0, equals));
    if (equals == std::string_view::npos || equals == 0) {
      fail("expected key=value, with no blank around the '=', and found " + quote(word));
    } else if (find(key) != nullptr) {
      fail(quote(key) + " is given twice");
    } else if (fields_.size() == kMaxFields) {
      fail("more than " + std::to_string(kMaxFields) + " keys");
    } else {
      fields_.push_back({std::move(key), word.substr(equals + 1)});
    }
  }
}

Fields::Field* Fields::find(std::string_view key) {
  for (Field& field : fields_) {
    if (field.key == key) return &field;
  }
  return nullptr;
}

void Fields::require(std::string_view key) {
  if (missing_.empty() && find(key) == nullptr) missing_ = key;
}

std::optional<std::string_view> Fields::text(std::string_view key) {
  Field* field = find(key);
  if (field == nullptr) return std::nullopt;
  field->used = true;
  return field->value;
}

int64_t Fields::to_integer(std::string_view key, std::string_view digits) {
  int64_t value = 0;
  const char* last = digits.data() + digits.size();
  const auto [end, error] = std::from_chars(digits.data(), last, value);
  if (error != std::errc() || end != last) {
    fail(std::string(key) + ": " + quote(digits) +
         (error == std::errc::result_out_of_range ? " does not fit in 64 bits" : " is not a whole number"));
  }
  return value;
}

std::optional<int64_t> Fields::integer(std::string_view key) {
  const std::optional<std::string_view> value = text(key);
  if (!value) return std::nullopt;
  return to_integer(key, *value);
}

std::optional<Dims> Fields::list(std::string_view key) {
  const std::optional<std::string_view> value = text(key);
  if (!value) return std::nullopt;
  const std::string_view list = without_brackets(*value);
  // 1x3x8x8 is a list too, but 0x40 is more likely hexadecimal.
  const bool takes_x = list.find(',') == std::string_view::npos && normalize(list.substr(0, 2)) != "0x";
  Dims values;
  for (size_t first = 0; !list.empty() && first <= list.size();) {
    const size_t end = std::min(list.find_first_of(takes_x ? "xX" : ",", first), list.size());
    values.push_back(to_integer(key, trim(list.substr(first, end - first))));
    first = end + 1;
  }
  if (values.size() <= kMaxRank) return values;
  fail(std::string(key) + ": " + std::to_string(values.size()) + " values are more than the limit of " +
       std::to_string(kMaxRank));
  return Dims{};
}

std::optional<int> Fields::one_of(std::string_view key, const char* const* names, size_t count) {
  const std::optional<std::string_view> value = text(key);
  if (!value) return std::nullopt;
  const std::string wanted = normalize(*value);
  std::string known;
  for (size_t i = 0; i < count; ++i) {
    if (wanted == names[i]) return static_cast<int>(i);
    known.append(i == 0 ? "" : ", ").append(names[i]);
  }
  fail(std::string(key) + ": " + quote(*value) + " is not one of " + known);
  return std::nullopt;
}

void Fields::fail(const std::string& cause) {
  if (error_.empty()) error_ = cause;
}

std::string Fields::finish() const {
  if (!error_.empty()) return error_;
  // A misspelt key is both unexpected and missing, and the first says more.
  for (const Field& field : fields_) {
    if (!field.used) return "unexpected key " + quote(field.key);
  }
  return missing_.empty() ? "" : missing_ + "= is missing";
}

}  // namespace riffle::detail
