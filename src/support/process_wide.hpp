#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <new>

#include "support/libraries.hpp"

namespace ferry::detail {

/// The process's one T. It is never destroyed, so it serves mirrors in statics, and exit waits for nothing.
template <class T>
T& immortal() {
  alignas(T) static std::array<std::byte, sizeof(T)> place;
  keep_ferry_loaded();
  static T* const made = new (place.data()) T();
  return *made;
}

/// As `immortal`, but a forked child starts afresh: the parent's threads, and any locks they held, do not come along.
template <class T>
T& process_wide() {
  struct holder {
    T value;
    holder* parents = nullptr;  // Keeps what a child inherited reachable.
  };
  static std::atomic<holder*> current = nullptr;
  static holder* inherited = nullptr;

  holder* found = current.load(std::memory_order_acquire);
  if (found == nullptr) [[unlikely]] {
    keep_ferry_loaded();
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
      if (holder* const old = current.exchange(nullptr)) inherited = old;
    });
    auto fresh = std::make_unique<holder>();
    fresh->parents = inherited;
    if (current.compare_exchange_strong(found, fresh.get())) found = fresh.release();
  }
  return found->value;
}

}  // namespace ferry::detail
