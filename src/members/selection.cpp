#include "members/selection.hpp"

#include <algorithm>
#include <utility>

#include "layout/settings.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {
namespace {

bool meets_slots(const block& in, const slice& held, std::span<const occurrence> occurrences) {
  bool any = false;
  for_each_slot(in, held, [&](const edge& /*listed*/, std::uint32_t offset, std::size_t bytes) {
    const std::size_t inside = (offset - held.strip) % in.kind_of(held).type->size;
    any = any || std::ranges::any_of(occurrences, [&](const occurrence& one) { return one.meets(inside, bytes); });
  });
  return any;
}

}  // namespace

selection::selection(const block& in, const occurrence_finder& finder, std::vector<slice_part> hidden)
    : in_(&in),
      by_kind_(in.kinds.size()),
      by_site_(in.sites.size()),
      in_parts_(in.slices.size()),
      parts_(std::move(hidden)) {
  std::vector<bool> asked(in.kinds.size());
  for (std::size_t i = 0; i != in.slices.size(); ++i) {
    const slice& held = in.slices[i];
    const element_type* const type = in.kind_of(held).type;
    std::span<const occurrence>& occurrences = by_kind_[held.kind];
    if (type != nullptr && !asked[held.kind]) occurrences = finder.in(*type).occurrences;
    asked[held.kind] = true;
    if (!occurrences.empty() && meets_slots(in, held, occurrences)) add_as_parts(i, occurrences);
  }
  tidy();

  asked.assign(in.sites.size(), false);
  for (const edge& listed : in.edges) {
    if (asked[listed.site_index()] || (!is_payload(listed.how()) && !in.site_of(listed).lists_growables())) continue;
    asked[listed.site_index()] = true;
    by_site_[listed.site_index()] = finder.in(*in.site_of(listed).as->type).occurrences;
  }
}

void selection::add_as_parts(std::size_t slice_index, std::span<const occurrence> occurrences) {
  const slice& held = in_->slices[slice_index];
  in_parts_[slice_index] = true;
  for (address element = held.host; element != held.host + held.bytes; element += in_->kind_of(held).type->size) {
    for (const occurrence& one : occurrences) add_parts(one, element, slice_index, parts_);
  }
}

bool selection::has(std::size_t slice_index, interval host) const {
  const slice& held = in_->slices[slice_index];
  const std::size_t offset = (host.begin - held.host) % in_->kind_of(held).type->size;
  const auto next =
      std::ranges::upper_bound(parts_, std::pair(slice_index, host.begin), {},
                               [](const slice_part& part) { return std::pair(part.slice_index, part.host.end); });
  return (next != parts_.end() && next->slice_index == slice_index && next->host.begin < host.end) ||
         std::ranges::any_of(occurrences_in(slice_index),
                             [&](const occurrence& one) { return one.meets(offset, host.size()); });
}

void selection::tidy() { join_meeting(parts_, &slice_part::host, &slice_part::slice_index); }

type_set selection::types() const {
  std::vector<bool> has_parts(by_kind_.size());
  for (const slice_part& part : parts_) has_parts[in_->slices[part.slice_index].kind] = true;
  type_set found;
  for (std::size_t i = 0; i != by_kind_.size(); ++i) {
    if (has_parts[i] || !by_kind_[i].empty()) found.insert(*in_->kinds[i].type->id);
  }
  for (std::size_t i = 0; i != by_site_.size(); ++i) {
    if (!by_site_[i].empty()) found.insert(*in_->sites[i].as->type->id);
  }
  return found;
}

}  // namespace ferry::detail
