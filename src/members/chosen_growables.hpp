#pragma once

// Growables in a member transfer. One that is chosen, by its pointer or by its size, moves whole. In the elements of
// any other the chosen members move, so both sides must have as many.

#include <optional>
#include <span>
#include <vector>

#include "members/member_plan.hpp"
#include "members/selection.hpp"
#include "shape/growable_transfers.hpp"
#include "shape/replica.hpp"
#include "transfer/run_stager.hpp"

namespace ferry::detail {

/// Where the pointer or the size of a growable has been chosen, chooses the other.
void choose_growables(const plan& whole, team& workers, std::span<selection> selected, std::span<member_block> blocks);

/// Their share of one transfer, which no plan can know beforehand.
class chosen_growables {
 public:
  /// The way to them must have been checked on the host. For a pull it makes room there.
  chosen_growables(const transfer_job& job, const member_plan& chosen, flow direction);

  /// The chosen members in those that do not move whole.
  [[nodiscard]] std::span<const run_list> members() const { return members_; }

  /// For a push: gives a replica the host's sizes; and adds all that goes up to `contents`.
  void overlay(const replica& device) const;
  void add_to(run_stager& contents);

  /// For a pull, if there are any.
  [[nodiscard]] growable_pull* pull() { return pull_ ? &*pull_ : nullptr; }

 private:
  template <class Use>
  void for_each_whole(const Use& use) const;

  void list_members(const transfer_job& job, const device_sizes& sizes, flow direction);

  const plan* plan_;
  const member_plan* chosen_;
  std::vector<run_list> members_;
  array_moves live_;
  run_list sent_;
  std::optional<growable_pull> pull_;
};

}  // namespace ferry::detail
