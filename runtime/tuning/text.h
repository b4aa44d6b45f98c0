// What case files and tuning files share: reading, lines, letter case and `key=value` fields.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "riffle/status.h"
#include "riffle/tensor.h"

namespace riffle::detail {

inline constexpr size_t kMaxFileBytes = size_t{4} << 20;
inline constexpr size_t kMaxLineBytes = size_t{16} << 10;

struct CloseFile {
  void operator()(std::FILE* file) const { (void)std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// Stops reading once the file is past kMaxFileBytes.
Result<std::string> read_text(const char* path);

// Lower case, with one space between words: the form in which names and keys are compared.
std::string normalize(std::string_view text);
// In quotes, short and printable, for a message.
std::string quote(std::string_view text);
// Removes the first word from `text`, with the blanks around it.
std::string_view take_word(std::string_view& text);

// The lines of a text that hold more than a comment. Lines end in LF, CRLF or CR, and may start with a BOM.
class Lines {
 public:
  Lines(std::string_view text, std::string_view source);

  // False at the end, and after an error.
  bool next();
  std::string_view text() const { return line_; }
  std::string_view comment() const { return comment_; }
  std::string place() const;  // "source:line"

  void fail(const std::string& cause);
  const Status& status() const { return status_; }

 private:
  std::string_view rest_, source_, line_, comment_;
  int number_ = 0;
  Status status_;
};

// The `key=value` pairs of a line. The first mistake is kept for finish(), so callers read straight through.
class Fields {
 public:
  explicit Fields(std::string_view text);

  void require(std::string_view key);
  std::optional<std::string_view> text(std::string_view key);
  std::optional<int64_t> integer(std::string_view key);
  std::optional<Dims> list(std::string_view key);
  // The value's position among `names`.
  std::optional<int> one_of(std::string_view key, const char* const* names, size_t count);
  template <class Enum, size_t kCount>
  Enum one_of(std::string_view key, const char* const (&names)[kCount], Enum otherwise) {
    const std::optional<int> index = one_of(key, names, kCount);
    return index ? static_cast<Enum>(*index) : otherwise;
  }

  void fail(const std::string& cause);
  // The first mistake, counting a key that nothing asked for. Empty if there is none.
  std::string finish() const;

 private:
  struct Field {
    std::string key;
    std::string_view value;
    bool used = false;
  };

  Field* find(std::string_view key);
  int64_t to_integer(std::string_view key, std::string_view digits);

  std::vector<Field> fields_;
  std::string error_;
  std::string missing_;
};

}  // namespace riffle::detail
