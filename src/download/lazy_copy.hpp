#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "download/copy_down.hpp"
#include "download/host_budget.hpp"
#include "download/source.hpp"
#include "support/storage.hpp"
#include "support/team.hpp"

namespace ferry::detail::downloading {

/// Host address space that stands for one large allocation, byte for byte. Pages are fetched when first wanted.
class lazy_copy {
 public:
  lazy_copy(interval allocation, readable_by readers, storage& memory, host_budget& budget);

  [[nodiscard]] interval allocation() const { return allocation_; }
  [[nodiscard]] readable_by readers() const { return readers_; }
  [[nodiscard]] window view(interval ready) const { return {allocation_, ready, shift_}; }

  /// Fetches the pages that `bytes` lie on, which must be in the allocation. Any thread may call it.
  window fill(interval bytes, channel& bus, team& workers);

  /// Fetches exactly `arrays`, which ascend and are apart, and keeps no account of them.
  void fetch_exactly(std::span<const interval> arrays, channel& bus);

 private:
  /// A bit for each small page of a group.
  class page_set {
   public:
    /// `bytes` are offsets in the group.
    [[nodiscard]] bool has(interval bytes) const;

    /// Gives the size of the pages that are new.
    std::size_t add(interval bytes);

   private:
    std::array<std::atomic<std::uint64_t>, 4> words_ = {};
  };

  /// A mebibyte, which is fetched by one thread at a time.
  struct group {
    page_set ready;
    page_set wanted;
    std::mutex mutex;
    int trips = 0;
  };

  [[nodiscard]] interval span_of(std::size_t index) const;
  [[nodiscard]] interval offsets_of(interval bytes, std::size_t index) const;
  [[nodiscard]] bool has(interval bytes, std::size_t index) const;
  [[nodiscard]] interval pages_for(interval bytes) const;
  void fill_group(interval bytes, std::size_t index, channel& bus);

  interval allocation_;
  readable_by readers_;
  host_budget* budget_;
  address origin_;
  address shift_;
  std::vector<group> groups_;
  std::atomic<std::size_t> complete_groups_ = 0;
};

}  // namespace ferry::detail::downloading
