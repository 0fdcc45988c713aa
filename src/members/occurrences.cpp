#include "members/occurrences.hpp"

#include <algorithm>

#include "describe/anatomy.hpp"
#include "describe/bases.hpp"

namespace ferry::detail {
namespace {

/// Adds the occurrences of each of a part's objects.
void add_repeated(std::span<const occurrence> inner, const part& member, std::vector<occurrence>& occurrences) {
  for (const occurrence& one : inner) {
    const std::size_t offset = member.offset + one.offset;
    if (one.count == 1 && member.count > 1) {
      occurrences.push_back({offset, one.bytes, member.count, member.type->size});
      continue;
    }
    for (std::size_t i = 0; i != member.count; ++i)
      occurrences.push_back({offset + (i * member.type->size), one.bytes, one.count, one.stride});
  }
}

}  // namespace

const type_survey& occurrence_finder::in(const element_type& type) const {
  const std::scoped_lock lock(mutex_);
  if (const auto known = known_.find(&type); known != known_.end()) return known->second;
  type_survey found;
  add_own_members(type, found);
  for (const part& member : parts_of(type)) add_part(type, member, found);
  if (std::ranges::any_of(chosen_, [&](const member_key& key) { return could_embed(type, *key.owner); })) {
    if (type.facts().declared_plain) {
      found.plain = &type;
    } else {
      found.may_hold_more = true;
    }
  }
  std::ranges::sort(found.occurrences);
  found.occurrences.erase(std::ranges::unique(found.occurrences).begin(), found.occurrences.end());
  return known_.emplace(&type, std::move(found)).first->second;
}

bool occurrence_finder::could_embed(const element_type& holder, const element_type& owner) const {
  const type_facts facts = holder.facts();
  if (!facts.opaque || *holder.id == *owner.id || owner.data_size > holder.data_size) return false;
  // Only a packed class holds one that is aligned more strictly.
  if (owner.alignment > holder.alignment && holder.alignment != 1) return false;
  return facts.hides_classes || std::ranges::any_of(parts_of(holder), [&](const part& member) {
           return member.is == part::nature::unplaced && !in(*member.type).is_blank();
         });
}

void occurrence_finder::add_own_members(const element_type& type, type_survey& found) const {
  std::vector<base_class> bases;
  add_bases(*type.id, 0, bases);
  for (const base_class& base : bases) {
    for (const member_key& key : chosen_) {
      if (*key.owner->id != *base.type) continue;
      found.bases.push_back({base.offset, base.offset + key.owner->data_size});
      if (key.bytes != 0) found.occurrences.push_back({base.offset + key.offset, key.bytes, 1, key.bytes});
    }
  }
}

void occurrence_finder::add_part(const element_type& type, const part& member, type_survey& found) const {
  // An optional's value comes just before its flag.
  if (member.is == part::nature::flag && !found.occurrences.empty()) found.flags.push_back({member.offset, 1, 1, 1});
  if (!member.is_class() || member.is == part::nature::unplaced) return;
  const type_survey& inner = in(*member.type);
  if (inner.plain != nullptr) found.plain = inner.plain;
  if (member.is != part::nature::alternative) {
    add_repeated(inner.occurrences, member, found.occurrences);
    add_repeated(inner.flags, member, found.flags);
    found.may_hold_more = found.may_hold_more || inner.may_hold_more;
    if (inner.variant != nullptr) found.variant = inner.variant;
  } else if (!inner.is_blank()) {
    if (type.facts().pointer_free) {
      found.variant = &type;
    } else {
      found.may_hold_more = true;
    }
  }
}

}  // namespace ferry::detail
