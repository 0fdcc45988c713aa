#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>

#include "support/address.hpp"
#include "support/storage.hpp"

namespace ferry::detail::downloading {

/// `download` keeps track of the device's address space in pages of this size.
inline constexpr int page_bits = 16;
inline constexpr std::size_t page_size = std::size_t{1} << page_bits;

constexpr address page_of(address place) { return place & ~(page_size - 1); }

/// A pointer for each page of the address space, null until it is set. Any thread may use it, without locks.
template <class T>
class page_table {
 public:
  explicit page_table(storage& memory) : memory_(&memory), root_(make_node()) {}

  [[nodiscard]] T* find(address place) const {
    return place > address_mask ? nullptr : descend<top_shift>(root_, place);
  }

  /// Sets the page's pointer unless it has one already, and returns the one it has.
  T* emplace(address place, T* value) {
    void* at = root_;
    for (int shift = top_shift; shift != page_bits; shift -= level_bits) {
      const std::atomic_ref<void*> next = entry(at, place, shift);
      at = next.load(std::memory_order_acquire);
      if (at == nullptr) at = install(next, make_node());
    }
    return static_cast<T*>(install(entry(at, place, page_bits), value));
  }

  /// Calls `use(page's address, T&)` in ascending order. Not while others add.
  template <class Use>
  void for_each(const Use& use) const {
    visit(root_, 0, top_shift, use);
  }

 private:
  static constexpr int level_bits = 8;
  static constexpr std::size_t fan_out = std::size_t{1} << level_bits;
  static constexpr int top_shift = address_bits - level_bits;
  static_assert((address_bits - page_bits) % level_bits == 0);

  static std::atomic_ref<void*> entry(void* node, address place, int shift) {
    return std::atomic_ref(static_cast<void**>(node)[(place >> shift) % fan_out]);
  }

  /// A loop would not be unrolled.
  template <int Shift>
  static T* descend(void* node, address place) {
    void* const child = entry(node, place, Shift).load(std::memory_order_acquire);
    if constexpr (Shift == page_bits) {
      return static_cast<T*>(child);
    } else {
      return child != nullptr ? descend<Shift - level_bits>(child, place) : nullptr;
    }
  }

  static void* install(std::atomic_ref<void*> place, void* value) {
    void* earlier = nullptr;
    return place.compare_exchange_strong(earlier, value) ? value : earlier;
  }

  void* make_node() {
    const std::span<void*> node = memory_->take<void*>(fan_out);
    std::ranges::fill(node, nullptr);
    return static_cast<void*>(node.data());
  }

  template <class Use>
  static void visit(void* node, address first, int shift, const Use& use) {
    for (address i = 0; i != fan_out; ++i) {
      void* const child = static_cast<void**>(node)[i];
      if (child == nullptr) continue;
      if (shift == page_bits) {
        use(first + (i << shift), *static_cast<T*>(child));
      } else {
        visit(child, first + (i << shift), shift - level_bits, use);
      }
    }
  }

  storage* memory_;
  void* root_;
};

}  // namespace ferry::detail::downloading
