#include "walk/seam_links.hpp"

#include "describe/fault.hpp"
#include "walk/block_builder.hpp"

namespace ferry::detail {
namespace {

struct arrays_found {
  bool on_host = false;
  bool on_device = false;
};

arrays_found arrays_at(address seam, const record& walked) {
  arrays_found found;
  for_each_block(walked, [&](const block& in) {
    for (const edge& listed : in.edges) {
      if (listed.is_empty() || seam - listed.target() > in.bytes_of(listed)) continue;
      found.on_host |= has_host_array(listed.how());
      found.on_device |= listed.how() == placement::as_is;
    }
  });
  return found;
}

void settle_in(const block& in, address seam, arrays_found found, record& walked) {
  std::vector<edge> edges;
  for (const edge& listed : in.edges) {
    if (listed.how() != placement::as_is || listed.target() != seam) continue;
    const site& from = in.site_of(listed);
    if (from.as->does != role::verb::link) continue;
    if (found.on_device) {
      throw fault{errc::bad_link, in.element_of(listed), from.where,
                  "a link points at " + hexadecimal(seam) + ", where a host array and a device array meet",
                  "Say which it belongs to, with m.range(first, last) or m.on_device(p)"};
    }
    if (edges.empty()) edges.assign(in.edges.begin(), in.edges.end());
    edges[in.index_of(listed)] = block_builder::make_edge(from, placement::lookup, listed.slot, seam, 0);
  }
  if (!edges.empty()) walked.blocks[in.id].compact_edges = compact_array<edge>::plain(edges, walked.memory);
}

}  // namespace

void settle_links_at(std::span<const address> seams, record& walked) {
  for (const address seam : seams) {
    const arrays_found found = arrays_at(seam, walked);
    if (!found.on_host) continue;
    walked.shared = true;
    for_each_block(walked, [&](const block& in) { settle_in(in, seam, found, walked); });
  }
}

}  // namespace ferry::detail
