#include "record/trail.hpp"

#include <optional>
#include <utility>

#include "describe/path.hpp"

namespace ferry::detail {
namespace {

/// The block and the slice that hold a host address.
std::optional<std::pair<block_id, slice>> find(const record& walked, address element, block_reader& reader) {
  for (block_id id = 0; id != walked.blocks.size(); ++id) {
    for (const slice& held : reader.slices(walked, id)) {
      if (held.host_bytes().contains(element)) return std::pair(id, held);
    }
  }
  return std::nullopt;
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
  block_reader reader;
  for (auto at = find(walked, element, reader); at && at->second.bytes != 0;) {
    const auto [id, held] = *at;
    const element_type& type = *walked.blocks[id].kind_of(held).type;
    const block& source = reader.read(walked, block_of(held.origin));
    const edge* const parent = edge_to(source, held.origin + (element - held.host));
    if (parent == nullptr) break;
    const bool is_root = walked.first_root != 0 && source.slice_of(*parent).bytes == 0;
    if (!steps.add_parent(*type.id, (element - (is_root ? walked.first_root : parent->target())) / type.size)) break;
    element = source.element_of(*parent);
    at = {source.id, source.slice_of(*parent)};
  }
  return steps.text();
}

}  // namespace ferry::detail
