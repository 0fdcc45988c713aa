#pragma once

#include <functional>
#include <optional>

#include <ferry/detail/root.hpp>

#include "layout/plan.hpp"
#include "memory/channel.hpp"
#include "shape/dependence.hpp"
#include "shape/host_access.hpp"
#include "support/team.hpp"
#include "transfer/array_moves.hpp"
#include "transfer/array_runs.hpp"

namespace ferry::detail {

/// What transfers find out about a plan when they first need it, and keep for as long as it lasts.
struct plan_notes {
  host_access access;
  std::optional<dependence> reads;

  /// The pointer-free arrays that a whole `pull` must look at before it writes.
  struct shape_arrays {
    array_runs keys;
    array_runs pulled;
    array_runs inputs;
    std::size_t version;  ///< Of the dependence.
  };
  std::optional<shape_arrays> arrays;
};

/// What a call on a mirror works with.
struct transfer_job {
  const plan& whole;
  plan_notes& notes;
  root& roots;
  channel& bus;
  team& workers;

  /// What has come to light so far; and the same, once all of the host has been tried.
  [[nodiscard]] dependence& known() const;
  [[nodiscard]] const dependence& reads() const;

  /// Runs `work` again for as long as it throws `unforeseen`, which it may until it writes for good. If that teaches
  /// nothing, the last run is of a job that takes everything to be read.
  void foresee(const std::function<void(const transfer_job&)>& work) const;

  /// A description may reach a length by a way that no experiment watches. A small structure is taken to, since keeping
  /// all its old values costs next to nothing.
  [[nodiscard]] bool is_small() const;
};

/// Throws a fault unless the host has the planned shape, in memory that a transfer in this direction may touch.
void check_host(const transfer_job& job, flow direction);

/// Throws a fault unless the keys that are too long to lie in their maps' nodes are the same on both sides.
void check_long_keys(const transfer_job& job);

/// Throws a fault unless the plan holds with the host's values as they are now, and with the device's inputs.
void check_arrays_that_are_read(const transfer_job& job);

/// Sends the host's values, which must fit the plan, and `more`. `before_first`, if given, runs once only CUDA can
/// fail.
void send_all(const plan& whole, array_moves& more, const std::function<void()>& before_first, channel& bus,
              team& workers);

/// Checks both sides, and writes the device's values to the host. After a fault the host is as it was.
void pull_all(const transfer_job& job);

}  // namespace ferry::detail
