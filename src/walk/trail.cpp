#include "walk/trail.hpp"

#include "describe/path.hpp"

namespace ferry::detail {
namespace {

struct spot {
  const block* in = nullptr;
  const slice* held = nullptr;
  address host = 0;
};

spot find(const record& walked, address element) {
  for (const block& in : walked.blocks) {
    for (const slice& held : in.slices) {
      if (element - held.host < held.bytes) return {&in, &held, element};
    }
  }
  return {};
}

/// The edge that gave a slice its place in visiting order.
const edge* edge_to(const block& source, place origin) {
  section_cursors cursors(source.sites.data());
  for (const edge& listed : source.edges) {
    if (listed.how() != placement::holders) continue;
    const interval room = cursors.advance(listed);
    if (((origin.offset() - room.begin) & place::offset_mask) < room.size()) return &listed;
  }
  return nullptr;
}

}  // namespace

std::string path_to(const record& walked, address element) {
  path steps;
  for (spot at = find(walked, element); at.held != nullptr && at.held->bytes != 0;) {
    const element_type& type = *at.in->kind_of(*at.held).type;
    const block& source = walked.blocks[block_of(at.held->origin)];
    const edge* const parent = edge_to(source, at.held->origin + (at.host - at.held->host));
    if (parent == nullptr || !steps.add_parent(*type.id, (at.host - parent->target()) / type.size)) break;
    at = {&source, &source.slice_of(*parent), source.element_of(*parent)};
  }
  return steps.text();
}

}  // namespace ferry::detail
