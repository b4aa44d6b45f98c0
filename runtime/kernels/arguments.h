// The argument list of a generated kernel.
#pragma once

#include <cstdint>

#include "kernels/variant.h"

namespace riffle::detail {

// Halide's halide_buffer_t, declared here to keep Halide out of the dispatcher's build.
// schedules/halide/internals.cpp checks it.
struct KernelBuffer {
  struct Dimension {
    int32_t min, extent, stride;
    uint32_t flags;
  };

  static constexpr uint8_t kSigned = 0, kUnsigned = 1, kFloat = 2;

  uint64_t device;
  const void* device_interface;
  const void* host;
  uint64_t flags;
  uint8_t type_code, type_bits;
  uint16_t type_lanes;
  int32_t dimensions;
  const Dimension* dimension;
  void* padding;
};

// A GPU kernel's host code tells the kind of each argument of the device's code: its size, or this.
inline constexpr char kBufferKind = 'b';
// It also tells each one's place among the scalars, or that it is the next in a struct of the others.
using Origin = int16_t;
inline constexpr Origin kComputed = -1;

// It points into itself and to `scalars`, whose values may change between calls.
class KernelArguments {
 public:
  KernelArguments(const Variant& variant, const int32_t* scalars, const int32_t* table,
                  void* launcher = nullptr)
      : entry_(variant.entry), launcher_(launcher), scalars_(scalars) {
    table_dimensions_[0] = {0, table_row(variant), 1, 0};
    table_dimensions_[1] = {0, kOperands, table_row(variant), 0};
    constexpr uint8_t kFloat = KernelBuffer::kFloat;
    const uint8_t code =
        variant.number == Number::f32 || variant.number == Number::f64 ? kFloat : KernelBuffer::kUnsigned;
    const auto bits = static_cast<uint8_t>(8 * variant.width);
    const auto sum_bits = static_cast<uint8_t>(8 * width_of(accumulator_of(variant.number)));
    const auto describe = [&](int operand, uint8_t type_code, uint8_t type_bits) {
      dimensions_[operand] = {0, 1, 1, 0};
      buffers_[operand] = {0, nullptr, this, 0, type_code, type_bits, 1, 1, &dimensions_[operand], nullptr};
      return &buffers_[operand];
    };
    // An unused buffer only has to have the right type.
    const bool backward = variant.algorithm == Algorithm::backward;
    KernelBuffer* const out = describe(kOut, code, static_cast<uint8_t>(8 * variant.width_in(kOut)));
    KernelBuffer* const in =
        variant.algorithm == Algorithm::sum ? describe(kIn, kFloat, sum_bits) : describe(kIn, code, bits);
    const bool has_slope = variant.slope != Slope::none || variant.converted_width != 0;
    KernelBuffer* const slope = variant.wide_slopes ? describe(kSlope, kFloat, 32)
                                : has_slope         ? describe(kSlope, code, bits)
                                                    : out;
    const bool reads_two = backward || variant.other_ways == OtherWays::second_input || variant.is_skewed();
    KernelBuffer* const grad = reads_two ? describe(kGrad, code, bits) : slope;
    table_ = {0,
              nullptr,
              table == nullptr ? static_cast<const void*>(this) : table,
              0,
              KernelBuffer::kSigned,
              32,
              1,
              2,
              table_dimensions_,
              nullptr};

    void** next = list_;
    if (launcher != nullptr) *next++ = static_cast<void*>(&launcher_);
    for (KernelBuffer* input : {in, slope, grad, &table_}) *next++ = input;
    *next++ = static_cast<void*>(&scalars_);
    for (int i = 0; i < kTerms && variant.algorithm == Algorithm::convert; ++i) {
      *next++ = describe(kFirstTerm + i, kFloat, 32);
      buffers_[kFirstTerm + i].dimension = &dimensions_[kSlope];  // they share its index
    }
    *next++ = out;
    if (backward) *next = describe(kSums, kFloat, sum_bits);
    if (variant.is_skewed()) *next = describe(kOutputElements, code, bits);
  }
  KernelArguments(const KernelArguments&) = delete;
  KernelArguments& operator=(const KernelArguments&) = delete;
  ~KernelArguments() = default;

  void set_extent(int operand, int32_t elements) { dimensions_[operand].extent = elements; }
  void set_host(int operand, const void* pointer) { buffers_[operand].host = pointer; }
  void set_device(int operand, uint64_t handle) { buffers_[operand].device = handle; }

  // False if the kernel was built with assertions, and one failed.
  bool call() { return entry_(list_) == 0; }

 private:
  int (*entry_)(void**);
  void* launcher_;
  const int32_t* scalars_;
  KernelBuffer buffers_[kBuffers];
  KernelBuffer table_;
  KernelBuffer::Dimension dimensions_[kBuffers], table_dimensions_[2];
  void* list_[kBuffers + 3];  // with the launcher, the table and the scalars
};

}  // namespace riffle::detail
