// GPU kernels are stored as packed text. The format is Riffle's own, so that programs need no library to read
// it. First the temporaries are renumbered, so that code which repeats is the same text. Then comes a plain
// LZ77, whose tokens are these bytes:
//   0                  the end
//   below kResumed     so many literal bytes follow
//   kResumed + n       n bytes repeat, from as far back as the last match did
//   kMatch + n         kShortestMatch + n bytes repeat, from the two-byte distance that follows
#pragma once

#include <algorithm>
#include <iterator>
#include <string>

namespace riffle::detail::gpu {

inline constexpr size_t kResumed = 64, kMatch = 128, kShortestMatch = 4;

enum class Numbering { relative, absolute };

// A temporary is _12 in OpenCL C, and %r12, param_12 or the like in PTX. Its number is told as a difference:
// from the highest so far with the same letter before it, if that is near, and otherwise from the number that
// last stood at that place of such a line. In unrolled code both repeat.
class Temporaries {
 public:
  // Of the text between the numbers.
  void pass(char c) {
    context_ = c == '\n' ? 0 : (context_ * 131 + c) % std::size(last_);
    letter_ = c & 127;
  }

  int to_relative(int number) {
    const int near = fold(number - highest_[letter_]);
    const int code = near <= kNear ? 2 * near : 2 * fold(number - last_[context_]) + 1;
    remember(number);
    return code;
  }
  int to_absolute(int code) {
    const int number = (code % 2 == 0 ? highest_[letter_] : last_[context_]) + unfold(code / 2);
    remember(number);
    return number;
  }

 private:
  static constexpr int kNear = 16;

  // 0, 1, -1, 2 become 0, 1, 2, 3.
  static int fold(int difference) { return difference > 0 ? 2 * difference - 1 : -2 * difference; }
  static int unfold(int folded) { return folded % 2 == 0 ? -folded / 2 : (folded + 1) / 2; }
  void remember(int number) {
    last_[context_] = number;
    highest_[letter_] = std::max(highest_[letter_], number);
  }

  int highest_[128] = {}, last_[1021] = {};
  size_t context_ = 0;
  int letter_ = 0;
};

inline std::string renumber(const std::string& text, Numbering wanted) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  Temporaries temporaries;
  std::string result;
  size_t at = 0;
  const auto copy = [&] {
    if (!is_digit(text[at])) temporaries.pass(text[at]);
    result += text[at++];
  };
  while (at < text.size()) {
    const bool starts_name = text[at] == '%' || (text[at] == '_' && at > 0 && !is_digit(text[at - 1]));
    copy();
    if (!starts_name) continue;
    while (is_letter(text[at])) copy();
    if (!is_digit(text[at])) continue;
    int given = 0;
    while (is_digit(text[at])) given = 10 * given + (text[at++] - '0');
    result += std::to_string(wanted == Numbering::relative ? temporaries.to_relative(given)
                                                           : temporaries.to_absolute(given));
  }
  return result;
}

inline std::string unpack(const char* packed) {
  std::string text;
  size_t distance = 0;
  for (const auto* next = reinterpret_cast<const unsigned char*>(packed); *next != 0;) {
    const size_t token = *next++;
    if (token < kResumed) {
      text.append(next, next + token);
      next += token;
      continue;
    }
    if (token >= kMatch) {
      distance = next[0] + size_t{256} * next[1];
      next += 2;
    }
    const size_t length = token >= kMatch ? token - kMatch + kShortestMatch : token - kResumed;
    for (size_t i = 0; i < length; ++i) text += text[text.size() - distance];
  }
  return renumber(text, Numbering::absolute);
}

}  // namespace riffle::detail::gpu
