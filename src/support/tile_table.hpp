#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace ferry::detail {

/// A hash table by the number of a tile of addresses. It is kept sparse, so that a search is nearly always one step.
template <class T>
class tile_table {
  static constexpr std::size_t vacant = SIZE_MAX;

  struct slot {
    std::size_t number = vacant;
    T value = {};
  };

 public:
  /// For searching, until another is added. A loop keeps it in registers.
  struct searcher {
    const slot* slots;
    int shift;

    /// Multiplying by the golden ratio spreads consecutive numbers evenly.
    [[nodiscard, gnu::always_inline]] std::size_t index_for(std::size_t number) const {
      std::size_t index = (number * 0x9E3779B97F4A7C15) >> shift;
      while (slots[index].number != number && slots[index].number != vacant) [[unlikely]]
        index = (index + 1) & (SIZE_MAX >> shift);
      return index;
    }

    [[nodiscard, gnu::always_inline]] T value_or_empty(std::size_t number) const {
      return slots[index_for(number)].value;
    }
  };

  [[nodiscard]] searcher view() const { return {slots_.data(), shift_}; }

  /// Adding one may move the others.
  [[gnu::always_inline]] T& operator[](std::size_t number) {
    slot& found = slots_[view().index_for(number)];
    return found.number == number ? found.value : add(number);
  }

  /// Calls `use(number, T&)`, in no order.
  template <class Use>
  void for_each(const Use& use) {
    for (slot& one : slots_) {
      if (one.number != vacant) use(one.number, one.value);
    }
  }

  [[nodiscard]] std::size_t bytes() const { return slots_.size() * sizeof(slot); }

 private:
  static constexpr std::size_t first_size = 16;

  [[gnu::noinline]] T& add(std::size_t number) {
    if (3 * (count_ + 1) > slots_.size()) {
      const std::vector<slot> old = std::exchange(slots_, std::vector<slot>(2 * slots_.size()));
      --shift_;
      for (const slot& one : old) {
        if (one.number != vacant) slots_[view().index_for(one.number)] = one;
      }
    }
    ++count_;
    slot& fresh = slots_[view().index_for(number)];
    fresh.number = number;
    return fresh.value;
  }

  std::vector<slot> slots_ = std::vector<slot>(first_size);
  int shift_ = 64 - std::countr_zero(first_size);
  std::size_t count_ = 0;
};

}  // namespace ferry::detail
