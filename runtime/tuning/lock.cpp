#include "tuning/lock.h"

#include <pthread.h>

namespace riffle::detail {
namespace {

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_once_t once = PTHREAD_ONCE_INIT;

void lock() { pthread_mutex_lock(&mutex); }
void unlock() { pthread_mutex_unlock(&mutex); }

}  // namespace

TuningLock::TuningLock() noexcept {
  pthread_once(&once, [] { pthread_atfork(lock, unlock, unlock); });
  lock();
}

TuningLock::~TuningLock() { unlock(); }

}  // namespace riffle::detail
