#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "layout/plan.hpp"
#include "memory/channel.hpp"
#include "support/team.hpp"
#include "transfer/run_list.hpp"

namespace ferry::detail {

/// Some of a plan's pointer-free arrays, to be moved without the rest. A shared byte is in one run.
class array_runs {
 public:
  array_runs() = default;

  /// The arrays of the sites that are `wanted`; and, if `among` is given, only those that it accepts.
  array_runs(const plan& whole, team& workers, const std::function<bool(const site&)>& wanted,
             const std::function<bool(interval)>& among = {});

  [[nodiscard]] std::span<const run_list> lists() const { return lists_; }
  [[nodiscard]] bool empty() const { return lists_.empty(); }

 private:
  std::vector<run_list> lists_;
};

/// The host's bytes in some runs, kept to be put back.
class saved_runs {
 public:
  saved_runs(std::span<const run_list> lists, team& workers);

  /// It cannot fail.
  void restore(team& workers) const;

 private:
  std::span<const run_list> lists_;
  storage memory_;
  std::vector<std::byte*> packed_;
};

}  // namespace ferry::detail
