#include "layout/plan.hpp"

namespace ferry::detail {

address_map map_to_device(const plan& whole, team& workers) {
  if (whole.placed.map) {
    const std::span<const tile> tiles = whole.placed.map->tiles();
    return address_map::of<std::nullptr_t>(
        tiles.size(), workers, [&](std::size_t i, std::nullptr_t /*unused*/, const auto& add) {
          address_map::for_each_region_from(
              tiles[i], [&](const address_map::region& one) { add({one.from, whole.origin + one.to}); });
        });
  }
  return address_map::of<block_reader>(whole.walked.blocks.size(), workers,
                                       [&](std::size_t id, block_reader& reader, const auto& add) {
                                         const block& in = reader.read(whole.walked, static_cast<block_id>(id));
                                         block_addresses addresses(whole, in);
                                         for (const edge& listed : in.edges) {
                                           if (has_host_array(listed.how()))
                                             add({in.host_array(listed), addresses.next(listed)});
                                         }
                                       });
}

}  // namespace ferry::detail
