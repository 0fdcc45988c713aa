#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "record/block.hpp"
#include "support/address.hpp"
#include "support/prefetch.hpp"
#include "support/storage.hpp"

namespace ferry::detail {

/// Which elements have been taken up for description, so that each is described once and cycles end.
/// A bit for each element, in leaves found through a hash trie. Any thread may claim, without locks.
class claims {
 public:
  static constexpr std::size_t word_bits = 64;
  static constexpr std::size_t leaf_bits = 32768;

 private:
  /// A leaf is for elements of one kind that are a whole number of sizes from its first.
  struct leaf_key {
    address kind;  ///< The type's address, plus 1 if they are pulled.
    address first;

    friend bool operator==(const leaf_key&, const leaf_key&) = default;
    [[nodiscard]] std::uint64_t hash() const { return (first + kind) * 0x9E3779B97F4A7C15; }
  };

  struct leaf;

 public:
  /// One element's bit.
  struct bit {
    std::atomic<std::uint64_t>* word;
    unsigned index;

    [[nodiscard]] bool is_set() const { return ((word->load(std::memory_order_relaxed) >> index) & 1) != 0; }
  };

  /// One thread's way in, which remembers the leaves it used last.
  class claimant {
   public:
    explicit claimant(claims& shared) : shared_(&shared) {}

    /// `number` is `first` over the type's size, which a caller may know a quick way to.
    [[gnu::always_inline]] bit bit_for(slice_kind kind, address first, std::size_t number) {
      const std::size_t index = number % leaf_bits;
      leaf& in = leaf_for({key_of(kind), first - (index * kind.type->size)});
      return {&in.bits[index / word_bits], static_cast<unsigned>(index % word_bits)};
    }

    /// False if it was taken.
    [[nodiscard, gnu::always_inline]] bool claim(bit wanted) const {
      const std::uint64_t mask = std::uint64_t{1} << wanted.index;
      const std::uint64_t seen = wanted.word->load(std::memory_order_relaxed);
      if ((seen & mask) != 0) return false;
      if (shared_->contended_.load(std::memory_order_relaxed)) return set_shared(wanted);
      wanted.word->store(seen | mask, std::memory_order_relaxed);
      return true;
    }
    [[gnu::always_inline]] bool claim(slice_kind kind, address first) {
      const std::size_t size = kind.type->size;
      if (size != divisor_.size()) [[unlikely]]
        divisor_ = size_divisor(size);
      return claim(bit_for(kind, first, size_divisor::serves(size) ? divisor_.divide(first) : first / size));
    }

    /// As `claim`, for one after another along a list. A store whose address is late holds up the loads after it, so
    /// a lone thread makes it at the next such call. Before any other, or `share`, it must `catch_up`.
    [[nodiscard, gnu::always_inline]] bool claim_soon(bit wanted) {
      catch_up();
      if (shared_->contended_.load(std::memory_order_relaxed)) return claim(wanted);
      if (wanted.is_set()) return false;
      unwritten_ = wanted;
      return true;
    }

    [[gnu::always_inline]] void catch_up() {
      std::atomic<std::uint64_t>* const word = std::exchange(unwritten_.word, nullptr);
      if (word != nullptr)
        word->store(word->load(std::memory_order_relaxed) | (std::uint64_t{1} << unwritten_.index),
                    std::memory_order_relaxed);
    }

    /// Claims `count` elements, and calls `fresh(index, count)` for each stretch of them that was not taken.
    template <class Fresh>
    void claim(slice_kind kind, address first, std::size_t count, const Fresh& fresh) {
      const std::size_t size = kind.type->size;
      const std::size_t start = first / size;
      const leaf_key series{key_of(kind), first % size};
      const bool follows = series == known_series_ && known_.begin <= start && start <= known_.end;
      const interval known{follows ? known_.begin : start, std::max(follows ? known_.end : 0, start + count)};
      interval open{0, 0};
      for (std::size_t done = follows ? std::min(count, known_.end - start) : 0; done != count;) {
        const std::size_t from = (start + done) % leaf_bits;
        const std::size_t here = std::min(count - done, leaf_bits - from);
        leaf& in = leaf_for({series.kind, first + ((done - from) * size)});
        claim_in(in, {from, from + here}, [&](std::size_t lowest, std::size_t bits) {
          const std::size_t index = done + lowest - from;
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
    struct recent_leaf {
      leaf_key key;
      leaf* found;
    };

    static address key_of(slice_kind kind) { return address_of(kind.type) + (kind.pulled ? 1 : 0); }

    /// In this form it is one instruction.
    [[gnu::always_inline]] static bool set_shared(bit wanted) {
      const std::uint64_t mask = std::uint64_t{1} << wanted.index;
      return (wanted.word->fetch_or(mask, std::memory_order_relaxed) & mask) == 0;
    }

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

    [[gnu::always_inline]] leaf& leaf_for(leaf_key key) {
      const recent_leaf& recent = recent_[key.hash() >> recent_shift_];
      if (recent.key == key) [[likely]]
        return *recent.found;
      return look_up(key);
    }

    leaf& look_up(leaf_key key);

    claims* shared_;
    bit unwritten_ = {};
    size_divisor divisor_;
    leaf_key known_series_ = {};
    interval known_ = {};  ///< Elements known to be taken, so that many claims of one long array cost little.
    std::vector<recent_leaf> recent_ = std::vector<recent_leaf>(32);
    int recent_shift_ = std::countl_zero(recent_.size()) + 1;
    std::size_t misses_ = 0;
  };

  /// Bit i stands for the element that starts i sizes after `first`.
  struct bitmap {
    slice_kind kind;
    address first;
    const std::atomic<std::uint64_t>* words;
  };

  /// In no order. No thread may still be claiming.
  [[nodiscard]] std::vector<bitmap> bitmaps() const;

  /// Call before a second thread claims. Until then, no atomic instruction is spent.
  void share() { contended_.store(true, std::memory_order_relaxed); }

 private:
  struct leaf {
    leaf_key key;
    std::array<std::atomic<leaf*>, 4> children;
    /// Lets long claims pass over words.
    alignas(cache_line) std::array<std::atomic<std::uint64_t>, leaf_bits / word_bits / word_bits> full;
    std::array<std::atomic<std::uint64_t>, leaf_bits / word_bits> bits;
  };

  /// The part of `bits` that lies in word number `word`, which it must meet.
  static std::uint64_t mask(interval bits, std::size_t word) {
    const std::size_t first = word * word_bits;
    return (UINT64_MAX << (std::max(bits.begin, first) - first)) &
           (UINT64_MAX >> (first + word_bits - std::min(bits.end, first + word_bits)));
  }

  leaf& find_or_add(leaf_key key);

  std::array<std::atomic<leaf*>, 512> roots_ = {};
  std::atomic<bool> contended_ = false;
  alignas(cache_line) storage memory_;
};

}  // namespace ferry::detail
