#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "support/address.hpp"
#include "support/growing_array.hpp"
#include "support/prefetch.hpp"
#include "support/storage.hpp"

namespace ferry::detail {

/// An array of edges or slices in six bytes each. A T is a few words that begin with an address, of which the low half
/// is kept. All the rest, less what `T::forecast` foretells from the item before, takes few values in one block, so a
/// 16-bit number picks it from a table of patterns.
template <class T>
class compact_array {
  using pattern = std::array<std::uint64_t, sizeof(T) / sizeof(std::uint64_t)>;
  static_assert(std::has_unique_object_representations_v<T> && std::endian::native == std::endian::little);

  /// Calls `use(index)` for each word, unrolled so that patterns stay in registers.
  template <class Use>
  [[gnu::always_inline]] static void for_each_word(const Use& use) {
    [&]<std::size_t... Word>(std::index_sequence<Word...>)
        __attribute__((always_inline)) { (use(Word), ...); }(std::make_index_sequence<std::tuple_size_v<pattern>>());
  }

  static constexpr int slot_bits = 12;
  static constexpr std::size_t slot_count = std::size_t{1} << slot_bits;
  static constexpr std::size_t most_patterns = slot_count / 2;

 public:
  /// One thread's buffers for making them.
  class encoder {
   public:
    /// Items that are too unlike each other are kept as they are.
    compact_array encode(std::span<const T> items, storage& memory) {
      if (items.empty()) return {};
      halves_.resize(items.size());
      numbers_.resize(items.size());
      if (!find_patterns(items)) return plain(items, memory);
      compact_array made;
      made.halves_ = memory.keep(halves_.span());
      made.numbers_ = memory.keep(numbers_.span());
      made.patterns_ = memory.keep(patterns_.span());
      return made;
    }

   private:
    static constexpr std::uint16_t vacant = UINT16_MAX;

    bool find_patterns(std::span<const T> items) {
      std::size_t count = 0;
      patterns_.reserve(most_patterns);
      slots_.resize(slot_count);
      std::ranges::fill(slots_, vacant);
      std::uint32_t* half = halves_.begin();
      std::uint16_t* number = numbers_.begin();
      const std::uint16_t* const slots = slots_.begin();
      const pattern* const patterns = patterns_.begin();
      pattern foretold{};
      pattern last{1};  // None has a low half.
      for (const T& item : items) {
        pattern whole;
        for_each_word([&](std::size_t word) { whole[word] = load_word(bytes_at(address_of(&item) + (8 * word))); });
        *half++ = static_cast<std::uint32_t>(whole[0]);
        foretold[0] = static_cast<std::uint32_t>(whole[0]);
        pattern rest;
        std::uint64_t changes = 0;
        for_each_word([&](std::size_t word) {
          rest[word] = whole[word] - foretold[word];
          changes |= rest[word] ^ last[word];
        });
        foretold = T::forecast(whole);
        if (T::comes_in_runs && changes == 0) {
          *number = number[-1];
          ++number;
          continue;
        }
        last = rest;

        std::uint64_t mixed = 0;
        for_each_word([&](std::size_t word) { mixed ^= std::rotl(rest[word], static_cast<int>(word * 11)); });
        std::size_t slot = (mixed * 0x9E3779B97F4A7C15) >> (64 - slot_bits);
        for (;; slot = (slot + 1) % slot_count) {
          if (slots[slot] == vacant) [[unlikely]] {
            if (count == most_patterns) return false;
            for_each_word([&](std::size_t word) { patterns_[count][word] = rest[word]; });
            slots_[slot] = static_cast<std::uint16_t>(count++);
            break;
          }
          std::uint64_t differences = 0;
          for_each_word([&](std::size_t word) { differences |= patterns[slots[slot]][word] ^ rest[word]; });
          if (differences == 0) [[likely]]
            break;
        }
        *number++ = slots[slot];
      }
      patterns_.resize(count);
      return true;
    }

    growing_array<std::uint32_t> halves_;
    growing_array<std::uint16_t> numbers_;
    growing_array<pattern> patterns_;
    growing_array<std::uint16_t> slots_;  ///< A hash table of the patterns' numbers.
  };

  /// Takes all the room, and no time to decode.
  static compact_array plain(std::span<const T> items, storage& memory) {
    compact_array made;
    made.plain_ = memory.keep(items);
    return made;
  }

  [[nodiscard]] std::size_t size() const { return plain_.size() + halves_.size(); }

  /// How many items `decode` writes.
  [[nodiscard]] std::size_t encoded() const { return halves_.size(); }

  [[nodiscard]] std::span<const T> decode(std::span<T> room) const {
    if (halves_.empty()) return plain_;
    assert(room.size() >= halves_.size());
    const auto prefetch_all = [](std::span<const std::byte> bytes) __attribute__((always_inline)) {
      for (std::size_t at = 0; at < bytes.size(); at += cache_line) prefetch_line(address_of(&bytes[at]));
    };
    prefetch_all(std::as_bytes(patterns_));
    prefetch_all(std::as_bytes(numbers_));
    prefetch_all(std::as_bytes(halves_));
    const std::uint16_t* number = numbers_.data();
    const pattern* const patterns = patterns_.data();
    auto* next = reinterpret_cast<std::byte*>(room.data());
    pattern foretold{};
    for (const std::uint32_t half : halves_) {
      const pattern& rest = patterns[*number++];
      foretold[0] = half;
      pattern whole;
      for_each_word([&](std::size_t word) {
        whole[word] = rest[word] + foretold[word];
        store_word(next + (8 * word), whole[word]);
      });
      foretold = T::forecast(whole);
      next += sizeof(T);
    }
    return room.first(halves_.size());
  }

 private:
  std::span<const T> plain_;
  std::span<const std::uint32_t> halves_;
  std::span<const std::uint16_t> numbers_;
  std::span<const pattern> patterns_;
};

}  // namespace ferry::detail
