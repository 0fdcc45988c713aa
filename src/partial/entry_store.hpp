#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include <ferry/error.hpp>

#include "partial/entries.hpp"
#include "support/storage.hpp"

namespace ferry::detail {

/// Entries by number. They never move. A free one keeps the number of the next in its member `Link`.
template <class Entry, entry_id Entry::* Link>
class entry_store {
 public:
  /// It only grows, and new entries are not initialised.
  void resize(std::size_t count) {
    if (count >= no_entry) {
      throw error(errc::bad_count,
                  "ferry::only serves up to about four billion pointers\n  fix: Upload the structure in parts.");
    }
    const std::size_t chunks = divide_up(count, chunk_entries) - chunks_.size();
    Entry* const first = memory_.take<Entry>(chunks * chunk_entries).data();
    for (std::size_t i = 0; i != chunks; ++i) chunks_.push_back(first + (i * chunk_entries));
    size_ = static_cast<entry_id>(count);
  }

  [[nodiscard]] entry_id size() const { return size_; }
  [[nodiscard]] Entry& operator[](entry_id id) const { return chunks_[id / chunk_entries][id % chunk_entries]; }

  /// The number that `add` gives next. After this, that cannot fail.
  entry_id next_id() {
    if (free_ != no_entry) return free_;
    resize(std::size_t{size_} + 1);
    remove(size_ - 1);
    return free_;
  }

  void add(const Entry& entry) noexcept {
    Entry& place = (*this)[free_];
    free_ = place.*Link;
    place = entry;
  }

  void remove(entry_id id) noexcept {
    (*this)[id] = {};
    (*this)[id].*Link = std::exchange(free_, id);
  }

  [[nodiscard]] std::size_t bytes() const { return memory_.bytes(); }

 private:
  static constexpr std::size_t chunk_entries = 256;

  storage memory_;
  std::vector<Entry*> chunks_;
  entry_id size_ = 0;
  entry_id free_ = no_entry;
};

}  // namespace ferry::detail
