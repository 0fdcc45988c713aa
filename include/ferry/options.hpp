#pragma once

#include <cstddef>
#include <initializer_list>

#include <ferry/memory_resource.hpp>

namespace ferry {

namespace detail {

class linkable;

}  // namespace detail

template <class T>
class mirror;

/// The mirrors that `options::links_into` names. It owns none of them.
class link_targets {
 public:
  static constexpr std::size_t most = 32;

  struct target {
    template <class T>
    target(const mirror<T>& other) : copy(other.core().for_links()) {}  // NOLINT(google-explicit-constructor)
    template <class T>
    target(const mirror<T>&& temporary) = delete;

    const detail::linkable* copy;
  };

  link_targets() = default;
  link_targets(std::initializer_list<target> mirrors) {
    for (const target other : mirrors) push_back(other);
  }

  /// A call that is given more than `most` throws `bad_count`.
  void push_back(target other) {
    if (other.copy == nullptr) return;
    if (size_ < most) copies_[size_] = other.copy;
    ++size_;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const detail::linkable* operator[](std::size_t index) const { return copies_[index]; }

 private:
  const detail::linkable* copies_[most] = {};
  std::size_t size_ = 0;
};

/// The last argument of `upload`, `download` and `audit`. A mirror keeps its options for all later calls.
struct options {
  /// Where the copy lives.
  memory_resource* memory = device_memory();

  /// Null: each call waits for the device's earlier work and is complete on return. Otherwise calls are ordered on it.
  stream_t stream = nullptr;

  /// The most threads that one call uses, the caller included. 0: FERRY_THREADS, or one for each usable CPU.
  int threads = 0;

  /// Extra room from which kernels allocate through `mirror::arena()`.
  std::size_t spare_bytes = 0;

  /// Mirrors on the same device, into which an `m.link` may lead. Their device memory lives as long as the new mirror.
  link_targets links_into = {};
};

}  // namespace ferry
