#include "download/small_allocations.hpp"

#include <algorithm>
#include <thread>

#include "download/copy_down.hpp"

namespace ferry::detail::downloading {
namespace {

// Costs, as multiples of a question to the driver that finds an allocation.
constexpr std::ptrdiff_t cost_of_gap = 3;
constexpr std::ptrdiff_t cost_of_trip = 32;
constexpr std::size_t bytes_per_question = 2048;

/// The next thread's questions overlap this run's trip, so only the last trip adds to the time.
constexpr std::ptrdiff_t most_for_run = 768;
constexpr std::ptrdiff_t most_credit = 16 * most_for_run;

/// The driver rounds sizes up to this.
constexpr std::size_t step = 512;

std::ptrdiff_t cost_of(interval allocation) {
  return static_cast<std::ptrdiff_t>(1 + (allocation.size() / bytes_per_question));
}

}  // namespace

small_allocations::position small_allocations::find(address place) const {
  const entry** const head = pages_.find(place);
  const entry* at = head != nullptr ? std::atomic_ref(*head).load(std::memory_order_acquire) : nullptr;
  for (; at != nullptr; at = at->next) {
    if (!at->meets->hull.contains(place)) continue;
    const std::vector<interval>& all = at->meets->allocations;
    const auto found = std::ranges::partition_point(all, [&](interval one) { return one.end <= place; });
    if (found->contains(place)) return {at->meets, static_cast<std::size_t>(found - all.begin())};
  }
  return {};
}

window small_allocations::look(address place) {
  std::unique_lock turn(asking_, std::defer_lock);
  position at = find(place);
  // A turn is short, and may bring the answer. Waking from sleep would leave the driver idle for nearly as long.
  for (; at.in == nullptr; at = find(place)) {
    if (turn.owns_lock()) {
      const interval allocation = map_->allocation_at(place);
      if (allocation.size() == 0 || allocation.size() > largest) return {.allocation = allocation};
      add_run(allocation);
    } else if (!turn.try_lock()) {
      std::this_thread::yield();
    }
  }
  if (turn.owns_lock()) turn.unlock();
  return open(at);
}

window small_allocations::open(position at) {
  run& in = *at.in;
  const interval allocation = in.allocations[at.index];
  if (std::atomic<bool>& wanted = in.wanted[at.index]; !wanted.load(std::memory_order_relaxed)) {
    wanted.store(true, std::memory_order_relaxed);
    // Guessing may cost about as much as fetching each allocation on its own would.
    if (credit_.load(std::memory_order_relaxed) < most_credit) credit_ += cost_of_trip + (2 * cost_of(allocation));
  }
  if (!in.fetched.load(std::memory_order_acquire)) {
    const std::scoped_lock lock(in.fetching);
    if (!in.fetched) copy_down(*bus_, in.allocations, in.shift, readable_by::copies);
    in.fetched = true;
  }
  return {.allocation = allocation, .ready = allocation, .shift = in.shift};
}

void small_allocations::add_run(interval allocation) {
  // A structure of two or three arrays is not worth guessing at.
  const std::ptrdiff_t granted = std::min(credit_ - (3 * cost_of_trip), most_for_run);
  std::ptrdiff_t budget = granted;
  std::vector<interval> found = {allocation};
  add_neighbours(found, true, budget);
  std::ranges::reverse(found);
  add_neighbours(found, false, budget);
  std::ranges::reverse(found);
  credit_ -= granted - budget;

  run& added = runs_.emplace_back();
  added.hull = {found.front().begin, found.back().end};
  added.wanted = std::vector<std::atomic<bool>>(found.size());
  added.allocations = std::move(found);
  const interval room = round_out(added.hull, device_map::alignment);
  added.shift = address_of(copies_->take<std::byte>(room.size(), device_map::alignment).data()) - room.begin;
  publish(added);
}

/// Goes on from the last of `found`, until it meets another run or a long gap.
void small_allocations::add_neighbours(std::vector<interval>& found, bool upwards, std::ptrdiff_t& budget) {
  const auto beyond = [&](interval last) {
    return upwards ? align_up(last.end, step) : (last.begin & ~(step - 1)) - step;
  };
  // The block stays mapped for the sake of the wanted allocation, even if another thread frees a neighbour now.
  const interval block = round_out({found.back().begin, found.back().begin + 1}, device_map::block_size);
  std::ptrdiff_t gap = 0;
  for (address place = beyond(found.back()); budget > 0 && gap < cost_of_trip * 2 && block.contains(place);) {
    if (find(place).in != nullptr) return;
    const interval next = map_->neighbour_at(place);
    if (next.size() == 0) {
      gap += cost_of_gap;
      budget -= cost_of_gap;
      place = beyond({place, place + 1});
      continue;
    }
    if (!covers(block, next) || next.size() > largest) return;
    found.push_back(next);
    gap = 0;
    budget -= cost_of(next);
    place = beyond(next);
  }
}

void small_allocations::publish(run& added) {
  for_each_piece(added.hull, page_size, [&](interval page) {
    const entry** head = pages_.find(page.begin);
    if (head == nullptr) head = pages_.emplace(page.begin, &(memory_.take<const entry*>(1).front() = nullptr));
    entry& made = memory_.take<entry>(1).front() = {&added, *head};
    std::atomic_ref(*head).store(&made, std::memory_order_release);
  });
}

std::vector<interval> small_allocations::stretches() const {
  std::vector<interval> all;
  all.reserve(runs_.size());
  for (const run& one : runs_) all.push_back(one.hull);
  return all;
}

}  // namespace ferry::detail::downloading
