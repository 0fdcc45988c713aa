#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <ferry/detail/root.hpp>
#include <ferry/only.hpp>

#include "partial/inventory.hpp"
#include "walk/walk.hpp"

namespace ferry::detail {

/// The positions that a choice names, in order and joined. Throws `bad_count` for one that is not below `count`.
std::vector<interval> positions_of(const root_choice& choice, std::size_t count);

/// Some of a mirror's roots, which walks and checks take for all that there are.
class chosen_roots final : public root {
 public:
  /// Throws a `shape_changed` fault unless `all` are where, and as many as, the inventory has them.
  chosen_roots(root& all, const inventory& known, std::vector<interval> positions);

  void describe(visitor& listener) override;
  void describe_copy(visitor& listener, const void* const& copy, std::size_t size) const override {
    all_->describe_copy(listener, copy, size);
  }

  /// What to walk: this, or the mirror's own if all are chosen.
  [[nodiscard]] root& for_walk() { return is_all_ ? *all_ : *this; }

  /// Their bytes on the device, in order.
  [[nodiscard]] const std::vector<interval>& on_device() const { return on_device_; }

  /// Walks them into `output`. A fault gets its path, and so becomes an error.
  void walk_into(record& output, const target& where, team& workers, const room_finder& room_of = {});

 private:
  root* all_;
  address first_root_;
  std::vector<interval> positions_;
  std::vector<interval> on_device_;
  bool is_all_;
};

}  // namespace ferry::detail
