// GPU kernels are stored as packed text. The format is Riffle's own, so that programs need no library to read
// it. First the temporaries are renumbered, so that code which repeats is the same text. Then comes a plain
// LZ77: a byte below 128 is followed by that many literal bytes, and any other by the two-byte distance back
// to `byte - 128 + kShortestMatch` bytes to repeat. A zero ends it.
#pragma once

#include <algorithm>
#include <string>

namespace riffle::detail::gpu {

inline constexpr size_t kShortestMatch = 4;

enum class Numbering { relative, absolute };

// A temporary is _12 in OpenCL C, and %r12 or the like in PTX. Relative to the highest number so far with the
// same letter before it, 2n stands for n less, and 2n - 1 for n more.
inline std::string renumber(const std::string& text, Numbering wanted) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  int highest[128] = {};
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const bool starts_name = text[at] == '%' || (text[at] == '_' && at > 0 && text[at - 1] < '0');
    result += text[at++];
    if (!starts_name) continue;
    while (is_letter(text[at])) result += text[at++];
    if (!is_digit(text[at])) continue;
    int& most = highest[static_cast<unsigned char>(text[at - 1])];
    int given = 0;
    while (is_digit(text[at])) given = 10 * given + (text[at++] - '0');
    const int number = wanted == Numbering::relative ? given
                       : given % 2 == 0              ? most - given / 2
                                                     : most + (given + 1) / 2;
    result += std::to_string(wanted == Numbering::absolute ? number
                             : number > most               ? 2 * (number - most) - 1
                                                           : 2 * (most - number));
    most = std::max(most, number);
  }
  return result;
}

inline std::string unpack(const char* packed) {
  std::string text;
  for (const auto* next = reinterpret_cast<const unsigned char*>(packed); *next != 0;) {
    const size_t token = *next++;
    if (token < 128) {
      text.append(next, next + token);
      next += token;
    } else {
      const size_t distance = next[0] + size_t{256} * next[1];
      for (size_t left = token - 128 + kShortestMatch; left > 0; --left) text += text[text.size() - distance];
      next += 2;
    }
  }
  return renumber(text, Numbering::absolute);
}

}  // namespace riffle::detail::gpu
