#include "layout/lookup_cache.hpp"

#include <algorithm>
#include <array>

namespace ferry::detail {

void lookup_cache::fill(const record& walked, const address_map& map, std::size_t bytes, team& workers) {
  if (!blocks_.empty() || bytes >= null) return;
  const auto offsets_of = [&]<class Item>(std::span<const Item> items) {
    const std::span<std::uint32_t> all = memory_.take<std::uint32_t>(items.size());
    std::array<address, address_map::batch> found;
    for (std::size_t done = 0; done < items.size(); done += found.size()) {
      const std::size_t count = std::min(found.size(), items.size() - done);
      // From an origin of 1, no offset is 0; and that 0 becomes `null`.
      map.translate(items.subspan(done, count), place_to_look_up, 1, found.data());
      for (std::size_t i = 0; i != count; ++i) all[done + i] = static_cast<std::uint32_t>(found[i] - 1);
    }
    return all.data();
  };
  std::vector<offsets> made(walked.blocks.size());
  for_each_block(walked, workers,
                 [&](const block& in) { made[in.id] = {offsets_of(in.edges), offsets_of(in.slices)}; });
  blocks_ = std::move(made);
}

}  // namespace ferry::detail
