#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "record/record.hpp"
#include "support/address.hpp"
#include "support/storage.hpp"

namespace ferry::detail {

/// Which elements have been taken up for description, so that each is described once and cycles end.
/// A bit for each element, in leaves found through a hash trie. Any thread may claim, without locks.
class claims {
  static constexpr std::size_t word_bits = 64;
  static constexpr std::size_t leaf_bits = 32768;

  /// Elements that are a whole number of sizes apart share a bitmap.
  struct leaf_key {
    const element_type* type;
    std::size_t phase;  ///< With whether they are pulled, in the top bit.
    std::size_t number;

    friend bool operator==(const leaf_key&, const leaf_key&) = default;
  };

  struct position {
    leaf_key key;
    std::size_t bit;
  };

  struct leaf;

 public:
  struct bit {
    std::atomic<std::uint64_t>* word;
    std::uint64_t mask;

    [[nodiscard]] bool is_set() const { return (word->load(std::memory_order_relaxed) & mask) != 0; }
  };

  /// One thread's way in, which remembers the leaves it used last.
  class claimant {
   public:
    explicit claimant(claims& shared) : shared_(&shared) {}

    /// The bit for the element at `first`.
    [[gnu::always_inline]] bit bit_for(slice_kind kind, address first) {
      const position at = position_of(kind, first);
      return {&leaf_for(at.key).bits[at.bit / word_bits], std::uint64_t{1} << (at.bit % word_bits)};
    }

    /// False if it was taken.
    [[gnu::always_inline]] bool claim(bit wanted) const { return set(*wanted.word, wanted.mask) != 0; }
    [[gnu::always_inline]] bool claim(slice_kind kind, address first) { return claim(bit_for(kind, first)); }

    /// Claims `count` elements, and calls `fresh(index, count)` for each stretch of them that was not taken.
    template <class Fresh>
    void claim(slice_kind kind, address first, std::size_t count, const Fresh& fresh) {
      position at = position_of(kind, first);
      const leaf_key series{at.key.type, at.key.phase, 0};
      const std::size_t start = (at.key.number * leaf_bits) + at.bit;
      const bool follows = series == known_series_ && known_.begin <= start && start <= known_.end;
      const interval known{follows ? known_.begin : start, std::max(follows ? known_.end : 0, start + count)};
      std::size_t done = follows ? std::min(count, known_.end - start) : 0;
      at.key.number = (start + done) / leaf_bits;
      at.bit = (start + done) % leaf_bits;
      interval open{0, 0};
      for (; done != count; ++at.key.number, at.bit = 0) {
        const std::size_t here = std::min(count - done, leaf_bits - at.bit);
        claim_in(leaf_for(at.key), {at.bit, at.bit + here}, [&](std::size_t bit, std::size_t bits) {
          const std::size_t index = done + bit - at.bit;
          if (index != open.end) {
            if (open.size() != 0) fresh(open.begin, open.size());
            open.begin = index;
          }
          open.end = index + bits;
        });
        done += here;
      }
      known_series_ = series;
      known_ = known;
      if (open.size() != 0) fresh(open.begin, open.size());
    }

   private:
    /// Sets `wanted`, and returns those of them that were clear.
    [[nodiscard]] std::uint64_t set(std::atomic<std::uint64_t>& word, std::uint64_t wanted) const {
      const std::uint64_t seen = word.load(std::memory_order_relaxed);
      if ((wanted & ~seen) == 0) return 0;
      if (shared_->contended_.load(std::memory_order_relaxed))
        return wanted & ~word.fetch_or(wanted, std::memory_order_relaxed);
      word.store(seen | wanted, std::memory_order_relaxed);
      return wanted & ~seen;
    }

    template <class Fresh>
    void claim_in(leaf& in, interval bits, const Fresh& fresh) const {
      const interval words{bits.begin / word_bits, divide_up(bits.end, word_bits)};
      for (std::size_t group = words.begin / word_bits; group * word_bits < words.end; ++group) {
        std::uint64_t filled = 0;
        for (std::uint64_t open = mask(words, group) & ~in.full[group].load(std::memory_order_relaxed); open != 0;
             open &= open - 1) {
          const std::size_t word = (group * word_bits) + static_cast<std::size_t>(std::countr_zero(open));
          const std::uint64_t wanted = mask(bits, word);
          if (wanted == UINT64_MAX) filled |= open & -open;
          for (std::uint64_t won = set(in.bits[word], wanted); won != 0; won &= won + (won & -won)) {
            const int low = std::countr_zero(won);
            fresh((word * word_bits) + static_cast<std::size_t>(low),
                  static_cast<std::size_t>(std::countr_one(won >> low)));
          }
        }
        static_cast<void>(set(in.full[group], filled));
      }
    }

    /// Divides by multiplying, which is several times quicker.
    position position_of(slice_kind kind, address first) {
      const std::size_t size = kind.type->size;
      if (size != last_size_) [[unlikely]] {
        last_size_ = size;
        reciprocal_ = UINT64_MAX / size;
      }
      auto index = static_cast<std::size_t>((static_cast<__uint128_t>(first) * reciprocal_) >> word_bits);
      index += static_cast<std::size_t>(first - (index * size) >= size);
      const std::size_t phase = (first - (index * size)) | (static_cast<std::size_t>(kind.pulled) << (word_bits - 1));
      return {{kind.type, phase, index / leaf_bits}, index % leaf_bits};
    }

    [[nodiscard]] std::size_t slot_for(const leaf_key& key) const {
      return (key.number + ((key.phase >> 3) * 341) + (address_of(key.type) >> 3)) & recent_mask_;
    }

    [[gnu::always_inline]] leaf& leaf_for(const leaf_key& key) {
      leaf* const recent = recent_[slot_for(key)];
      if (recent != nullptr && recent->key == key) [[likely]]
        return *recent;
      return look_up(key.type, key.phase, key.number);
    }

    leaf& look_up(const element_type* type, std::size_t phase, std::size_t number);

    claims* shared_;
    leaf_key known_series_ = {};
    interval known_ = {};  ///< Elements known to be taken, so that many claims of one long array cost little.
    std::size_t last_size_ = 0;
    std::uint64_t reciprocal_ = 0;
    std::vector<leaf*> recent_ = std::vector<leaf*>(64);
    std::size_t recent_mask_ = recent_.size() - 1;
    std::size_t misses_ = 0;
  };

  /// Call before a second thread claims. Until then, no atomic instruction is spent.
  void share() { contended_.store(true, std::memory_order_relaxed); }

 private:
  struct leaf {
    leaf_key key;
    std::array<std::atomic<leaf*>, 4> children;
    std::array<std::atomic<std::uint64_t>, leaf_bits / word_bits / word_bits>
        full;  ///< Lets long claims pass over words.
    std::array<std::atomic<std::uint64_t>, leaf_bits / word_bits> bits;
  };

  /// The part of `bits` that lies in word number `word`, which it must meet.
  static std::uint64_t mask(interval bits, std::size_t word) {
    const std::size_t first = word * word_bits;
    return (UINT64_MAX << (std::max(bits.begin, first) - first)) &
           (UINT64_MAX >> (first + word_bits - std::min(bits.end, first + word_bits)));
  }

  leaf& find_or_add(const element_type* type, std::size_t phase, std::size_t number);

  std::array<std::atomic<leaf*>, 512> roots_ = {};
  std::atomic<bool> contended_ = false;
  storage memory_;
};

}  // namespace ferry::detail
