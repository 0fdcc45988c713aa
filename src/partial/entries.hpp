#pragma once

// What an inventory knows of each pointer and each array.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "layout/plan.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {

using entry_id = std::uint32_t;
inline constexpr entry_id no_entry = UINT32_MAX;

enum class array_kind : std::uint8_t {
  none,  ///< The pointer is null, stays as it is, or leads into its own element.
  holders,
  payload,
  output,
  link,  ///< No bytes, only a place.
  scratch,
  growable,
};

/// Its bytes are the same on both sides, and others may share them.
constexpr bool is_copied(array_kind kind) {
  return kind == array_kind::holders || kind == array_kind::payload || kind == array_kind::output;
}

struct known_array {
  interval host;  ///< Nothing for scratch. For a growable, its host block when last seen.
  interval device;
  entry_id first_pointer = no_entry;
  std::uint32_t pointers = 0;
  array_kind kind;

  /// Another array may share its bytes or its padding, or a link may lead into it.
  bool may_meet = false;
  /// The host has let go of it, so the same address now means other memory. Some root still has it on the device.
  bool is_stale = false;
  /// Its room has a byte after its end.
  bool has_gap = false;
  bool is_apart = false;  ///< Which index it is in.

  /// For the one `footprint` at a time.
  mutable bool is_shared = false;
  mutable std::uint32_t pointers_met = 0;

  /// From its host addresses to the device's.
  [[nodiscard]] address shift() const { return device.begin - host.begin; }

  /// What is freed with it, but for what others share.
  [[nodiscard]] interval room() const {
    if (device.size() == 0) return {};
    return round_out({device.begin, device.end + (has_gap ? 1 : 0)}, array_alignment);
  }
};

struct known_pointer {
  address host_slot;
  address device_slot;
  address word;  ///< What it holds on the device.
  const role* as;
  entry_id array = no_entry;

  /// Among the pointers to the same array.
  entry_id next = no_entry;
  entry_id previous = no_entry;

  /// If not, no word leads to the array, and the slot only tells which element has it.
  bool is_word;
  bool by_each;

  /// For the one `footprint` at a time.
  mutable bool is_met = false;
  mutable bool is_shared = false;
};

/// An edge, told in a way that does not depend on how a walk cut the elements into slices.
struct listed_pointer {
  address host_slot;
  interval host;  ///< Not for scratch or a growable. With no array, it begins at the pointer's value.
  const role* as;
  array_kind kind;
  bool is_word;
  bool is_inner;  ///< It leads into its own element.
};

/// Nothing for what is no pointer of an element's: a skipped member, a vtable, or the way to the roots.
std::optional<listed_pointer> pointer_of(const block& in, const slice& held, const edge& listed);

/// The same, with the block that a growable now has on the host.
std::optional<listed_pointer> present_pointer_of(const block& in, const slice& held, const edge& listed);

/// A pointer with its array, which has kind `none` if there is none.
struct placed_pointer {
  known_pointer pointer;
  known_array array;
  std::uint32_t edge_index;
};

/// Adds those of a block, without a look at the host.
void add_placed_pointers(const plan& whole, const block& in, std::vector<placed_pointer>& output);

}  // namespace ferry::detail
