#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <memory_resource>
#include <new>
#include <span>
#include <vector>

#include "support/address.hpp"

namespace ferry::test::sequences {

using detail::address;
using detail::address_of;
using detail::bytes_at;
using detail::interval;

/// The contents of a pool: one side's whole state.
using Memory = std::vector<std::uint8_t>;

/// Holds all of a structure, map nodes included, so that its state can be saved, compared and put back as bytes.
class Pool final : public std::pmr::memory_resource {
 public:
  /// With no gap, arrays touch, and ferry joins them.
  explicit Pool(std::size_t gap) : gap_(gap), storage_(capacity) {}

  template <class T>
  T* make(int count) {
    const auto size = static_cast<std::size_t>(count);
    T* const first = static_cast<T*>(allocate(size * sizeof(T), alignof(T)));
    std::uninitialized_value_construct_n(first, size);
    return first;
  }

  [[nodiscard]] std::span<const interval> arrays() const { return arrays_; }
  [[nodiscard]] interval used() const { return {address_of(storage_.data()), address_of(storage_.data()) + used_}; }
  [[nodiscard]] std::size_t offset_of(address byte) const { return byte - used().begin; }

  [[nodiscard]] bool has_in_one_array(interval bytes) const {
    const auto after = std::ranges::upper_bound(arrays_, bytes.begin, {}, &interval::begin);
    return after != arrays_.begin() && bytes.begin <= bytes.end && bytes.end <= (after - 1)->end;
  }

  [[nodiscard]] Memory save() const { return {storage_.data(), storage_.data() + used_}; }
  void restore(const Memory& saved) { std::memcpy(storage_.data(), saved.data(), saved.size()); }

 private:
  static constexpr std::size_t capacity = 1 << 16;

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    const address first = detail::align_up(used().end + gap_, alignment);
    used_ = offset_of(first) + bytes;
    if (used_ > capacity) throw std::bad_alloc();
    arrays_.push_back({first, first + bytes});
    return bytes_at(first);
  }
  void do_deallocate(void* /*memory*/, std::size_t /*bytes*/, std::size_t /*alignment*/) override {}
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::size_t gap_;
  Memory storage_;
  std::size_t used_ = 0;
  std::vector<interval> arrays_;
};

}  // namespace ferry::test::sequences
