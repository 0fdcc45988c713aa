#pragma once

#include <span>

#include "layout/plan.hpp"
#include "memory/channel.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// Sends everything that goes up. It calls no description: the plan must still fit the host.
void send_values(const plan& whole, channel& link, team& workers);

/// Which of the things that come down to fetch.
struct fetch_choice {
  std::span<const block_id> holders;
  bool payload = true;

  /// False if the write may yet be undone.
  bool updates_baseline = true;
};

/// Writes them to the host. Its pointers must still fit the plan.
void fetch_values(const plan& whole, const fetch_choice& wanted, channel& link, team& workers);

}  // namespace ferry::detail
