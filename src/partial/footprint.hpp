#pragma once

#include <functional>
#include <span>
#include <vector>

#include "memory/channel.hpp"
#include "partial/inventory.hpp"
#include "support/interval_union.hpp"

namespace ferry::detail {

/// What some roots reach on the device, as the inventory has it, and how much of that the other roots reach too. It
/// costs what they reach: an array that has more pointers than were met on the way is someone else's as well.
class footprint {
 public:
  /// It is empty until the roots are added.
  footprint(const inventory& known, const std::vector<interval>& roots_on_device);
  footprint(const footprint&) = delete;
  footprint& operator=(const footprint&) = delete;
  ~footprint();

  /// Adds what the pointers in these bytes of the device reach. It gives up, and is false, if that is more than about
  /// `most` small holders.
  bool add(std::span<const interval> device, std::size_t most = SIZE_MAX);

  /// Sets `is_shared` in the arrays that other roots reach, and in the pointers that lie in those. What is `cut` leads
  /// nowhere. `foreign` are bytes of holders that were added though only other roots reach them.
  void find_shared(const std::function<bool(entry_id pointer)>& cut = {}, std::span<const interval> foreign = {});

  [[nodiscard]] std::span<const entry_id> pointers() const { return pointers_; }
  [[nodiscard]] std::span<const entry_id> arrays() const { return arrays_; }

  /// The arrays and links of other roots that meet these, after `find_shared`.
  [[nodiscard]] std::span<const entry_id> neighbours() const { return neighbours_; }

  [[nodiscard]] bool others_reach(entry_id array) const {
    return known_->array(array).pointers_met == 0 || known_->array(array).is_shared;
  }
  [[nodiscard]] bool others_hold(entry_id pointer) const {
    return !known_->pointer(pointer).is_met || known_->pointer(pointer).is_shared;
  }

  /// The roots and the holders on the device; and, `with_values`, all else that a pull fetches but for growables.
  [[nodiscard]] std::vector<interval> on_device(bool with_values) const;

  [[nodiscard]] bool is_chosen(address device) const { return any_meets(*roots_, {device, device + 1}); }

 private:
  void find_neighbours(std::vector<interval>& shared_holders);
  [[nodiscard]] bool is_in_foreign_holder(const known_pointer& one) const;
  [[nodiscard]] bool is_own(const known_pointer& one, bool roots_have_each) const;

  const inventory* known_;
  const std::vector<interval>* roots_;
  std::vector<entry_id> pointers_;
  std::vector<entry_id> arrays_;
  std::vector<entry_id> neighbours_;
  interval_union overlapping_;  ///< The holders that have been gone through, of those that may be met again.
};

/// Throws a `shape_changed` fault, and adds to `changed` their host addresses, if kernels have moved any of them.
void require_unmoved(const inventory& known, std::span<const entry_id> pointers, channel& bus, team& workers,
                     std::vector<address>& changed);

}  // namespace ferry::detail
