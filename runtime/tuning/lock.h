// The one lock over the trace and the tuning entries.
#pragma once

namespace riffle::detail {

// fork() waits for it, so that a child never inherits it held or its data half changed. The mutex has no
// destructor, so calls made while the program exits still work.
class TuningLock {
 public:
  TuningLock() noexcept;
  ~TuningLock();
  TuningLock(const TuningLock&) = delete;
  TuningLock& operator=(const TuningLock&) = delete;
};

}  // namespace riffle::detail
