#include "describe/known_ends.hpp"

#include <algorithm>
#include <cstdint>

namespace ferry::detail {

std::size_t known_ends::measure(address first, const sentinel& end, std::size_t limit) {
  constexpr std::size_t worth_remembering = 256;
  // A test with state of its own may answer differently each time.
  const std::size_t glance = end.context == nullptr ? std::min(worth_remembering, limit) : limit;
  if (const std::size_t found = end.find(bytes_at(first), glance, end.context); found != glance) return found + 1;
  if (glance == limit) return 0;

  const std::size_t size = end.type->size;
  const auto key = [&](address last) { return std::tuple(reinterpret_cast<address>(end.find), first % size, last); };
  const auto next = starts_.lower_bound(key(first));
  const bool any = next != starts_.end() && next->first <= key(UINTPTR_MAX);
  const std::size_t unread = any ? std::min((std::max(next->second, first) - first) / size, limit) : limit;
  const std::size_t found = end.find(bytes_at(first), unread, nullptr);
  if (found != unread) {
    starts_.emplace_hint(next, key(first + (found * size)), first);
    return found + 1;
  }
  if (unread == limit) return 0;
  next->second = std::min(next->second, first);
  const std::size_t length = ((std::get<2>(next->first) - first) / size) + 1;
  return length <= limit ? length : 0;
}

}  // namespace ferry::detail
