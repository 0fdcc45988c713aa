#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "record/record.hpp"
#include "support/storage.hpp"
#include "support/team.hpp"

namespace ferry::detail {

/// The strips of the blocks that hold classes which ferry cannot see into, as they were when both sides last agreed.
/// By these `pull` tells what the host has changed there from what a kernel has. Inputs have them too, since a relink
/// may come to pull them.
class baseline_strips {
 public:
  /// For the blocks that have none. The strips are not filled yet.
  void make_room(const record& walked);

  /// The same for one of as many blocks as were expected, on any thread.
  void expect(std::size_t blocks) { strips_.resize(std::max(strips_.size(), blocks)); }
  void make_room(const block_summary& in);

  /// Null for a block that needs none.
  [[nodiscard]] std::byte* of(block_id id) const { return id < strips_.size() ? strips_[id] : nullptr; }

  /// Takes the bytes of a part of a block's strip, or the pulled slices of some blocks from the host, for which the
  /// record must be decoded. Neither can fail.
  void take(block_id id, interval window, const std::byte* bytes) const;
  void take_from_host(const record& walked, std::span<const block_id> blocks, team& workers) const;

  [[nodiscard]] std::size_t bytes() const { return memory_.bytes(); }

 private:
  std::vector<std::byte*> strips_;
  storage memory_;
};

}  // namespace ferry::detail
