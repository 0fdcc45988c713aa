#include "members/reach.hpp"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <vector>

#include "members/slice_index.hpp"
#include "walk/claims.hpp"

namespace ferry::detail {
namespace {

/// Finds a block's edges by where their slots are. A description may list them in any order.
class edge_index {
 public:
  template <class Use>
  void for_each_in(const block& in, const slice_part& part, const Use& use) {
    if (entries_.size() != in.edges.size()) build(in);
    const slice& held = in.slices[part.slice_index];
    const std::size_t first = held.strip + (part.host.begin - held.host);
    for (auto at = std::ranges::lower_bound(entries_, first, {}, &entry::slot);
         at != entries_.end() && at->slot < first + part.host.size(); ++at) {
      use(std::size_t{at->index});
    }
  }

 private:
  struct entry {
    std::uint32_t slot;
    std::uint32_t index;
  };

  void build(const block& in) {
    entries_.resize(in.edges.size());
    // An array with no slot of its own is listed just before the links into it, and goes with them.
    std::uint32_t slot = edge::no_slot;
    for (auto i = static_cast<std::uint32_t>(in.edges.size()); i-- != 0;) {
      if (in.edges[i].slot != edge::no_slot) slot = in.edges[i].slot;
      const bool to_roots = i < in.slices.front().edges_end && in.slices.front().bytes == 0;
      entries_[i] = {to_roots ? edge::no_slot : slot, i};
    }
    if (!std::ranges::is_sorted(entries_, {}, &entry::slot)) std::ranges::sort(entries_, {}, &entry::slot);
  }

  std::vector<entry> entries_;
};

/// Elements with a description, which a chosen member reaches.
struct reached_array {
  const element_type* type;
  interval host;
};

/// Marks the edges in a part, and adds what the new ones lead to to `reached`.
void mark_edges(const block& in, const slice_part& part, edge_index& edges, std::vector<bool>& reaching,
                std::vector<reached_array>& reached) {
  edges.for_each_in(in, part, [&](std::size_t index) {
    if (reaching.empty()) reaching.resize(in.edges.size());
    if (reaching[index]) return;
    reaching[index] = true;
    const edge& listed = in.edges[index];
    if (listed.how() == placement::holders || (listed.how() == placement::lookup && !listed.is_empty()))
      reached.push_back({in.site_of(listed).as->type, {listed.target(), listed.target() + in.bytes_of(listed)}});
  });
}

}  // namespace

void follow_pointers(const record& walked, team& workers, std::span<selection> selected,
                     std::span<member_block> blocks) {
  std::vector<reached_array> reached;
  std::mutex mutex;
  workers.for_each(blocks.size(), [&](std::size_t id) {
    edge_index edges;
    std::vector<reached_array> own;
    for (const slice_part& part : selected[id].parts())
      mark_edges(walked.decoded()[id], part, edges, blocks[id].reaching, own);
    const std::scoped_lock lock(mutex);
    reached.insert(reached.end(), own.begin(), own.end());
  });
  if (reached.empty()) return;

  const slice_index slices(walked, workers);
  std::vector<edge_index> edges(blocks.size());
  const auto select = [&](interval host) {
    slices.for_each_meeting(host, [&](block_id id, std::size_t number) {
      const block& in = walked.decoded()[id];
      const slice_part part{number, clip(host, in.slices[number].host_bytes())};
      selected[id].add(part);
      mark_edges(in, part, edges[id], blocks[id].reaching, reached);
    });
  };
  claims visited;
  claims::claimant visitor(visited);
  while (!reached.empty()) {
    const reached_array next = reached.back();
    reached.pop_back();
    const address first = next.host.begin;
    const std::size_t size = next.type->size;
    visitor.claim({next.type, false}, first, next.host.size() / size, [&](std::size_t index, std::size_t count) {
      select({first + (index * size), first + ((index + count) * size)});
    });
  }
  workers.for_each(blocks.size(), [&](std::size_t id) { selected[id].tidy(); });
}

}  // namespace ferry::detail
