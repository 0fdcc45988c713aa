#include "support/mapped_memory.hpp"

#include <algorithm>
#include <mutex>

namespace ferry::detail {

mapping mapped_memory::at(address place, permission wanted) const {
  const auto after = [&] {
    return std::ranges::upper_bound(seen_, place, {}, [](const mapping& one) { return one.addresses.end; });
  };
  const auto known = after();
  const bool seen = known != seen_.end() && known->addresses.contains(place);
  mapping found = seen ? *known : finder_.at(place);
  if (found.allows < wanted && finder_.refresh()) {
    found = finder_.at(place);
  } else if (seen) {
    return found;
  }
  if (found.addresses.size() == 0) return found;
  // The heap may have grown, or two mappings joined, since the others were seen.
  const auto meets = [&](const mapping& other) { return clip(other.addresses, found.addresses).size() != 0; };
  std::erase_if(seen_, meets);
  seen_.insert(after(), found);
  return found;
}

interval mapped_memory::covering(interval bytes, permission wanted) const {
  const std::scoped_lock lock(mutex_);
  const mapping first = at(bytes.begin, wanted);
  if (first.allows < wanted) return {bytes.begin, bytes.begin};
  interval all = first.addresses;
  while (all.end < bytes.end) {
    const mapping next = at(all.end, wanted);
    if (next.allows < wanted) break;
    all.end = next.addresses.end;
  }
  return all;
}

interval mapped_memory::around(address place) const {
  interval all = covering({place, UINTPTR_MAX}, permission::read);
  while (all.size() != 0) {
    const interval before = covering({all.begin - 1, all.begin}, permission::read);
    if (before.size() == 0) break;
    all.begin = before.begin;
  }
  return all;
}

std::vector<mapping> mapped_memory::seen() const {
  const std::scoped_lock lock(mutex_);
  return seen_;
}

bool mapping_window::asks(address first, std::size_t bytes) {
  if (first + bytes < first) return false;
  last_ = memory_->covering({first, first + bytes}, wanted_);
  if (!shows(first, bytes)) return false;
  recent_for(first) = last_;
  return true;
}

}  // namespace ferry::detail
