#pragma once

#include <span>

#include "layout/plan.hpp"
#include "memory/channel.hpp"
#include "support/team.hpp"
#include "transfer/copier.hpp"

namespace ferry::detail {

/// For a large upload. Reading `scattered` arrays takes all the misses that a core can have in flight, and streamed
/// writes would compete for those.
packing packing_for(const team& workers, bool scattered);

/// Sends these blocks' holders, and what goes up of those blocks' arrays; a merged layout sends all its arrays. It
/// calls no description: the plan must still fit the host.
void send_values(const plan& whole, std::span<const block_id> holders, std::span<const block_id> payload, channel& bus,
                 team& workers);

/// Which of the things that come down to fetch.
struct fetch_choice {
  std::span<const block_id> holders;
  bool payload = true;

  /// False if the write may yet be undone.
  bool updates_baseline = true;
};

/// Writes them to the host. Its pointers must still fit the plan.
void fetch_values(const plan& whole, const fetch_choice& wanted, channel& bus, team& workers);

}  // namespace ferry::detail
