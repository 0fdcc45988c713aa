#include "walk/residence_cache.hpp"

#include <algorithm>
#include <mutex>

namespace ferry::detail {

bool residence_cache::ask(address place) {
  const owner found = owner_of(place);
  return found == owner::unknown ? in_heap(place) : found == owner::device;
}

bool residence_cache::links_to_device(address place) {
  const bool starts_stretch = place % (address{1} << stretch_bits) == 0;
  if (target_ == nullptr || (!starts_stretch && known_in_host(place))) return false;
  const owner here = owner_of(place);
  const owner before = starts_stretch || here == owner::unknown ? owner_of(place - 1) : here;
  const auto either_is = [&](owner one) { return here == one || before == one; };
  if (!either_is(owner::device)) return !either_is(owner::host) && (in_heap(place) || in_heap(place - 1));
  if (either_is(owner::host)) {
    const std::scoped_lock lock(asking_);
    if (std::ranges::count(seams_, place) == 0) seams_.push_back(place);
  }
  return true;
}

bool residence_cache::usable_in_kernels(address place) {
  const auto driver_knows = [&](address byte) {
    return owner_of(byte) == owner::device || target_->locate(byte) != residence::host;
  };
  return target_ == nullptr || driver_knows(place) || driver_knows(place - 1) || links_to_device(place);
}

residence_cache::owner residence_cache::owner_of(address place) {
  if (place > address_mask) return owner::unknown;
  std::atomic<std::uint32_t>& entry = entry_for(place);
  if (entry.load(std::memory_order_relaxed) == device_tag(place)) return owner::device;
  const std::scoped_lock lock(asking_);
  if (known_in_host(place)) return owner::host;
  const residence found = target_->locate(place);
  // A gap between allocations says nothing of the rest of its stretch.
  if (found == residence::host && !host_.readable(place, 1)) return owner::unknown;
  entry.store(found == residence::device ? device_tag(place) : host_tag(place), std::memory_order_relaxed);
  return found == residence::device ? owner::device : owner::host;
}

bool residence_cache::in_heap(address place) {
  if (place > address_mask) return false;
  const std::scoped_lock lock(asking_);
  if (!map_) map_ = target_->open_map();
  if (!map_->heap_around(place).contains(place)) return false;
  entry_for(place).store(device_tag(place), std::memory_order_relaxed);
  return true;
}

}  // namespace ferry::detail
