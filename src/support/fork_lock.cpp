#include "support/fork_lock.hpp"

#include <pthread.h>

namespace ferry::detail {

std::unique_lock<std::mutex> hold_off_fork() {
  static constinit std::mutex mutex;
  constexpr auto unlock = [] { mutex.unlock(); };
  [[maybe_unused]] static const int registered = pthread_atfork([] { mutex.lock(); }, unlock, unlock);
  return std::unique_lock(mutex);
}

}  // namespace ferry::detail
