// What this processor and this process offer.
#pragma once

#include <cstdint>
#include <string>

#include "planning/variant.h"
#include "riffle/status.h"

namespace riffle::detail::cpu {

struct Processor {
  Target lowest, highest;  // the levels that may run: the processor's and the OS's, capped by RIFFLE_MAX_ISA
  int64_t cache_bytes;     // of the last level, as far as one core gains from it
  bool permutes_bytes;     // AVX-512 VBMI, which Skylake and Cascade Lake lack
  Status status;           // not ok if RIFFLE_MAX_ISA names no level

  bool runs(const Variant& v) const {
    return v.target >= lowest && v.target <= highest &&
           (permutes_bytes || v.target != Target::avx512 || v.family != Family::block);
  }
};

const Processor& processor();

std::string processor_name();

// Those in the calling thread's affinity mask, and no more than the control group's quota pays for.
int usable_cores();

// While it lives, this thread rounds to nearest and keeps subnormals, whatever the caller had set.
class ExactArithmetic {
 public:
  explicit ExactArithmetic(bool needed) : saved_(needed ? read() : 0) {
    if ((saved_ & kInexactModes) != 0) write(saved_ & ~kInexactModes);
  }
  ~ExactArithmetic() {
    if ((saved_ & kInexactModes) != 0) write(saved_);
  }
  ExactArithmetic(const ExactArithmetic&) = delete;
  ExactArithmetic& operator=(const ExactArithmetic&) = delete;

 private:
  static uint64_t read();
  static void write(uint64_t control);

#if defined(__x86_64__)
  static constexpr uint64_t kInexactModes = 0xe040;  // MXCSR: FTZ, rounding, DAZ
#else
  static constexpr uint64_t kInexactModes = 0x5c80000;  // FPCR: AHP, FZ, rounding, FZ16
#endif
  uint64_t saved_;
};

}  // namespace riffle::detail::cpu
