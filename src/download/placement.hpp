#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "download/findings.hpp"
#include "support/address.hpp"
#include "support/byte_set.hpp"
#include "support/page_table.hpp"
#include "support/team.hpp"

namespace ferry::detail::downloading {

/// Where each reached byte lies in the snapshot.
///
/// The cache lines that hold any such byte keep their order and close up, as in a compacting garbage collector. So
/// arrays that overlap or touch still do, and keep their alignment, and nothing has to be sorted.
class placement {
 public:
  struct page {
    address first;
    const page_bitmap* reached;

    /// For each line, how many before it on this page are kept.
    const std::uint16_t* rank = nullptr;

    std::size_t kept_bytes = 0;
    std::size_t offset = 0;
  };

  placement(findings& found, team& workers);

  /// What the closed-up lines need.
  [[nodiscard]] std::size_t bytes() const { return pages_.back().offset + pages_.back().kept_bytes; }
  [[nodiscard]] std::size_t alignment() const { return unit_; }

  /// Gives the lines their places, from `first` on.
  void close_up(std::byte* first, team& workers);

  [[nodiscard]] address place_of(const page& holder, address device) const {
    return base_ + holder.offset + (holder.rank[device % page_size / line_size] * line_size) + (device % line_size);
  }

  /// The page of a byte that was reached; null for any other.
  [[nodiscard]] const page* page_with(address device) const {
    const page* const holder = index_.find(device);
    return holder != nullptr && has_byte(*holder->reached, device) ? holder : nullptr;
  }

  [[nodiscard]] std::size_t threads_worth() const;

  /// Calls `body(page)` for every page, on as many threads as the bytes are worth.
  template <class Body>
  void for_each_page(team& workers, const Body& body) const {
    for_each_index(workers, [&](std::size_t i) { body(pages_[i]); });
  }

 private:
  void for_each_index(team& workers, const std::function<void(std::size_t)>& body) const;
  const page_bitmap* union_at(address first, const findings& found);

  /// Calls `use(first line)` for each unit of the page that is kept.
  template <class Use>
  void for_each_kept_unit(const page& holder, const Use& use) const;

  storage* memory_;

  /// Lines are kept or dropped this many bytes at a time, which is more than one only for over-aligned types.
  std::size_t unit_;

  std::vector<page> pages_;
  page_table<page> index_;
  address base_ = 0;
};

}  // namespace ferry::detail::downloading
