#pragma once

#include <list>
#include <span>

#include "members/member_plan.hpp"

namespace ferry::detail {

/// A mirror's transfers of chosen members, and the plans of the latest few.
class member_transfers {
 public:
  /// Checks the way to the members on both sides, and that their values would change neither side's shape. After a
  /// fault both are as they were.
  void run(const transfer_job& job, std::span<const member_key> chosen, flow direction);

  void forget() { plans_.clear(); }

 private:
  /// A plan whose way the host still has.
  const member_plan& plan_for(const transfer_job& job, std::span<const member_key> chosen, flow direction,
                              bool guarded);

  std::list<member_plan> plans_;  ///< The latest first.
};

}  // namespace ferry::detail
