#pragma once

// Mutexes and condition variables belong to the host's threads, so they are skipped.

#include <pthread.h>

#include <ferry/detail/cuda_types.hpp>
#include <ferry/detail/std/container.hpp>

namespace ferry::detail {

template <one_of<std::mutex, std::recursive_mutex, std::timed_mutex, std::recursive_timed_mutex, std::shared_mutex,
                 std::shared_timed_mutex, std::condition_variable, pthread_mutex_t, pthread_rwlock_t, pthread_cond_t>
              T>
struct builtin<T> : sealed_type {
  static constexpr bool lock = true;

  static void describe(members& m, const T& object) {
    access::scope_of(m).listener().list({&lock_role, __builtin_addressof(object), nullptr, sizeof(T), location{}});
  }
};

}  // namespace ferry::detail
