// A guard against the floating-point modes of the calling program.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace riffle::detail {

// While it lives, this thread rounds to nearest, keeps subnormals and traps nothing. <cfenv> would do the
// same, in more time than a small call takes.
class DefaultArithmetic {
 public:
  explicit DefaultArithmetic(bool needed = true) : saved_(needed ? read() : kDefault) {
    if (differs()) write((saved_ & ~kModes) | kDefault);
  }
  ~DefaultArithmetic() {
    if (differs()) write(saved_);
  }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;

 private:
  bool differs() const { return (saved_ & kModes) != kDefault; }

#if defined(__x86_64__)
  static constexpr uint64_t kModes = 0xffc0;    // MXCSR: FTZ, rounding, the traps' masks, DAZ
  static constexpr uint64_t kDefault = 0x1f80;  // every trap masked
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t control) { _mm_setcsr(static_cast<unsigned>(control)); }
#else
  static constexpr uint64_t kModes = 0x5c89f00;  // FPCR: AHP, FZ, rounding, FZ16, the traps
  static constexpr uint64_t kDefault = 0;
  static uint64_t read() {
    uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control;
  }
  static void write(uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control)); }
#endif
  uint64_t saved_;
};

}  // namespace riffle::detail
