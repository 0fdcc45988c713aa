#pragma once

// Sorting by address. Threads drop items into a bin for each tile of addresses, and then each bin is sorted in cache.

#include <algorithm>
#include <cstddef>
#include <list>
#include <mutex>
#include <span>
#include <vector>

#include "support/address.hpp"
#include "support/growing_array.hpp"
#include "support/prefetch.hpp"
#include "support/sort.hpp"
#include "support/spin_mutex.hpp"
#include "support/storage.hpp"
#include "support/team.hpp"
#include "support/tile_table.hpp"
#include "support/tuning.hpp"

namespace ferry::detail {

template <keyed Item>
class tile_bins {
  static constexpr std::size_t longest = 4096 / sizeof(Item);
  static constexpr std::size_t growth = 4;

  /// Its items follow it.
  struct chunk {
    const chunk* earlier;
    std::size_t capacity;

    [[nodiscard]] Item* items() const { return reinterpret_cast<Item*>(address_of(this + 1)); }
  };

  /// One thread's part of a bin. All its chunks but the last are full.
  struct share {
    Item* next = nullptr;
    Item* end = nullptr;
    const chunk* last = nullptr;
    const share* other = nullptr;
  };

 public:
  class filler {
   public:
    explicit filler(storage& memory) : memory_(&memory) {}

    [[gnu::always_inline]] void add(address place, const Item& item) {
      share& own = shares_[place >> tile_bits_];
      if (own.next == own.end) [[unlikely]]
        extend(own);
      prefetch_to_write(bytes_at(address_of(own.next) + cache_line));
      *own.next++ = item;
    }

   private:
    friend tile_bins;

    /// Chunks grow, so that a tile with one item costs little and one with many is read in long runs.
    [[gnu::noinline]] void extend(share& own) {
      const std::size_t capacity = own.last == nullptr ? 14 : std::min(growth * own.last->capacity, longest);
      const std::size_t bytes = sizeof(chunk) + (capacity * sizeof(Item));
      if (free_.size() < bytes) {
        slab_bytes_ = std::clamp(4 * slab_bytes_, bytes, 32 * longest * sizeof(Item));
        free_ = memory_->take<std::byte>(slab_bytes_, alignof(chunk));
      }
      own.last = new (free_.data()) chunk{own.last, capacity};
      own.next = own.last->items();
      own.end = own.next + capacity;
      free_ = free_.subspan(bytes);
    }

    tile_table<share> shares_;
    int tile_bits_ = tuned.tile_bits;
    storage* memory_;
    std::span<std::byte> free_;
    std::size_t slab_bytes_ = 256;
  };

  class bin {
   public:
    address tile;

    bin(address first, const share* shares) : tile(first), shares_(shares) {}

    /// Calls `use(std::span<const Item>)` for each part.
    template <class Use>
    void for_each_part(const Use& use) const {
      // Other cores wrote them, and each is too short for the processor's own prefetching.
      const auto prefetch = [](const chunk* part, std::size_t items) __attribute__((always_inline)) {
        for (std::size_t at = 0; at < sizeof(chunk) + (items * sizeof(Item)); at += cache_line)
          prefetch_line(address_of(part) + at);
      };
      for (const share* own = shares_; own != nullptr; own = own->other) {
        if (const share* const next = own->other) {
          prefetch_line(address_of(next->other));
          prefetch(next->last, static_cast<std::size_t>(next->next - next->last->items()));
        }
        for (const chunk* part = own->last; part != nullptr; part = part->earlier) {
          if (part->earlier != nullptr)
            prefetch(part->earlier, part->capacity == longest ? longest : part->capacity / growth);
          use(std::span<const Item>(part->items(), part == own->last ? own->next : part->items() + part->capacity));
        }
      }
    }

    [[nodiscard]] std::size_t size() const {
      std::size_t count = 0;
      for_each_part([&](std::span<const Item> part) { count += part.size(); });
      return count;
    }

   private:
    const share* shares_;
  };

  /// One thread's buffers.
  class sorter {
   public:
    std::span<const Item> sort(const bin& unsorted) {
      // Chunks are linked from the last back. In the order of filling, the items of a fresh heap are sorted already.
      parts_.clear();
      unsorted.for_each_part([&](std::span<const Item> part) { parts_.push_back(part); });
      items_.clear();
      for (std::size_t i = parts_.size(); i-- != 0;) items_.append(parts_[i]);
      sort_by_key(items_.span(), scratch_);
      return items_.span();
    }

   private:
    growing_array<std::span<const Item>> parts_;
    growing_array<Item> items_;
    growing_array<Item> scratch_;
  };

  /// For one thread. Any may ask.
  filler& add_filler() {
    const std::scoped_lock lock(mutex_);
    return fillers_.emplace_back(memory_);
  }

  /// Those that have items, in the order of their addresses. They are good until more are added.
  std::vector<bin> bins() {
    tile_table<const share*> lists;
    for (filler& one : fillers_)
      one.shares_.for_each([&](std::size_t number, share& own) { own.other = std::exchange(lists[number], &own); });
    std::vector<bin> all;
    lists.for_each([&](std::size_t number, const share* first) { all.emplace_back(number << tuned.tile_bits, first); });
    std::ranges::sort(all, {}, &bin::tile);
    return all;
  }

 private:
  spin_mutex mutex_;
  std::list<filler> fillers_;
  storage memory_;
};

/// Gathers the items of `sources` sources, in the order of their keys, which must ascend with their addresses.
/// `produce(source, Scratch&, filler&)` adds those of one.
template <keyed Item, class Scratch, class Produce>
std::span<Item> sorted_by_address(std::size_t sources, team& workers, storage& memory, const Produce& produce) {
  struct producer {
    Scratch scratch;
    tile_bins<Item>::filler* output;
  };
  tile_bins<Item> items;
  workers.for_each_with<producer>(sources, [&](std::size_t source, producer& own) {
    if (own.output == nullptr) own.output = &items.add_filler();
    produce(source, own.scratch, *own.output);
  });

  const auto bins = items.bins();
  std::vector<std::size_t> starts(bins.size() + 1);
  workers.for_each(bins.size(), [&](std::size_t i) { starts[i + 1] = bins[i].size(); }, sources);
  for (std::size_t i = 0; i != bins.size(); ++i) starts[i + 1] += starts[i];
  const std::span<Item> all = memory.take<Item>(starts.back());
  workers.for_each_with<typename tile_bins<Item>::sorter>(
      bins.size(), [&](std::size_t i, auto& own) { std::ranges::copy(own.sort(bins[i]), &all[starts[i]]); }, sources);
  return all;
}

}  // namespace ferry::detail
