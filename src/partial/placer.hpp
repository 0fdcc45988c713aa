#pragma once

#include <span>
#include <vector>

#include "partial/anchors.hpp"
#include "partial/room_pool.hpp"
#include "transfer/array_moves.hpp"

namespace ferry::detail {

/// Finds places for all of a new shape that has no anchor. What has not changed stays, and the rest gets new room,
/// which goes back to the pool unless it is kept.
class placer {
 public:
  placer(const inventory& known, const footprint& old, const anchors& fixed, room_pool& room)
      : known_(&known), old_(&old), fixed_(&fixed), room_(&room) {}
  placer(const placer&) = delete;
  placer& operator=(const placer&) = delete;
  ~placer();

  /// With `has_links`, a byte is left after each array, as in a merged layout.
  void place(new_shape& shape, bool has_links);
  void keep_room() { is_kept_ = true; }

  /// New room that starts as zeros; and that which gets an output's values from its old place, given as `host`.
  [[nodiscard]] std::span<const interval> zeroed_alone() const { return zeroed_alone_; }
  [[nodiscard]] std::span<const interval> zeroed_first() const { return zeroed_first_; }
  [[nodiscard]] std::span<const array_move> carried() const { return carried_; }

  /// Outputs that keep their room, though the host has moved them.
  [[nodiscard]] std::span<const revision::new_home> moved_outputs() const { return moved_outputs_; }

 private:
  /// Groups that touch, or one scratch array or growable.
  struct unit {
    std::span<new_shape::group> groups;
    new_shape::pointer* lone;
    room_pool::need need;
    std::size_t lead = 0;  ///< Before its first byte.
  };

  static unit unit_of(std::span<new_shape::group> groups, std::size_t gap);

  void keep_outputs(new_shape& shape);
  void keep_what_links_lead_to(new_shape& shape) const;
  [[nodiscard]] std::optional<address> old_shift(std::span<const new_shape::group> groups) const;
  void add_units(new_shape& shape, std::size_t gap);
  void add_lone_units(new_shape& shape);
  void settle(const unit& placed, interval room);

  const inventory* known_;
  const footprint* old_;
  const anchors* fixed_;
  room_pool* room_;

  std::vector<unit> units_;
  std::vector<std::pair<new_shape::pointer*, const new_shape::pointer*>>
      twins_;  ///< With the one whose room it shares.
  std::vector<interval> taken_;
  bool is_kept_ = false;
  std::vector<interval> zeroed_alone_;
  std::vector<interval> zeroed_first_;  ///< Other values are then sent there.
  std::vector<array_move> carried_;
  std::vector<revision::new_home> moved_outputs_;  ///< In order.
};

/// The links of other roots that may lead into what the chosen ones reached.
std::vector<entry_id> find_foreign_links(const inventory& known, const footprint& old);

}  // namespace ferry::detail
