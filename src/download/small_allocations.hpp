#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "download/source.hpp"
#include "memory/channel.hpp"
#include "memory/device_map.hpp"
#include "support/page_table.hpp"
#include "support/storage.hpp"

namespace ferry::detail::downloading {

/// Host copies of the allocations that the driver packs side by side. One that is wanted brings its neighbours in the
/// same trip, and the more of those turn out to be wanted, the more come. Any thread may use it.
///
/// The driver tells one allocation's bounds at a time, and is slower still if threads ask at once. That sets the pace,
/// so one thread asks while the others fetch and describe.
class small_allocations {
 public:
  static constexpr std::size_t largest = device_map::block_size / 2;

  small_allocations(device_map& map, channel& bus, storage& copies) : map_(&map), bus_(&bus), copies_(&copies) {}

  /// All of a small allocation, ready. For any other place, only the bounds of its allocation, if it has one.
  window look(address place);

  /// The stretches of device memory that each have one host copy. Not while others look.
  [[nodiscard]] std::vector<interval> stretches() const;

 private:
  /// Allocations that lie close together, and come in one trip.
  struct run {
    std::vector<interval> allocations;  ///< Ascending.
    std::vector<std::atomic<bool>> wanted;
    interval hull{};
    address shift = 0;
    std::atomic<bool> fetched = false;
    std::mutex fetching;
  };

  /// In the list of the runs that meet a page.
  struct entry {
    run* meets;
    const entry* next;
  };

  struct position {
    run* in = nullptr;
    std::size_t index = 0;
  };

  [[nodiscard]] position find(address place) const;
  window open(position at);
  void add_run(interval allocation);
  void add_neighbours(std::vector<interval>& found, bool upwards, std::ptrdiff_t& budget);
  void publish(run& added);

  device_map* map_;
  channel* bus_;
  storage* copies_;

  storage memory_;
  page_table<const entry*> pages_{memory_};

  /// What may be spent on allocations that nobody has asked for, in questions to the driver.
  alignas(64) std::atomic<std::ptrdiff_t> credit_ = 0;

  /// Held by the thread that asks the driver, which alone adds runs.
  alignas(64) std::mutex asking_;
  std::deque<run> runs_;
};

}  // namespace ferry::detail::downloading
