#include "walk/empty_arrays.hpp"

#include <algorithm>
#include <utility>

namespace ferry::detail {
namespace {

bool is_empty_array(const block& in, const edge& listed) {
  return (listed.how() == placement::null || listed.how() == placement::lookup) && listed.is_empty() &&
         listed.target() != 0 && in.site_of(listed).as->does <= role::verb::rows;
}

bool is_users_link(const site& used) { return used.as != nullptr && used.as->does == role::verb::link && !used.owned; }

}  // namespace

void tie_empty_arrays_to_links(block& walked) {
  if (std::ranges::none_of(walked.sites, is_users_link)) return;
  const auto key = [](const edge* listed) { return std::pair(listed->target(), std::size_t{listed->slot}); };
  std::vector<edge*> empties;
  for (edge& listed : walked.edges) {
    if (listed.how() == placement::null && is_empty_array(walked, listed)) empties.push_back(&listed);
  }
  if (empties.empty()) return;
  std::ranges::sort(empties, {}, key);

  for (const edge& link : walked.edges) {
    if (link.how() == placement::null || !is_users_link(walked.site_of(link))) continue;
    const slice& held = walked.slice_of(link);
    const std::size_t size = walked.kind_of(held).type->size;
    const std::size_t element = link.slot - ((link.slot - held.image) % size);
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

bool empty_arrays::has_one_at(address host) const {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(listed_, true)) {
    for (const block& in : walked_->blocks) {
      for (const edge& listed : in.edges) {
        if (is_empty_array(in, listed)) addresses_.push_back(listed.target());
      }
    }
    std::ranges::sort(addresses_);
  }
  return std::ranges::binary_search(addresses_, host);
}

}  // namespace ferry::detail
