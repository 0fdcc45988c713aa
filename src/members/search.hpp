#pragma once

// Chosen members that only descriptions reveal: in a union, a variant, an optional, or a class that ferry cannot see
// into. Which objects are there may change with any value, so every transfer looks again.

#include <functional>
#include <span>
#include <vector>

#include "members/occurrences.hpp"
#include "walk/replay.hpp"

namespace ferry::detail {

struct revealed_object {
  interval host;
  const element_type* type;

  friend bool operator==(const revealed_object&, const revealed_object&) = default;
};

/// What descriptions reveal in one block, in order.
struct revealed_members {
  std::vector<slice_part> members;
  std::vector<slice_part> flags;
  std::vector<revealed_object> objects;  ///< Those that hold the members.
};

/// The elements to describe for a slice; or null, if they are of no concern.
using element_source = std::function<const std::byte*(const block&, const slice&)>;

/// Describes these outermost blocks. Throws an `undescribed` fault at bytes that may hold a chosen member, if no
/// description says whether they do. The result is by block.
std::vector<revealed_members> search_members(const record& walked, const occurrence_finder& finder,
                                             std::span<const block_id> blocks, const element_source& source,
                                             replay_mode mode, root& roots, team& workers);

/// Throws if a chosen member may lie in a variant that nothing describes.
void require_no_variant(const type_survey& seen, address element);

[[noreturn]] void throw_unseen(const element_type& holder, const element_type& owner, address element);

}  // namespace ferry::detail
