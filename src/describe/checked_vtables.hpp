#pragma once

#include <array>
#include <atomic>
#include <cstddef>

#include "support/address.hpp"

namespace ferry::detail {

/// The words that have proved to be host vtable pointers, which takes too long to find out for each object. Any thread
/// may use it, without locks. When it is full it takes no more.
class checked_vtables {
 public:
  struct entry {
    std::atomic<address> word = 0;

    /// Where its class was last found in a hierarchy.
    std::atomic<std::size_t> hint = 0;
  };

  entry* find(address word) {
    for (std::size_t step = 0; step != most_steps; ++step) {
      entry& next = at(word, step);
      const address held = next.word.load(std::memory_order_relaxed);
      if (held == 0) break;
      if (held == word) return &next;
    }
    return nullptr;
  }

  void add(address word) {
    for (std::size_t step = 0; step != most_steps; ++step) {
      address held = 0;
      if (at(word, step).word.compare_exchange_strong(held, word) || held == word) return;
    }
  }

 private:
  static constexpr std::size_t most_steps = 64;

  /// No two vtables are closer than a header and an entry.
  entry& at(address word, std::size_t step) { return entries_[((word / 16) + step) % entries_.size()]; }

  std::array<entry, 4096> entries_ = {};
};

}  // namespace ferry::detail
