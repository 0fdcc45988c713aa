#include "layout/linked_mirrors.hpp"

#include <string>

#include <ferry/error.hpp>

namespace ferry::detail {

linked_mirrors::linked_mirrors(const link_targets& named) {
  if (named.size() > link_targets::most) {
    throw error(errc::bad_count, "links_into names " + std::to_string(named.size()) + " mirrors, and the most is " +
                                     std::to_string(link_targets::most) +
                                     "\n  fix: Upload several tables as the members of one struct.");
  }
  for (std::size_t i = 0; i != named.size(); ++i) mirrors_.push_back(named[i]->shared_from_this());
  for (const auto& one : mirrors_) ++one->users_;
}

linked_mirrors::~linked_mirrors() {
  for (const auto& one : mirrors_) --one->users_;
}

address_lookup linked_mirrors::lookup(map_getter get, team& workers) const {
  if (mirrors_.empty()) return {};
  std::vector<std::shared_ptr<const address_map>> maps;
  maps.reserve(mirrors_.size());
  for (const auto& one : mirrors_) maps.push_back(((*one).*get)(workers));
  return [maps = std::move(maps)](address place) {
    address at_an_end = 0;
    for (const auto& map : maps) {
      const auto found = map->find(place);
      if (found && found->from.contains(place)) return found->translate(place);
      if (found && at_an_end == 0) at_an_end = found->translate(place);
    }
    return at_an_end;
  };
}

std::vector<interval> linked_mirrors::allocations() const {
  std::vector<interval> all;
  for (const auto& one : mirrors_) {
    for (const interval memory : one->allocations()) all.push_back(memory);
  }
  return all;
}

void linked_mirrors::precede(const target& own) const {
  for (const auto& one : mirrors_) {
    const target& other = one->where();
    if (other.is_gpu() != own.is_gpu() || other.context_id() != own.context_id()) {
      throw error(errc::bad_link,
                  "links_into names a mirror on another device, context or target"
                  "\n  fix: Upload the tables where the mirror that links into them is to be.");
    }
    own.follow(other);
  }
}

}  // namespace ferry::detail
