#include <cstdint>

#include <ferry/detail/visitor.hpp>
#include <ferry/members.hpp>

#include "describe/fault.hpp"
#include "support/address.hpp"

namespace ferry::detail {

void visitor::list_array(const void* slot, std::size_t count, const role& as, call_site from) {
  list(array_listing(slot, count, as, from));
}

void visitor::list_growable(const listing& room, std::size_t size) {
  if (size > room.count) {
    report(
        {mistake::cause::size_outside_room, room.slot, room.as->type, room.where, static_cast<long long>(room.count)});
    return;
  }
  list_array(room.slot, size, *room.as->grows->live, {room.where.file, room.where.line, room.owned});
}

void visitor::report(const mistake& found) { throw explain(found); }

std::size_t visitor::measure(const void* slot, const sentinel& end, location where) {
  // An array in device memory is left where it is, so its length does not matter.
  if (!may_read(slot, where)) return 1;
  return end.find(bytes_at(load_word(slot)), SIZE_MAX, end.context) + 1;
}

bool list_hidden(visitor& listener, const void* owner, std::size_t owner_bytes, const listing& elements,
                 bool attached) {
  const address first = address_of(elements.target);
  const std::size_t bytes = elements.count * elements.as->type->size;  // The listener refuses one that overflows.
  const auto* const words = static_cast<const std::byte*>(owner);
  const std::size_t lead = align_up(address_of(owner), sizeof(address)) - address_of(owner);
  const auto for_each_pointer = [&](const auto& use) {
    for (std::size_t at = lead; at + sizeof(address) <= owner_bytes; at += sizeof(address)) {
      const address value = load_word(words + at);
      if (value - first <= bytes) use(words + at, value);
    }
  };

  listing array = elements;
  bool reachable = attached;
  for_each_pointer([&](const void* slot, address value) {
    reachable = true;
    if (value == first && array.slot == nullptr) array.slot = slot;
  });
  if (!reachable) return false;
  listener.list(array);
  for_each_pointer([&](const void* slot, address value) {
    if (slot == array.slot) return;
    // With no elements there is nothing to link to, and every such word becomes null.
    listing other = elements;
    other.slot = slot;
    other.target = bytes_at(value);
    if (bytes != 0) {
      other.as = &bare_role<role::verb::link>;
      other.count = 0;
    }
    listener.list(other);
  });
  listener.listed_hidden(owner, owner_bytes);
  return true;
}

}  // namespace ferry::detail
