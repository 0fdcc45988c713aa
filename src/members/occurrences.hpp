#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include <ferry/detail/mirror_core.hpp>

#include "layout/plan.hpp"

namespace ferry::detail {

/// Where a chosen member lies in a type: `count` times, `stride` apart.
struct occurrence {
  std::size_t offset;
  std::size_t bytes;
  std::size_t count;
  std::size_t stride;

  [[nodiscard]] bool meets(std::size_t first, std::size_t size) const {
    if (first + size <= offset) return false;
    const std::size_t nearest = std::min((first + size - 1 - offset) / stride, count - 1);
    return first < offset + (nearest * stride) + bytes;
  }

  friend auto operator<=>(const occurrence&, const occurrence&) = default;
};

/// What a type's parts show of the chosen members.
struct type_survey {
  std::vector<occurrence> occurrences;

  /// The flags of the optionals that hold any of those.
  std::vector<occurrence> flags;

  /// Where whole objects of the members' classes lie, if the type is derived from one.
  std::vector<interval> bases;

  /// There may be more, which only the type's description can reveal.
  bool may_hold_more = false;

  /// A pointer-free variant that may hold a chosen member. Nothing describes it, so nobody knows when it does.
  const element_type* variant = nullptr;

  /// A `plain` class with room for one.
  const element_type* plain = nullptr;

  [[nodiscard]] bool is_blank() const { return occurrences.empty() && !may_hold_more && variant == nullptr; }
};

/// Finds the chosen members in types: in the type itself, its bases, and whatever can be seen inside it.
class occurrence_finder {
 public:
  explicit occurrence_finder(std::span<const member_key> chosen) : chosen_(chosen.begin(), chosen.end()) {}

  [[nodiscard]] std::span<const member_key> chosen() const { return chosen_; }

  /// Any thread may ask.
  const type_survey& in(const element_type& type) const;

  /// Whether the opaque bytes of a `holder` could be, or contain, an object of this class.
  [[nodiscard]] bool could_embed(const element_type& holder, const element_type& owner) const;

 private:
  void add_own_members(const element_type& type, type_survey& found) const;
  void add_part(const element_type& type, const part& member, type_survey& found) const;

  std::vector<member_key> chosen_;
  mutable std::recursive_mutex mutex_;
  mutable std::map<const element_type*, type_survey> known_;
};

/// Some bytes of one of a block's slices.
struct slice_part {
  std::size_t slice_index;
  interval host;

  friend bool operator==(const slice_part&, const slice_part&) = default;
};

inline void add_parts(const occurrence& member, address object, std::size_t slice_index,
                      std::vector<slice_part>& parts) {
  for (std::size_t i = 0; i != member.count; ++i) {
    const address first = object + member.offset + (i * member.stride);
    parts.push_back({slice_index, {first, first + member.bytes}});
  }
}

}  // namespace ferry::detail
