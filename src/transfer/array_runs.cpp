#include "transfer/array_runs.hpp"

#include <algorithm>
#include <bit>

#include "support/intervals.hpp"
#include "support/tuning.hpp"

namespace ferry::detail {
namespace {

struct placed_bytes {
  interval host;
  address device;
};

void join_shared(std::vector<placed_bytes>& arrays) {
  join_meeting(arrays, &placed_bytes::host, [](const placed_bytes& /*one*/) { return 0; });
}

std::vector<placed_bytes> find_arrays(const plan& whole, const block& in, const std::vector<bool>& wanted,
                                      const std::function<bool(interval)>& among) {
  block_addresses addresses(whole, in);
  std::vector<placed_bytes> arrays;
  for (const edge& listed : in.edges) {
    if (!is_payload(listed.how())) continue;
    const address device = addresses.next(listed);
    if (wanted[listed.site_index()] && (!among || among(in.host_array(listed))))
      arrays.push_back({{listed.target(), listed.target() + in.own_bytes(listed)}, device});
  }
  if (whole.placed.is_merged()) join_shared(arrays);
  return arrays;
}

/// Each list is a thread's share.
void add_runs(std::span<const placed_bytes> arrays, std::vector<run_list>& lists) {
  for (const placed_bytes& array : arrays) {
    for_each_piece(array.host, std::bit_ceil(tuned.load_bytes), [&](interval host) {
      if (lists.empty() || lists.back().packed_bytes() >= tuned.thread_bytes) lists.emplace_back();
      lists.back().add(host.begin, array.device + (host.begin - array.host.begin), host.size());
    });
  }
}

}  // namespace

array_runs::array_runs(const plan& whole, team& workers, const std::function<bool(const site&)>& wanted,
                       const std::function<bool(interval)>& among) {
  std::vector<std::pair<block_id, std::vector<bool>>> by_site;
  for (const block_summary& in : whole.walked.blocks) {
    const auto accepts = [&](const site& from) { return from.as != nullptr && wanted(from); };
    if (std::ranges::none_of(in.sites, accepts)) continue;
    std::vector<bool>& flags = by_site.emplace_back(in.id, std::vector<bool>()).second;
    for (const site& from : in.sites) flags.push_back(accepts(from));
  }
  std::vector<std::vector<placed_bytes>> found(by_site.size());
  workers.for_each_with<block_reader>(found.size(), [&](std::size_t i, block_reader& reader) {
    found[i] = find_arrays(whole, reader.read(whole.walked, by_site[i].first), by_site[i].second, among);
  });

  std::vector<placed_bytes> shared;
  for (const std::vector<placed_bytes>& arrays : found) {
    if (whole.placed.is_merged()) {
      shared.insert(shared.end(), arrays.begin(), arrays.end());
    } else {
      add_runs(arrays, lists_);
    }
  }
  join_shared(shared);
  add_runs(shared, lists_);
}

saved_runs::saved_runs(std::span<const run_list> lists, team& workers) : lists_(lists) {
  for (const run_list& list : lists) packed_.push_back(memory_.take<std::byte>(list.packed_bytes()).data());
  workers.for_each(lists.size(), [&](std::size_t i) { lists[i].read_host(packed_[i]); });
}

void saved_runs::restore(team& workers) const {
  workers.for_each(lists_.size(), [&](std::size_t i) { lists_[i].write_host(packed_[i]); });
}

}  // namespace ferry::detail
