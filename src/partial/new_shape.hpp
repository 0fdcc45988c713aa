#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "partial/entries.hpp"

namespace ferry::detail {

/// What a walk of the chosen roots has found, for an update to find places for.
class new_shape {
 public:
  struct pointer : listed_pointer {
    const block* in;
    const edge* listed;
    std::size_t element_bytes;  ///< Of what it lies in.

    /// Where its array is to be, unless that is in a group.
    address device = 0;
    /// The old array whose room and values it takes over.
    entry_id inherits = no_entry;
    /// Its array overlaps and touches no other of the new shape.
    bool is_alone = false;

    [[nodiscard]] std::size_t bytes() const { return in->bytes_of(*listed); }
    [[nodiscard]] const site& from() const { return in->site_of(*listed); }
  };

  struct array {
    interval host;
    pointer* by;  ///< Null for a run of roots.

    /// Among the old arrays that the chosen roots reached: one with just these host bytes, and one that begins with
    /// them.
    entry_id same = no_entry;
    entry_id within = no_entry;
  };

  /// Arrays that overlap, and so can only be placed together.
  struct group {
    interval host;
    std::span<array> arrays;
    std::optional<address> shift = {};
    bool is_in_new_room = false;
  };

  /// The record must be decoded.
  explicit new_shape(const record& walked);

  [[nodiscard]] std::span<pointer> pointers() { return pointers_; }

  /// In the order of their host addresses.
  [[nodiscard]] std::span<array> arrays() { return arrays_; }
  [[nodiscard]] std::span<group> groups() { return groups_; }
  [[nodiscard]] const std::vector<interval>& host_bytes() const { return host_bytes_; }

  /// The last that starts at or before `host`, if it holds it or ends there.
  [[nodiscard]] group* group_at(address host);

  /// 0 unless that group has its shift.
  [[nodiscard]] address device_of(address host) {
    const group* const found = group_at(host);
    return found != nullptr && found->shift ? host + *found->shift : 0;
  }

 private:
  void find_groups();

  std::vector<pointer> pointers_;
  std::vector<array> arrays_;
  std::vector<group> groups_;
  std::vector<interval> host_bytes_;  ///< By group.
};

}  // namespace ferry::detail
