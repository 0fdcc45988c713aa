#include "describe/anatomy.hpp"

#include <algorithm>
#include <memory>

#include "support/intervals.hpp"

namespace ferry::detail {
namespace {

interval shifted(interval bytes, std::size_t offset) { return {bytes.begin + offset, bytes.end + offset}; }

/// The bytes of an opaque type that none of its parts covers.
std::vector<opaque_zone> own_zones(const element_type& type, part_list parts) {
  std::vector<interval> covered = {{type.data_size, type.size}};
  if (type.facts().has_vtable) covered.push_back({0, sizeof(address)});
  for (const part& member : parts) {
    if (member.is_always_there())
      covered.push_back({member.offset, member.offset + (member.count * member.type->size)});
  }
  std::ranges::sort(covered, {}, &interval::begin);
  std::vector<opaque_zone> zones;
  address from = 0;
  for (const interval next : covered) {
    if (from < next.begin) zones.push_back({{from, next.begin}, &type});
    from = std::max(from, next.end);
  }
  return zones;
}

void add_part(const part& member, const anatomy& inner, anatomy& whole) {
  whole.has_user_code = whole.has_user_code || inner.has_user_code;
  whole.has_conditions = whole.has_conditions || inner.has_conditions;
  whole.has_containers = whole.has_containers || inner.has_containers || member.is == part::nature::container;
  if (inner.zones.empty() && inner.unseen_words.empty() && inner.keys.empty()) return;
  for (std::size_t i = 0; i != member.count; ++i) {
    const std::size_t offset = member.offset + (i * member.type->size);
    for (const interval words : inner.unseen_words) whole.unseen_words.push_back(shifted(words, offset));
    if (!member.is_always_there()) continue;
    for (const interval key : inner.keys) whole.keys.push_back(shifted(key, offset));
    for (const opaque_zone& zone : inner.zones) {
      const interval bytes = shifted(zone.bytes, offset);
      const bool continues =
          !whole.zones.empty() && whole.zones.back().in == zone.in && whole.zones.back().bytes.end == bytes.begin;
      if (continues) {
        whole.zones.back().bytes.end = bytes.end;
      } else {
        whole.zones.push_back({bytes, zone.in});
      }
    }
  }
}

anatomy dissect(const element_type& type) {
  const type_facts facts = type.facts();
  const part_list parts = parts_of(type);
  anatomy made;
  made.has_user_code = facts.described;
  made.has_conditions = facts.described || facts.chooses;
  if (facts.opaque) made.zones = own_zones(type, parts);
  for (const opaque_zone& zone : made.zones) made.unseen_words.push_back(zone.bytes);
  for (const part& member : parts) {
    if (member.is == part::nature::key) made.keys.push_back({member.offset, member.offset + member.type->data_size});
    // The flag or index follows the value, and only padding follows that.
    if (member.is == part::nature::alternative && !member.type->facts().simple &&
        !anatomy_of(*member.type).unseen_words.empty())
      made.keys.push_back({type.size - type.alignment, type.size - type.alignment + 1});
    if (member.is_class()) add_part(member, anatomy_of(*member.type), made);
  }
  made.is_bare_node = !made.has_conditions && !made.has_containers && made.unseen_words.empty() &&
                      std::ranges::count(parts, part::nature::key, &part::is) != 0;
  if (facts.declared_plain) {
    made.unseen_words.clear();
    made.keys.clear();
  }
  for (interval& words : made.unseen_words) words = clip(round_out(words, sizeof(address)), {0, type.size});
  join_meeting(made.unseen_words);
  join_meeting(made.keys);
  return made;
}

}  // namespace

const anatomy& anatomy_of(const element_type& type) {
  std::atomic<const anatomy*>& kept = *type.facts().known;
  const anatomy* known = kept.load(std::memory_order_acquire);
  if (known != nullptr) return *known;
  auto made = std::make_unique<const anatomy>(dissect(type));
  return kept.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

}  // namespace ferry::detail
