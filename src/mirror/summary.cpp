#include "mirror/summary.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <ostream>
#include <string>

#include "describe/fault.hpp"
#include "layout/address_map.hpp"

namespace ferry {
namespace detail {

namespace {

struct typed_array {
  interval bytes;
  const element_type* type;

  [[nodiscard]] std::uint64_t key() const { return bytes.begin; }
};

std::span<typed_array> arrays_by_address(const record& walked, team& workers, storage& memory) {
  return sorted_by_address<typed_array, block_reader>(
      walked.blocks.size(), workers, memory, [&](std::size_t id, block_reader& reader, auto& output) {
        const block_summary& in = walked.blocks[id];
        for (const edge& listed : reader.edges(walked, in.id)) {
          if (has_host_array(listed.how()))
            output.add(listed.target(), {in.host_array(listed), in.site_of(listed).as->type});
        }
      });
}

using type_totals = std::map<const element_type*, std::size_t>;

/// They are in order.
void add_once(std::span<const typed_array> arrays, type_totals& totals) {
  address reach = 0;
  for (const auto& [bytes, type] : arrays) {
    if (bytes.end <= reach) continue;
    totals[type] += bytes.end - std::max(reach, bytes.begin);
    reach = bytes.end;
  }
}

/// Largest first.
std::vector<stats::type_bytes> by_name(const type_totals& totals) {
  std::map<std::string, std::size_t> named;
  for (const auto& [type, bytes] : totals) named[type_name(*type->id)] += bytes;
  std::vector<stats::type_bytes> rows;
  rows.reserve(named.size());
  for (const auto& [name, bytes] : named) rows.push_back({name, bytes});
  std::ranges::stable_sort(rows, std::greater{}, &stats::type_bytes::bytes);
  return rows;
}

}  // namespace

stats summarise(const plan& whole, team& workers) {
  type_totals totals;
  std::mutex mutex;
  const bool merged = whole.placed.is_merged();
  for_each_block(whole.walked, workers, [&](const block& in) {
    std::vector<std::size_t> by_site(in.sites.size());
    for (const edge& listed : in.edges) {
      if (merged ? listed.how() == placement::scratch : takes_room(listed.how()))
        by_site[listed.site_index()] += in.bytes_of(listed);
    }
    const std::scoped_lock lock(mutex);
    for (std::size_t i = 0; i != by_site.size(); ++i) {
      if (by_site[i] != 0) totals[in.sites[i].as->type] += by_site[i];
    }
  });
  if (merged) {
    storage memory;
    add_once(arrays_by_address(whole.walked, workers, memory), totals);
  }
  return {.arrays = whole.placed.arrays, .by_type = by_name(totals)};
}

stats summarise(const inventory& known) {
  std::vector<typed_array> arrays;
  stats found;
  found.arrays = known.regions().size();
  known.for_each_array([&](const known_array& one, const element_type& type) {
    arrays.push_back({one.device, &type});
    if ((!is_copied(one.kind) || one.is_stale) && one.device.size() != 0) ++found.arrays;
  });
  std::ranges::sort(arrays, {}, key_of_item);
  type_totals totals;
  add_once(arrays, totals);
  found.by_type = by_name(totals);
  return found;
}

}  // namespace detail

std::ostream& operator<<(std::ostream& out, const stats& summary) {
  out << summary.arrays << (summary.arrays == 1 ? " array in " : " arrays in ")
      << detail::byte_count(summary.device_bytes);
  for (const auto& [type, bytes] : summary.by_type) out << "\n  " << type << ": " << detail::byte_count(bytes);
  return out;
}

}  // namespace ferry
