#include "layout/links.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "describe/pointer_faults.hpp"

namespace ferry::detail {
namespace {

/// The addresses that a record's empty arrays have on the host. It looks for them when first asked, by any thread.
class empty_arrays {
 public:
  explicit empty_arrays(const record& walked) : walked_(&walked) {}

  [[nodiscard]] bool has_one_at(address host) {
    const std::scoped_lock lock(mutex_);
    if (!listed_) {
      for_each_block(*walked_, [&](const block& in) {
        for (const edge& listed : in.edges) {
          if (in.is_empty_array(listed)) addresses_.push_back(listed.target());
        }
      });
      std::ranges::sort(addresses_);
      listed_ = true;
    }
    return std::ranges::binary_search(addresses_, host);
  }

 private:
  const record* walked_;
  std::mutex mutex_;
  bool listed_ = false;
  std::vector<address> addresses_;
};

bool may_dangle(const site& from) { return from.as->does == role::verb::link && !from.as->stays_inside; }

}  // namespace

void check_links(const record& walked, const address_lookup& outside, const address_lookup& placed, team& workers,
                 layout& output) {
  std::vector<block_id> blocks = walked.all_blocks();
  // After a relink, a container's may lead anywhere too.
  if (!placed) std::erase_if(blocks, [&](block_id id) { return !walked.blocks[id].has_site(may_dangle); });
  empty_arrays empties(walked);
  for_each_block(walked, blocks, workers, [&](const block& in) {
    for (const edge& listed : in.edges) {
      if (listed.how() != placement::lookup || !listed.is_empty() || output.map->find(listed.target())) continue;
      address device = outside ? outside(listed.target()) : 0;
      if (device == 0 && !empties.has_one_at(listed.target()))
        throw explain_dangling_link(listed.target(), in.site_of(listed).where, in.element_of(listed));
      if (device == 0 && placed) device = placed(listed.target());
      output.ruling_on(in, listed) = absolute(device);
    }
  });
}

}  // namespace ferry::detail
