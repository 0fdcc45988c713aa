#include "shape/host_remains.hpp"

#include <algorithm>

namespace ferry::detail {

host_remains::host_remains(const record& walked, root& roots, team& workers)
    : replay_observer({.guarded = true}), walked_(&walked) {
  replay_all(walked, roots, workers, *this);
}

bool host_remains::has_changed(const slice& held) const {
  const auto next = changed_.lower_bound(held.host);
  return next != changed_.end() && held.host_bytes().contains(*next);
}

const std::byte* host_remains::elements(const block& in, const slice& held, growing_array<std::byte>& /*scratch*/) {
  if (!any_lost_) return bytes_at(held.host);
  const std::scoped_lock lock(mutex_);
  if (!has_lost(held)) return bytes_at(held.host);
  for (const edge& listed : in.edges_of(held)) lose(in, listed);
  return nullptr;
}

void host_remains::differs(const difference& found) {
  const std::scoped_lock lock(mutex_);
  changed_.insert(found.element);
  if (found.recorded != nullptr) lose(found.in, *found.recorded);
}

void host_remains::lose(const block& in, const edge& listed) {
  if (listed.how() != placement::holders) return;
  any_lost_ = true;
  lost_.add(in.host_array(listed));
  block_reader reader;
  for (const nested_slice& part :
       std::ranges::equal_range(in.nested, in.index_of(listed), {}, &nested_slice::edge_index)) {
    const block& inner = reader.read(*walked_, part.in);
    for (const edge& deeper : inner.edges_of(inner.slices[part.slice_index])) lose(inner, deeper);
  }
}

}  // namespace ferry::detail
