// What planning decides, and so what the tuner varies and a tuning entry records.
#pragma once

#include "kernels/variant.h"

namespace riffle::detail {

// Null or 0 leaves a decision to the rules. Every value within kParameters' limits gives the right result.
struct Choice {
  const Variant* variant = nullptr;
  int in_run = 0;    // CPU: contiguous input bytes that a strip aims for
  int out_run = 0;   // CPU: likewise in the output
  int order = 0;     // LoopOrder
  int store = 0;     // CPU: StoreMode
  int prefetch = 0;  // CPU: PrefetchMode
  int group = 0;     // GPU: threads in a block, for the kernels that take any number
};

enum LoopOrder : int { kInputOrder = 1, kOutputOrder = 2 };
// kPrefetched is direct too, and each cell first prefetches the lines that it stores to. kStreamed goes
// past the caches from the stage, and kStreamedCells straight from the kernel's registers. With kCopied, the
// C library copies each row in the kernel's place.
enum StoreMode : int {
  kDirect = 1,
  kStaged = 2,
  kStreamed = 3,
  kPrefetched = 4,
  kStreamedCells = 5,
  kCopied = 6
};
constexpr bool is_streamed(int store) { return store == kStreamed || store == kStreamedCells; }
enum PrefetchMode : int { kNoPrefetch = 1, kPrefetchInput = 2, kPrefetchBoth = 3 };

inline constexpr int kMostRunBytes = 1 << 20;

struct Parameter {
  const char* name;
  int Choice::*member;
  int most;
};
inline constexpr Parameter kParameters[] = {
    {"in_run", &Choice::in_run, kMostRunBytes},     {"out_run", &Choice::out_run, kMostRunBytes},
    {"order", &Choice::order, kOutputOrder},        {"store", &Choice::store, kCopied},
    {"prefetch", &Choice::prefetch, kPrefetchBoth}, {"group", &Choice::group, 1024},
};

}  // namespace riffle::detail
