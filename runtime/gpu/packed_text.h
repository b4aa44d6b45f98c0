// GPU kernels are stored as text, which packs to about a fifth. The format is a plain LZ77 of Riffle's own,
// so that programs need no library to read it: a byte below 128 is followed by that many literal bytes, and
// any other by the two-byte distance back to `byte - 128 + kShortestMatch` bytes to repeat. A zero ends it.
#pragma once

#include <string>

namespace riffle::detail::gpu {

inline constexpr size_t kShortestMatch = 4;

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
  return text;
}

}  // namespace riffle::detail::gpu
