// Buffers that are too large for a stack. The process has a fixed set, so that a call allocates nothing, and
// the system gives each its pages on first use. Nobody waits for one: a call that gets none takes another
// way.
#pragma once

#include <atomic>
#include <cstdint>

namespace riffle::detail::cpu {

inline constexpr int kLentBytes = 128 << 10;
inline constexpr int kLentBuffers = 64;

// A call's buffers, one for each of its threads: all of them, or none. With no threads it touches nothing
// shared.
class Loan {
 public:
  explicit Loan(int threads);
  ~Loan();
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  bool is_granted() const { return lent_ != 0; }

  // One of a granted loan's, for as long as a task runs. It starts on a cache line.
  class Buffer {
   public:
    explicit Buffer(Loan& loan);
    ~Buffer();
    Buffer(const Buffer&) = delete;
    Buffer& operator=(const Buffer&) = delete;

    char* bytes() const;

   private:
    Loan& loan_;
    uint64_t bit_;
  };

 private:
  // Each has a bit for each buffer.
  uint64_t lent_;
  std::atomic<uint64_t> idle_;
};

}  // namespace riffle::detail::cpu
