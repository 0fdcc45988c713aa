#pragma once

#include <cstddef>
#include <vector>

#include <ferry/detail/element_type.hpp>

#include "support/address.hpp"

namespace ferry::detail {

/// Bytes of an object that ferry cannot see into.
struct opaque_zone {
  interval bytes;
  const element_type* in;  ///< The innermost class that they are known to belong to.
};

/// What follows from a type's parts, and from theirs. Intervals are offsets into an object.
struct anatomy {
  /// Those that every object has, whatever its variants and optionals hold.
  std::vector<opaque_zone> zones;

  /// The whole words that may be opaque in some object, in order. Those of `plain` types are the user's business.
  std::vector<interval> unseen_words;

  /// The key in a map's node; and what says whether an optional or a variant holds an opaque class with a destructor.
  std::vector<interval> keys;

  /// The user wrote its description, or that of something inside it.
  bool has_user_code = false;

  /// What it lists depends on more than its pointers.
  bool has_conditions = false;

  /// It holds a standard container, which may keep a length.
  bool has_containers = false;

  /// A map's node with neither of these: where its pointers are as planned, so is all that it lists.
  bool is_bare_node = false;
};

/// Any thread may ask.
const anatomy& anatomy_of(const element_type& type);

/// Finding parts takes the addresses of an object's members, and reads none. So any aligned address serves.
inline part_list parts_of(const element_type& type) { return type.parts(bytes_at(address{1} << 40)); }

}  // namespace ferry::detail
