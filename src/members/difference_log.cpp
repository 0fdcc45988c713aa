#include "members/difference_log.hpp"

#include <algorithm>
#include <iterator>

#include "describe/fault.hpp"

namespace ferry::detail {
namespace {

[[noreturn]] void throw_changed_length(address element, location where) {
  throw fault{
      errc::shape_changed, element, where,
      "a chosen member holds a length, or decides which members are described, and differs between host and device",
      "After the host changes a length, call update. After a kernel does, use pull(ferry::relink) or ferry::download"};
}

}  // namespace

void difference_log::differs(const difference& found) {
  if (mode().displaced && chosen_->covers(found)) throw_shape_changed(found, side::device);
  if (chosen_->moves_slot_of(found)) throw_changed_object(found.element, found.where);
  const bool said = found.said != nullptr;
  const std::scoped_lock lock(mutex_);
  found_.push_back({{found.element, found.recorded, said ? found.said->as : nullptr, said ? found.said->count : 0},
                    found.where,
                    chosen_->is_in_revealed(found.in, found.element),
                    said && found.recorded != nullptr && found.in.site_of(*found.recorded).as == found.said->as});
}

/// A union may have changed its live member on both sides. The plan's pointers are then in the wrong places.
void difference_log::require_same_objects() const {
  for (std::size_t i = 0; i != found_.size(); ++i) {
    const address slot = std::get<0>(found_[i].what);
    // A changed string is first reported as missing.
    const bool superseded =
        i + 1 != found_.size() && std::get<0>(found_[i + 1].what) == slot && found_[i + 1].same_call;
    if (found_[i].in_revealed && !found_[i].same_call && !superseded) throw_changed_object(slot, found_[i].where);
  }
}

void difference_log::require_same_as(difference_log& before) {
  std::ranges::sort(found_, {}, &logged_difference::what);
  std::ranges::sort(before.found_, {}, &logged_difference::what);
  require_same_objects();
  std::vector<logged_difference> unmatched;
  std::ranges::set_symmetric_difference(found_, before.found_, std::back_inserter(unmatched), {},
                                        &logged_difference::what, &logged_difference::what);
  if (!unmatched.empty()) throw_changed_length(std::get<0>(unmatched.front().what), unmatched.front().where);
}

void difference_log::require_none() const {
  if (!found_.empty()) throw_changed_length(std::get<0>(found_.front().what), found_.front().where);
}

void throw_changed_object(address element, location where) {
  throw fault{errc::shape_changed, element, where,
              "an object that holds a chosen member has come, gone or changed which members are described",
              "After changing a union, a variant or an optional, transfer whole objects, or call update"};
}

}  // namespace ferry::detail
