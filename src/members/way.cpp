#include "members/way.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace ferry::detail {

way_finder::way_finder(const record& walked, team& workers) : walked_(&walked), usages_(walked.blocks.size()) {
  workers.for_each(usages_.size(), [&](std::size_t id) { usages_[id] = find_usage(walked.decoded()[id]); });
}

way_finder::usage way_finder::find_usage(const block& in) {
  usage used;
  std::vector<bool> seen(in.kinds.size() * in.sites.size());
  for (const slice& held : in.slices) {
    for (const edge& listed : in.edges_of(held)) {
      auto known = seen[(held.kind * in.sites.size()) + listed.site_index()];
      if (known) continue;
      known = true;
      const role& as = *in.site_of(listed).as;
      // A vtable pointer says that an object is still of its type.
      if (as.has_elements() || as.does == role::verb::vtable) used.emplace_back(held.kind, listed.site_index());
    }
  }
  return used;
}

void way_finder::add_ancestors(type_set& types) const {
  std::set<std::pair<std::type_index, std::type_index>> parent_and_child;
  for (std::size_t id = 0; id != usages_.size(); ++id) {
    const block& in = walked_->decoded()[id];
    for (const auto& [kind, site_index] : usages_[id]) {
      if (in.kinds[kind].type != nullptr)
        parent_and_child.emplace(*in.kinds[kind].type->id, *in.sites[site_index].as->type->id);
    }
  }
  for (std::size_t before = 0; std::exchange(before, types.size()) != types.size();) {
    for (const auto& [parent, child] : parent_and_child) {
      if (types.contains(child)) types.insert(parent);
    }
  }
}

void way_finder::mark(type_set& types, std::span<member_block> blocks) const {
  add_ancestors(types);
  for (std::size_t id = 0; id != blocks.size(); ++id) {
    const block& in = walked_->decoded()[id];
    member_block& marks = blocks[id];
    member_block& outermost = blocks[in.owner];
    marks.way_sites.resize(in.sites.size());
    marks.live_kinds.clear();
    for (const slice_kind kind : in.kinds)
      marks.live_kinds.push_back(kind.type != nullptr && types.contains(*kind.type->id));
    marks.way_kinds = marks.reaching.empty() ? std::vector<bool>(in.kinds.size()) : marks.live_kinds;
    bool checked = !marks.reaching.empty();
    for (const auto& [kind, site_index] : usages_[id]) {
      if (in.kinds[kind].type == nullptr || !types.contains(*in.sites[site_index].as->type->id)) continue;
      marks.way_sites[site_index] = true;
      marks.way_kinds[kind] = true;
      checked = true;
    }
    outermost.checks_device = outermost.checks_device || checked;
    outermost.checks_host = outermost.checks_host || checked || id == 0;
  }
}

}  // namespace ferry::detail
