#include "walk/empty_arrays.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace ferry::detail {
namespace {

bool is_users_link(const site& used) { return used.as != nullptr && used.as->does == role::verb::link && !used.owned; }

}  // namespace

void tie_empty_arrays_to_links(const block& walked, std::span<edge> edges) {
  if (std::ranges::none_of(walked.sites, is_users_link)) return;
  const auto key = [](const edge* listed) { return std::pair(listed->target(), std::size_t{listed->slot}); };
  std::vector<edge*> empties;
  for (edge& listed : edges) {
    if (listed.how() == placement::null && walked.is_empty_array(listed)) empties.push_back(&listed);
  }
  if (empties.empty()) return;
  std::ranges::sort(empties, {}, key);

  for (const edge& link : walked.edges) {
    if (link.how() == placement::null || !is_users_link(walked.site_of(link))) continue;
    const slice& held = walked.slice_of(link);
    const std::size_t size = walked.kind_of(held).type->size;
    const std::size_t element = link.slot - ((link.slot - held.strip) % size);
    const bool on_device = link.how() == placement::as_is;
    for (auto at = std::ranges::lower_bound(empties, std::pair(link.target(), element), {}, key);
         at != empties.end() && key(*at) < std::pair(link.target(), element + size) && (*at)->how() == placement::null;
         ++at) {
      edge& empty = **at;
      empty.head =
          empty.target() | edge::head_for(on_device ? placement::as_is : placement::lookup, empty.site_index());
      if (on_device) empty.size |= edge::unusual_slot;
    }
  }
}

}  // namespace ferry::detail
