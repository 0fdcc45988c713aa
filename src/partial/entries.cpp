#include "partial/entries.hpp"

#include <algorithm>

namespace ferry::detail {
namespace {

/// An array with no word of its own is listed just before the links into it, or else runs on from its element.
address stand_in_slot(const block& in, const slice& held, const edge& listed) {
  const std::span<const edge> own = in.edges_of(held);
  const edge* const next = &listed + 1;
  const bool is_linked = &listed != &own.back() && next->slot != edge::no_slot && in.site_of(*next).owned &&
                         next->target() - listed.target() <= in.bytes_of(listed);
  return is_linked ? held.host_of(next->slot) : std::clamp(listed.target() - 1, held.host, held.host_bytes().end - 1);
}

/// A link of the user's to the end of its element is rather one to the next.
bool is_in_own_element(const block& in, const slice& held, const site& from, address slot, interval target) {
  const std::size_t size = in.kind_of(held).type->size;
  const address first = slot - ((slot - held.host) % size);
  return covers({first, first + size}, target) && (from.owned || target.begin != first + size);
}

array_kind kind_of(const edge& listed, const site& from) {
  if (from.lists_growables()) return array_kind::growable;
  switch (listed.how()) {
    case placement::holders:
      return array_kind::holders;
    case placement::lookup:
      return listed.is_empty() ? array_kind::link : array_kind::holders;
    case placement::self:
      return listed.is_empty() ? array_kind::link : array_kind::payload;
    case placement::both:
    case placement::up:
      return array_kind::payload;
    case placement::down:
      return array_kind::output;
    case placement::scratch:
      return array_kind::scratch;
    default:
      return array_kind::none;
  }
}

/// Where the array starts on the device. It must be asked of every edge in turn.
address device_start(const slice& held, const edge& listed, block_addresses& addresses) {
  if (listed.how() == placement::self) return addresses.in_own_slice(held, listed);
  const bool stays = listed.how() > placement::self || addresses.ruling_on(listed) == ruling::hosts_bytes;
  return stays ? listed.target() : addresses.next(listed);
}

}  // namespace

std::optional<listed_pointer> pointer_of(const block& in, const slice& held, const edge& listed) {
  if (listed.how() == placement::skip || listed.how() == placement::vtable || held.bytes == 0) return std::nullopt;
  const site& from = in.site_of(listed);
  const bool is_word = listed.slot != edge::no_slot;
  listed_pointer found{.host_slot = is_word ? held.host_of(listed.slot) : stand_in_slot(in, held, listed),
                       .host = in.host_array(listed),
                       .as = from.as,
                       .kind = kind_of(listed, from),
                       .is_word = is_word,
                       .is_inner = false};
  if (listed.how() == placement::self && is_in_own_element(in, held, from, found.host_slot, found.host)) {
    found.kind = array_kind::none;
    found.is_inner = true;
  }
  if (found.kind == array_kind::scratch || found.kind == array_kind::growable) found.host = {};
  return is_word || found.kind != array_kind::none ? std::optional(found) : std::nullopt;
}

std::optional<listed_pointer> present_pointer_of(const block& in, const slice& held, const edge& listed) {
  std::optional<listed_pointer> found = pointer_of(in, held, listed);
  if (found && found->kind == array_kind::growable)
    found->host = host_block_of(*found->as, found->host_slot, in.bytes_of(listed));
  return found;
}

void add_placed_pointers(const plan& whole, const block& in, std::vector<placed_pointer>& output) {
  block_addresses addresses(whole, in);
  if (in.id == 0) {
    for (const edge& to_roots : in.edges_of(in.slices.front())) device_start(in.slices.front(), to_roots, addresses);
  }
  const growable* next_growable = whole.growables.empty() ? nullptr : whole.growables.by_block()[in.id].data();
  for_each_placed(whole, in.id, in.slices, in.strip, [&](const slice& held, address holder) {
    for (const edge& listed : in.edges_of(held)) {
      const address device = device_start(held, listed, addresses);
      const std::optional<listed_pointer> found = pointer_of(in, held, listed);
      if (!found) continue;
      const site& from = in.site_of(listed);
      const std::size_t bytes = listed.bytes(from);
      output.push_back({.pointer = {.host_slot = found->host_slot,
                                    .device_slot = holder + (found->host_slot - held.host),
                                    .word = device + (bytes != 0 ? static_cast<address>(from.delta) : 0),
                                    .as = from.as,
                                    .is_word = found->is_word,
                                    .by_each = in.owner != in.id},
                        .array = {.host = from.lists_growables() ? (next_growable++)->host_block : found->host,
                                  .device = {device, device + bytes},
                                  .kind = found->kind,
                                  .has_gap = whole.placed.gap != 0 && is_copied(found->kind)},
                        .edge_index = static_cast<std::uint32_t>(in.index_of(listed))});
    }
  });
}

}  // namespace ferry::detail
