#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include <ferry/detail/root.hpp>

#include "layout/plan.hpp"
#include "support/team.hpp"
#include "transfer/run_stager.hpp"

namespace ferry::detail {

/// By block, and the slice's offset in its strip.
using reverted_words = std::map<std::pair<block_id, std::uint32_t>, std::vector<address>>;

/// Finds the values that a transfer must not treat as values.
///
/// A map's keys must be the same on both sides. And in a class that ferry cannot see into, there may be a container or
/// a lock that no description lists: `pull` must not put that back as it was before the host changed it.
class value_check {
 public:
  explicit value_check(const plan& whole) : plan_(&whole) {}

  /// Whether a block has anything to check.
  [[nodiscard]] bool concerns(const block& in) const;
  static bool has_keys(const block& in);

  /// `strip` is the block as the device has it, with host pointers. Any thread may call this, and the next two.
  void compare(const block& in, const std::byte* strip);

  /// `device` stands for the slice in the same way.
  static void compare_keys(const block& in, const slice& held, const std::byte* device);

  /// `device` has the bytes that are to be written over `host`, a part of the slice.
  void compare_unseen(const block& in, const slice& held, interval host, const std::byte* device);

  /// Throws a `shape_changed` fault if one of the host's changes that were found may be to more than a number.
  /// The host must still be as it was.
  void settle(root& roots, team& workers) const;

 private:
  const plan* plan_;
  std::mutex mutex_;

  /// The words that only the host has changed.
  reverted_words reverted_;
  std::set<block_id> owners_;
};

/// Throws a `shape_changed` fault unless these bytes, which say what else a structure holds, are equal on both sides.
void require_same_keys(const plan& whole, run_stager& keys, channel& bus, team& workers);

}  // namespace ferry::detail
