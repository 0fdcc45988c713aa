#pragma once

#include <span>

#include "members/member_plan.hpp"
#include "members/selection.hpp"

namespace ferry::detail {

/// What has been found of the chosen members. The spans are by block.
struct member_sources {
  const plan& whole;
  const dependence& reads;
  const occurrence_finder& finder;
  flow direction;
  std::span<const selection> selected;
  std::span<const revealed_members> revealed;
};

/// Adds the occurrences in each element of an array.
void add_occurrences(run_list& runs, std::span<const occurrence> occurrences, std::size_t element_bytes, interval host,
                     address device, std::size_t slice_index = 0);

/// Turns what is selected, and the pointer-free arrays that `reaching` edges lead to, into each block's runs.
void list_runs(const member_sources& found, team& workers, std::span<member_block> blocks);

}  // namespace ferry::detail
