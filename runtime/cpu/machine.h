// What the planner knows of a processor. It is a value, so that any machine's plans can be made on any other.
#pragma once

#include <cstdint>
#include <string>

#include "kernels/variant.h"
#include "riffle/status.h"

namespace riffle::detail::cpu {

inline constexpr int kLineBytes = 64;

enum class Maker : uint8_t { amd, intel, other };

struct Machine {
  Maker maker;
  Target lowest, highest;                         // the levels that may run
  bool permutes_bytes;                            // AVX-512 VBMI, which Skylake and Cascade Lake lack
  int64_t first_level_bytes, second_level_bytes;  // one core's caches for data
  int64_t last_level_bytes;                       // the cache that a core shares with its neighbours
  // AVX-512 FP16. It counts as part of the level avx512, which tuning files have in their keys.
  bool has_fp16 = false;

  bool runs(const Variant& v) const {
    if (v.target == Target::avx512_fp16) return has_fp16 && highest == Target::avx512;
    return v.target >= lowest && v.target <= highest &&
           (permutes_bytes || v.target != Target::avx512 || v.family != Family::block);
  }
};

// Its levels are the processor's and the OS's, capped by RIFFLE_MAX_ISA.
const Machine& this_machine();
// Not ok if RIFFLE_MAX_ISA names no level.
const Status& machine_status();

std::string processor_name();

}  // namespace riffle::detail::cpu
