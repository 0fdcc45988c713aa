#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <mutex>
#include <span>

#include "support/address.hpp"

namespace ferry::detail::downloading {

/// Keeps the host memory that stands for large allocations in proportion to what is wanted of them. Fetching ahead and
/// huge pages pay where an allocation is densely used, and would take all of one that is not. Any thread may use it.
class host_budget {
 public:
  void note_wanted(std::size_t bytes) { wanted_.fetch_add(bytes, std::memory_order_relaxed); }

  /// Whether so many bytes that nobody has asked for may be fetched. If so they are counted.
  bool may_fetch_ahead(std::size_t bytes);

  /// Chooses the size of the pages that `arrays`, which ascend, are about to be copied to. Those must be from `pages`.
  /// `dense`: they fill a good part of each huge page.
  void prepare(std::span<const interval> arrays, address shift, bool dense);

  /// Drops the contents of what was given small pages, which would slow whoever has it next.
  void renew_split_pages() noexcept;

 private:
  void prepare_page(address first, bool dense);

  std::atomic<std::size_t> wanted_ = 0;
  std::atomic<std::size_t> fetched_ahead_ = 0;

  std::mutex mutex_;
  std::map<address, bool> is_split_;  ///< For each huge page that has been written to.
  std::size_t huge_bytes_ = 0;
};

}  // namespace ferry::detail::downloading
