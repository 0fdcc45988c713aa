#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "support/address.hpp"
#include "support/intervals.hpp"
#include "support/mappings.hpp"
#include "support/spin_mutex.hpp"

namespace ferry::detail {

/// The host memory that one call may touch without a fault. It costs nothing to make, and asks the kernel once about
/// each mapping. Any thread may ask, under a lock: for a question about each array, use a `mapping_window`.
class mapped_memory {
 public:
  /// The mappings that allow `wanted`, from the one that holds the first of `bytes` on, as far as `bytes` need them.
  /// Empty, at that first byte, if there is none.
  [[nodiscard]] interval covering(interval bytes, permission wanted) const;

  /// The whole readable stretch that holds `place`; empty, at `place`, if there is none.
  [[nodiscard]] interval around(address place) const;

  /// How many bytes can be read from `place` on.
  [[nodiscard]] std::size_t readable_from(address place) const {
    return covering({place, UINTPTR_MAX}, permission::read).end - place;
  }

  [[nodiscard]] bool allows(interval bytes, permission wanted) const {
    return bytes.begin <= bytes.end && covers(covering(bytes, wanted), bytes);
  }
  [[nodiscard]] bool readable(address place, std::size_t bytes) const {
    return allows({place, place + bytes}, permission::read);
  }
  [[nodiscard]] bool writable(address place, std::size_t bytes) const {
    return allows({place, place + bytes}, permission::write);
  }

  /// The mappings that have been asked about so far, in order.
  [[nodiscard]] std::vector<mapping> seen() const;

 private:
  mapping at(address place, permission wanted) const;

  mutable spin_mutex mutex_;
  mutable mapping_finder finder_;
  mutable std::vector<mapping> seen_;  ///< Ascending.
};

/// One thread's way to ask about many arrays: nearly always a comparison or two.
class mapping_window {
 public:
  mapping_window(const mapped_memory& memory, permission wanted) : memory_(&memory), wanted_(wanted) {}

  /// Says yes only for the mapping of the last answer.
  [[nodiscard, gnu::always_inline]] bool shows(address first, std::size_t bytes) const {
    const std::size_t offset = first - last_.begin;
    return offset < last_.size() && bytes <= last_.size() - offset;
  }

  /// `bytes` is not 0.
  [[gnu::always_inline]] bool allows(address first, std::size_t bytes) {
    return shows(first, bytes) || recalls(first, bytes) || asks(first, bytes);
  }

  /// Says yes only for mappings that it has met.
  bool recalls(address first, std::size_t bytes) {
    last_ = recent_for(first);
    return shows(first, bytes);
  }

  /// The mapping of the last answer that was yes.
  [[nodiscard]] interval last() const { return last_; }

 private:
  /// glibc gives each thread heaps of this size.
  static constexpr int heap_bits = 26;

  interval& recent_for(address place) { return recent_[(place >> heap_bits) % recent_.size()]; }
  bool asks(address first, std::size_t bytes);

  interval last_ = {};
  const mapped_memory* memory_;
  permission wanted_;
  std::array<interval, 61> recent_ = {};
};

}  // namespace ferry::detail
