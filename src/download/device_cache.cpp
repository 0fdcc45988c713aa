#include "download/device_cache.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "download/copy_down.hpp"

namespace ferry::detail::downloading {
namespace {

/// A chain through the heap cannot be batched. After this many trips for next to nothing, whole pages come instead.
constexpr std::size_t most_lone_heap_fetches = 4096;
constexpr std::size_t smallest_batch = 4;

}  // namespace

device_cache::device_cache(std::unique_ptr<device_map> map, channel& bus, team& workers, interval known)
    : map_(std::move(map)), bus_(&bus), workers_(&workers), small_(*map_, bus, *copies_) {
  if (known.size() != 0) known_ = &lazy_copies_.emplace_back(known, readable_by::copies, *copies_, budget_);
}

device_cache::~device_cache() {
  if (copies_) budget_.renew_split_pages();
}

window device_cache::look(interval bytes) {
  const address place = bytes.begin;
  if (known_ != nullptr && known_->allocation().contains(place)) return look_in(*known_, bytes);
  if (place > address_mask) return {};
  if (lazy_copy* const large = lazy_copy_index_.find(place); large != nullptr && large->allocation().contains(place)) {
    return look_in(*large, bytes);
  }

  const window found = small_.look(place);
  if (found.ready.size() != 0) return found;
  lazy_copy* const large = found.allocation.size() == 0 ? heap_at(place) : &lazy_copy_of(found.allocation, place);
  return large != nullptr ? look_in(*large, bytes) : window{};
}

window device_cache::look_in(lazy_copy& large, interval bytes) {
  if (!covers(large.allocation(), bytes)) return large.view({});
  if (large.readers() == readable_by::kernels_only) {
    if (heap_fetched_.contains(bytes)) return large.view(bytes);
    if (lone_heap_fetches_ < most_lone_heap_fetches) return large.view({});
  }
  return large.fill(bytes, *bus_, *workers_);
}

lazy_copy& device_cache::lazy_copy_of(interval allocation, address place) {
  const std::scoped_lock lock(mutex_);
  const auto stands_for_it = [&](const lazy_copy& large) {
    return &large != heap_ && large.allocation().contains(place) && large.allocation().end == allocation.end;
  };
  lazy_copy* large = lazy_copy_index_.find(allocation.end - 1);
  if (large == nullptr || !stands_for_it(*large)) {
    const auto older = large == nullptr ? lazy_copies_.end() : std::ranges::find_if(lazy_copies_, stands_for_it);
    large = older != lazy_copies_.end()
                ? &*older
                : &lazy_copies_.emplace_back(allocation, readable_by::copies, *copies_, budget_);
    lazy_copy_index_.emplace(allocation.end - 1, large);
  }
  lazy_copy_index_.emplace(place, large);
  return *large;
}

lazy_copy* device_cache::heap_at(address place) {
  const interval bounds = map_->heap_around(place);
  if (!bounds.contains(place)) return nullptr;
  const std::scoped_lock lock(mutex_);
  if (heap_ == nullptr) heap_ = &lazy_copies_.emplace_back(bounds, readable_by::kernels_only, *copies_, budget_);
  lazy_copy_index_.emplace(place, heap_);
  return heap_;
}

void device_cache::fetch(std::span<const interval> arrays) {
  if (arrays.size() < smallest_batch) ++lone_heap_fetches_;
  // Joining those that overlap sends a shared array once.
  std::vector<interval> wanted(arrays.begin(), arrays.end());
  std::ranges::sort(wanted, {}, &interval::begin);
  auto last = wanted.begin();
  for (const interval next : wanted) {
    if (next.begin >= last->end) *++last = next;
    last->end = std::max(last->end, next.end);
  }
  wanted.erase(last + 1, wanted.end());

  heap_->fetch_exactly(wanted, *bus_);
  for (const interval array : wanted) heap_fetched_.add(array, company::shared);
}

std::unique_ptr<storage> device_cache::surrender(const needs& snapshot) {
  std::vector<interval> stretches = small_.stretches();
  if (copies_->bytes() > snapshot.most_bytes || heap_ != nullptr) return nullptr;
  if (!stretches.empty() && snapshot.alignment > device_map::alignment) return nullptr;
  for (const lazy_copy& large : lazy_copies_) stretches.push_back(large.allocation());
  std::ranges::sort(stretches, {}, &interval::begin);
  const auto entangled = [&](interval low, interval high) {
    return high.begin < low.end || (high.begin == low.end && snapshot.spans(high.begin));
  };
  return std::ranges::adjacent_find(stretches, entangled) == stretches.end() ? std::move(copies_) : nullptr;
}

}  // namespace ferry::detail::downloading
