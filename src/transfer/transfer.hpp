#pragma once

#include <functional>
#include <span>

#include "layout/plan.hpp"
#include "memory/channel.hpp"
#include "support/team.hpp"
#include "transfer/array_moves.hpp"
#include "transfer/copier.hpp"

namespace ferry::detail {

/// For a large upload. Reading `scattered` arrays takes all the misses that a core can have in flight, and streamed
/// writes would compete for those.
packing packing_for(const team& workers, bool scattered);

/// Which of the things that go up to send.
struct send_choice {
  std::span<const block_id> holders;
  /// The blocks whose arrays to send. A merged layout sends them all.
  std::span<const block_id> payload;
  const array_moves* more = nullptr;
  /// Runs once nothing but CUDA can fail, before the first byte moves.
  std::function<void()> before_first = {};
};

/// It calls no description: the plan must still fit the host.
void send_values(const plan& whole, const send_choice& wanted, channel& bus, team& workers);

/// Which of the things that come down to fetch.
struct fetch_choice {
  std::span<const block_id> holders;
  bool payload = true;
  const array_moves* more = nullptr;

  /// False if the write may yet be undone.
  bool updates_baseline = true;
};

/// Writes them to the host. Its pointers must still fit the plan.
void fetch_values(const plan& whole, const fetch_choice& wanted, channel& bus, team& workers);

}  // namespace ferry::detail
