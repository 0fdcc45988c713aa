#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "download/host_budget.hpp"
#include "download/lazy_copy.hpp"
#include "download/small_allocations.hpp"
#include "download/source.hpp"
#include "memory/channel.hpp"
#include "memory/device_map.hpp"
#include "support/byte_set.hpp"
#include "support/page_table.hpp"
#include "support/storage.hpp"
#include "support/team.hpp"

namespace ferry::detail::downloading {

/// A GPU's memory, fetched ahead of need but never outside an allocation. There are three kinds:
/// - a small allocation comes whole, with its neighbours;
/// - a large one has a `lazy_copy`;
/// - the heap of `malloc` in kernels does not tell its blocks, so exactly what is asked for comes, a batch at a time.
class device_cache final : public source {
 public:
  /// `link` is widened. `known` is certain to be an allocation, or is empty.
  device_cache(std::unique_ptr<device_map> map, channel& bus, team& workers, interval known);
  device_cache(const device_cache&) = delete;
  device_cache& operator=(const device_cache&) = delete;
  ~device_cache() override;

  window look(interval bytes) override;
  interval allocation_at(address place) override { return map_->allocation_at(place); }
  void fetch(std::span<const interval> arrays) override;
  std::unique_ptr<storage> surrender(const needs& snapshot) override;

 private:
  lazy_copy& lazy_copy_of(interval allocation, address place);
  lazy_copy* heap_at(address place);
  window look_in(lazy_copy& large, interval bytes);

  std::unique_ptr<device_map> map_;
  channel* bus_;
  team* workers_;
  std::unique_ptr<storage> copies_ = std::make_unique<storage>();
  small_allocations small_;
  host_budget budget_;

  storage memory_;
  page_table<lazy_copy> lazy_copy_index_{memory_};
  lazy_copy* known_ = nullptr;

  byte_set heap_fetched_{memory_};
  std::atomic<std::size_t> lone_heap_fetches_ = 0;

  /// Guards the two below.
  std::mutex mutex_;
  std::deque<lazy_copy> lazy_copies_;
  lazy_copy* heap_ = nullptr;
};

}  // namespace ferry::detail::downloading
