#include "partial/new_shape.hpp"

#include <algorithm>

namespace ferry::detail {

new_shape::new_shape(const record& walked) {
  pointers_.reserve(walked.edge_count);
  arrays_.reserve(walked.edge_count);
  for (const block& in : walked.decoded()) {
    for (const slice& held : in.slices) {
      for (const edge& listed : in.edges_of(held)) {
        if (held.bytes == 0) {
          arrays_.push_back({in.host_array(listed), nullptr});
        } else if (const std::optional<listed_pointer> found = present_pointer_of(in, held, listed)) {
          pointers_.push_back({*found, &in, &listed, in.kind_of(held).type->size});
          if (is_copied(found->kind)) arrays_.push_back({found->host, &pointers_.back()});
        }
      }
    }
  }
  find_groups();
}

void new_shape::find_groups() {
  std::ranges::sort(arrays_, {}, [](const array& one) { return one.host.begin; });
  groups_.reserve(arrays_.size());
  for (array& one : arrays_) {
    if (groups_.empty() || one.host.begin >= groups_.back().host.end) groups_.push_back({one.host, {&one, 0}});
    group& last = groups_.back();
    last.host.end = std::max(last.host.end, one.host.end);
    last.arrays = {last.arrays.data(), &one + 1};
  }
  for (std::size_t i = 0; i != groups_.size(); ++i) {
    const group& one = groups_[i];
    const bool touches = (i != 0 && groups_[i - 1].host.end == one.host.begin) ||
                         (i + 1 != groups_.size() && groups_[i + 1].host.begin == one.host.end);
    if (one.arrays.size() == 1 && one.arrays.front().by != nullptr) one.arrays.front().by->is_alone = !touches;
  }
  host_bytes_.resize(groups_.size());
  std::ranges::transform(groups_, host_bytes_.begin(), &group::host);
}

new_shape::group* new_shape::group_at(address host) {
  const auto later = std::ranges::upper_bound(host_bytes_, host, {}, &interval::begin);
  if (later == host_bytes_.begin() || host > later[-1].end) return nullptr;
  return &groups_[static_cast<std::size_t>(later - host_bytes_.begin()) - 1];
}

}  // namespace ferry::detail
