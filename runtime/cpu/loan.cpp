#include "cpu/loan.h"

#include <cassert>

#include "cpu/machine.h"

namespace riffle::detail::cpu {
namespace {

alignas(kLineBytes) char buffers[kLentBuffers][kLentBytes];
std::atomic<uint64_t> unlent{~uint64_t{0}};
static_assert(kLentBuffers == 64, "a bit for each");

// Clears the set's lowest `count` bits and gives them, or 0 if it has fewer.
uint64_t take(std::atomic<uint64_t>& set, int count) {
  uint64_t before = set.load();
  while (__builtin_popcountll(before) >= count) {
    uint64_t after = before;
    for (int i = 0; i < count; ++i) after &= after - 1;
    if (set.compare_exchange_weak(before, after)) return before ^ after;
  }
  return 0;
}

}  // namespace

Loan::Loan(int threads) : lent_(threads > 0 ? take(unlent, threads) : 0), idle_(lent_) {}
Loan::~Loan() {
  if (is_granted()) unlent |= lent_;
}

Loan::Buffer::Buffer(Loan& loan) : loan_(loan), bit_(take(loan.idle_, 1)) {
  assert(bit_ != 0 && "no more tasks run at once than the call has threads");
}
Loan::Buffer::~Buffer() { loan_.idle_ |= bit_; }

char* Loan::Buffer::bytes() const { return buffers[__builtin_ctzll(bit_)]; }

}  // namespace riffle::detail::cpu
