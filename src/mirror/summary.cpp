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
  interval host;
  const element_type* type;

  [[nodiscard]] std::uint64_t key() const { return host.begin; }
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

}  // namespace

std::vector<stats::type_bytes> bytes_by_type(const plan& whole, team& workers) {
  std::map<const element_type*, std::size_t> totals;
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
    address reach = 0;
    for (const typed_array& array : arrays_by_address(whole.walked, workers, memory)) {
      if (array.host.end <= reach) continue;
      totals[array.type] += array.host.end - std::max(reach, array.host.begin);
      reach = array.host.end;
    }
  }

  std::map<std::string, std::size_t> by_name;
  for (const auto& [type, bytes] : totals) by_name[type_name(*type->id)] += bytes;
  std::vector<stats::type_bytes> rows;
  rows.reserve(by_name.size());
  for (const auto& [name, bytes] : by_name) rows.push_back({name, bytes});
  std::ranges::stable_sort(rows, std::greater{}, &stats::type_bytes::bytes);
  return rows;
}

}  // namespace detail

std::ostream& operator<<(std::ostream& out, const stats& summary) {
  out << summary.arrays << (summary.arrays == 1 ? " array in " : " arrays in ")
      << detail::byte_count(summary.device_bytes);
  for (const auto& [type, bytes] : summary.by_type) out << "\n  " << type << ": " << detail::byte_count(bytes);
  return out;
}

}  // namespace ferry
