#include "layout/range_items.hpp"

#include <vector>

#include "support/prefetch.hpp"

namespace ferry::detail {
namespace {

/// In place of a place, until `place_followers`: the offset is the index of the edge that is followed.
constexpr std::size_t follower_base = (std::size_t{1} << (64 - place::offset_bits)) - 2;

/// An array that another edge placed still has its own start to align.
range_item::nature nature_of(const edge& listed) {
  if (is_payload(listed.how())) return range_item::nature::payload;
  return listed.is_empty() ? range_item::nature::pointer : range_item::nature::holders;
}

/// All of it takes room, but its padding never comes down.
void add_lone_base(const block& in, const edge& listed, std::size_t place_index, growing_array<range_item>& items) {
  const site& from = in.site_of(listed);
  const interval own{listed.target(), listed.target() + in.own_bytes(listed)};
  items.push_back(
      range_item::make(range_item::nature::payload, in.host_array(listed), flow::up, from.alignment, place_index));
  items.push_back(range_item::make(range_item::nature::payload, own, flow::both, from.alignment, place_index));
}

}  // namespace

bool add_range_items(const record& walked, block_id id, layout& output, growing_array<range_item>& items) {
  const block in = walked.blocks[id];
  const std::size_t first = output.first_place[id];
  const std::span<place> places = output.places.subspan(first);
  std::vector<std::size_t> leaders(in.sites.size(), SIZE_MAX);
  section_cursors cursors(in.sites.data());
  bool followed = false;
  for (std::size_t i = 0; i != in.edges.size(); ++i) {
    const edge listed = in.edges[i];
    prefetch_line(address_of(&in.edges[i]) + prefetch_bytes);
    const site& from = in.site_of(listed);
    const placement how = listed.how();
    place& own = places[i];
    prefetch_line(address_of(&own) + (prefetch_bytes / 2));
    if (!has_host_array(how) && how != placement::lookup) {
      own = how == placement::scratch ? place::at(base_of(id, how), cursors.advance(listed).begin) : layout::undisputed;
      continue;
    }
    if (how == placement::both && in.own_bytes(listed) != listed.bytes(from)) [[unlikely]] {
      add_lone_base(in, listed, first + i, items);
      continue;
    }
    const range_item item = range_item::make(nature_of(listed), {listed.target(), listed.target() + listed.bytes(from)},
                                             from.as->moves, from.alignment, first + i);
    std::size_t& leader = leaders[listed.site_index()];
    if (leader != SIZE_MAX && items[leader].absorb(item)) {
      own = place::at(follower_base, items[leader].place_index - first);
      followed = true;
    } else {
      leader = items.size();
      items.push_back(item);
    }
  }
  for (std::size_t i = 0; i != in.slices.size(); ++i) {
    const slice& held = in.slices[i];
    if (held.bytes == 0) continue;
    items.push_back(
        range_item::make(range_item::nature::slice, held.host_bytes(), flow::none, 1, first + in.edges.size() + i));
  }
  return followed;
}

std::uint64_t sample_key(const block& in, std::size_t index) {
  if (index >= in.edges.size()) return in.slices[index - in.edges.size()].host << 1;
  const edge& listed = in.edges[index];
  return has_host_array(listed.how()) || listed.how() == placement::lookup ? listed.target() << 1 : 0;
}

void place_followers(const record& walked, block_id id, layout& output) {
  const block& in = walked.blocks[id];
  const std::span<place> places = output.places.subspan(output.first_place[id], in.edges.size());
  for (std::size_t i = 0; i != places.size(); ++i) {
    if (places[i].base() != follower_base) continue;
    const std::size_t leader = places[i].offset();
    places[i] = places[leader] + (in.edges[i].target() - in.edges[leader].target());
  }
}

}  // namespace ferry::detail
