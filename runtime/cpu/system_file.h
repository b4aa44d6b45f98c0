// The small files in which Linux describes the machine.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace riffle::detail::cpu {

struct Numbers {
  uint64_t first = 0, second = 0;
};

// Those at the start of the file; 0 where there is none, or a negative one.
inline Numbers read_numbers(const char* path) {
  char text[64] = {};
  if (std::FILE* file = std::fopen(path, "re")) {
    if (std::fgets(text, sizeof text, file) == nullptr) text[0] = '\0';
    (void)std::fclose(file);
  }
  char* rest = nullptr;
  const uint64_t first = text[0] == '-' ? 0 : std::strtoull(text, &rest, 0);
  return {first, first == 0 ? 0 : std::strtoull(rest, nullptr, 0)};
}

}  // namespace riffle::detail::cpu
