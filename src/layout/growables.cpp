#include "layout/growables.hpp"

#include <algorithm>
#include <unordered_set>

#include "describe/pointer_faults.hpp"
#include "layout/plan.hpp"
#include "support/tile_bins.hpp"

namespace ferry::detail {
namespace {

/// Host memory that an edge leads to.
struct claim {
  enum class kind : std::uint8_t { growable, array, link };

  interval host;
  address element;
  const site* from;
  kind is;

  [[nodiscard]] std::uint64_t key() const { return (host.begin << 2U) | static_cast<std::uint64_t>(is); }
};

void add_claims(const block& in, tile_bins<claim>::filler& output) {
  for (const slice& held : in.slices) {
    for (const edge& listed : in.edges_of(held)) {
      const site& from = in.site_of(listed);
      const address element = listed.slot == edge::no_slot ? held.host : held.host_of(listed.slot);
      if (from.lists_growables()) {
        const interval host = host_block_of(*from.as, element, in.bytes_of(listed));
        if (host.size() != 0) output.add(host.begin, {host, element, &from, claim::kind::growable});
      } else if (leads_to_host(listed.how())) {
        const claim::kind is = listed.is_empty() ? claim::kind::link : claim::kind::array;
        output.add(listed.target(), {in.host_array(listed), element, &from, is});
      }
    }
  }
}

}  // namespace

void require_growables_alone(const record& walked, team& workers) {
  if (!walked.has_growables) return;
  storage memory;
  const auto produce = [&](std::size_t id, block_reader& reader, tile_bins<claim>::filler& output) {
    add_claims(reader.read(walked, static_cast<block_id>(id)), output);
  };
  const claim none{};
  const claim* last_growable = &none;
  const claim* furthest = &none;
  for (const claim& next : sorted_by_address<claim, block_reader>(walked.blocks.size(), workers, memory, produce)) {
    const bool is_growable = next.is == claim::kind::growable;
    const bool is_own_end = next.is == claim::kind::link && next.host.begin == furthest->host.end;
    const bool is_same = is_growable && next.element == last_growable->element;
    if (next.host.begin < last_growable->host.end && !is_own_end && !is_same)
      throw explain_shared_growable(next.from->where, next.element);
    if (is_growable && next.host.begin < furthest->host.end)
      throw explain_shared_growable(next.from->where, next.element);
    if (is_growable) last_growable = &next;
    if (next.is == claim::kind::array && next.host.end > furthest->host.end) furthest = &next;
  }
}

void growable_list::find(const plan& whole, team& workers) {
  if (!whole.walked.has_growables) return;
  by_block_.resize(whole.walked.blocks.size());
  for_each_block(whole.walked, workers, [&](const block& in) {
    if (!in.has_site(&site::lists_growables)) return;
    const auto count =
        std::ranges::count_if(in.edges, [&](const edge& one) { return in.site_of(one).lists_growables(); });
    by_block_[in.id] = memory_.take<growable>(static_cast<std::size_t>(count));
    growable* next = by_block_[in.id].data();
    block_addresses addresses(whole, in);
    for_each_placed(whole, in.id, in.slices, in.strip, [&](const slice& held, address device) {
      for (const edge& listed : in.edges_of(held)) {
        const address room = listed.how() == placement::scratch ? addresses.next(listed) : 0;
        const site& from = in.site_of(listed);
        if (!from.lists_growables()) continue;
        const address slot = held.host_of(listed.slot);
        *next++ = {.slot = slot,
                   .device_slot = device + (slot - held.host),
                   .room = {room, room + listed.bytes(from)},
                   .from = &from,
                   .host_block = host_block_of(*from.as, slot, listed.bytes(from)),
                   .has_moved = false,
                   .is_pulled = in.kind_of(held).pulled,
                   .is_repeat = false,
                   .edge_index = static_cast<std::uint32_t>(in.index_of(listed)),
                   .strip = listed.slot};
      }
    });
  });
  for (const std::span<growable> some : by_block_) count_ += some.size();

  if (whole.placed.overlapping) mark_repeats();
}

void growable_list::mark_repeats() {
  std::unordered_set<address> slots;
  for (const bool pulled : {true, false}) {
    for (const std::span<growable> some : by_block_) {
      for (growable& one : some) {
        if (one.is_pulled == pulled) one.is_repeat = !slots.insert(one.slot).second;
      }
    }
  }
}

}  // namespace ferry::detail
