#pragma once

#include <span>
#include <vector>

#include "members/member_plan.hpp"
#include "members/occurrences.hpp"

namespace ferry::detail {

/// What a member transfer moves in one block. Most members are occurrences, the same in every element. Those that hold
/// pointers, that only a description reveals, or that a chosen pointer reaches are parts, listed one by one.
class selection {
 public:
  selection() = default;
  selection(const block& in, const occurrence_finder& finder, std::vector<slice_part> hidden);

  /// What moves in each element of a slice, beside its parts.
  [[nodiscard]] std::span<const occurrence> occurrences_in(std::size_t slice_index) const {
    return in_parts_[slice_index] ? std::span<const occurrence>() : by_kind_[in_->slices[slice_index].kind];
  }

  /// What moves in each element of a pointer-free array.
  [[nodiscard]] std::span<const occurrence> occurrences_behind(const edge& listed) const {
    return by_site_[listed.site_index()];
  }

  void add(slice_part part) { parts_.push_back(part); }

  /// Sorts the parts by slice and address, and joins those that meet.
  void tidy();

  [[nodiscard]] std::span<const slice_part> parts() const { return parts_; }

  /// Whether any of these bytes of one element move. It must be tidy.
  [[nodiscard]] bool has(std::size_t slice_index, interval host) const;

  /// The element types in which something moves.
  [[nodiscard]] type_set types() const;

 private:
  void add_as_parts(std::size_t slice_index, std::span<const occurrence> occurrences);

  const block* in_ = nullptr;
  std::vector<std::span<const occurrence>> by_kind_;
  std::vector<std::span<const occurrence>> by_site_;
  std::vector<bool> in_parts_;
  std::vector<slice_part> parts_;
};

}  // namespace ferry::detail
