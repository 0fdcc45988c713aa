#pragma once

#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "shape/dependence.hpp"
#include "shape/shape_check.hpp"
#include "transfer/device_copy.hpp"
#include "transfer/run_list.hpp"

namespace ferry::detail {

/// How to describe a replica.
inline replay_mode replica_mode(const dependence& reads) {
  return {.guarded = reads.reads_everything(), .tagged = reads.needs_tags(), .displaced = true};
}

/// Part of the device's copy, brought to the host so that descriptions can say what shape it has, without a byte of the
/// host structure being written. The pointers that they read through lead to the device's values too, and the others
/// are tagged if the dependence `needs_tags`.
class replica {
 public:
  /// Fetches these blocks, and the arrays that descriptions read. Throws a `shape_changed` fault if a kernel has moved
  /// a pointer that `scope` covers or that they read through; the others are taken to be as planned.
  replica(const plan& whole, const dependence& reads, std::span<const block_id> blocks, const check_scope& scope,
          channel& bus, team& workers);

  /// The host addresses of those others that a kernel has moved.
  [[nodiscard]] std::span<const address> moved_pointers() const { return moved_pointers_; }

  /// Gives it the host's values for these runs, as a push would the device.
  void overlay(const run_list& runs) const;
  void overlay_size(const growable& one, std::size_t bytes) const;

  /// A slice of one of its blocks, for a displaced replay. The host must still have that slice.
  [[nodiscard]] const std::byte* elements(const block& in, const slice& held) const;

 private:
  void note_moved(address slot);
  void check_pointers(block_id id, const check_scope& scope, const dependence& reads);
  void turn_pointers(block_id id, const dependence& reads) const;

  const plan* plan_;
  device_copy copy_;
  std::mutex mutex_;
  std::vector<address> moved_pointers_;
};

/// For descriptions that work only on the host's own elements: while it lives, some of those have a replica's values.
class loan {
 public:
  loan() = default;
  loan(const loan&) = delete;
  loan& operator=(const loan&) = delete;
  ~loan();

  /// Writes nothing if the values are the host's already, or if `pull` would not.
  void add(const block& in, const slice& held, const std::byte* values);

 private:
  mapped_memory memory_;
  std::vector<std::pair<address, std::vector<std::byte>>> old_;
};

}  // namespace ferry::detail
