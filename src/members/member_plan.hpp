#pragma once

#include <algorithm>
#include <cstddef>
#include <set>
#include <span>
#include <typeindex>
#include <vector>

#include <ferry/detail/mirror_core.hpp>

#include "members/occurrences.hpp"
#include "members/search.hpp"
#include "shape/shape_check.hpp"
#include "shape/whole_transfers.hpp"
#include "transfer/run_list.hpp"

namespace ferry::detail {

using type_set = std::set<std::type_index>;

/// What a member transfer moves in one block, and which of its edges lead there.
struct member_block {
  /// In the block's slices, by slice. They may hold lengths, so they move only once descriptions have seen them.
  run_list guarded;

  /// In pointer-free arrays: those that descriptions read, and the rest.
  run_list read;
  run_list loose;

  /// Keys, and the flags of optionals: bytes that must be the same on both sides.
  run_list keys;

  std::vector<bool> reaching;    ///< By edge: it lies in a chosen member, or in what one reaches. Empty for none.
  std::vector<bool> way_sites;   ///< Its edges lead to a type that has, or leads to, something that moves.
  std::vector<bool> way_kinds;   ///< Slices of this kind have edges to check.
  std::vector<bool> live_kinds;  ///< The way to them is checked, so the host still has them.

  /// Something moves in its growables' elements; and with some of them, their sizes.
  bool has_growables = false;
  bool moves_sizes = false;

  /// For an outermost block, with those nested in it.
  bool checks_host = false;
  bool checks_device = false;

  [[nodiscard]] bool reaches(std::size_t edge_index) const { return !reaching.empty() && reaching[edge_index]; }
};

/// What the first transfer of some members works out, and later ones reuse. Its scope is the way to those members.
class member_plan final : public check_scope {
 public:
  /// It checks the host's way, `guarded` against what has been unmapped.
  member_plan(const transfer_job& job, std::span<const member_key> chosen, flow direction, bool guarded);

  [[nodiscard]] bool serves(std::span<const member_key> chosen, flow direction) const {
    return direction == direction_ && std::ranges::equal(chosen, finder_.chosen());
  }

  /// More has been found out since of what descriptions read.
  [[nodiscard]] bool is_outdated(const dependence& reads) const { return reads.version() != reads_version_; }

  [[nodiscard]] std::span<const member_block> blocks() const { return blocks_; }
  [[nodiscard]] const member_block& of(const block& in) const { return blocks_[in.id]; }
  [[nodiscard]] const occurrence_finder& finder() const { return finder_; }

  /// The outermost blocks whose descriptions may reveal a member, and those that may say something new of the values
  /// that move.
  [[nodiscard]] std::span<const block_id> searched() const { return searched_; }
  [[nodiscard]] std::span<const block_id> sensitive() const { return sensitive_; }

  /// Values that move may be read by descriptions of any element.
  [[nodiscard]] bool reaches_far() const { return reaches_far_; }

  /// Some values that move are wide enough to have become pointers.
  [[nodiscard]] bool moves_words() const { return moves_words_; }

  /// A description now lists, as a pointer or a skipped member, what the plan would move as a value.
  [[nodiscard]] bool moves_slot_of(const difference& found) const;

  /// Whether the host still has a slice, or would if its parent's `each` ran.
  [[nodiscard]] bool is_live(const block& in, const slice& held) const {
    return in.owner != in.id || of(in).live_kinds[held.kind];
  }

  /// The address of an object that these elements' descriptions reveal and the plan lacks, or the other way round; or
  /// 0. With no `device`, they are the host's.
  [[nodiscard]] address find_surprise(const transfer_job& job, const element_source& device = {}) const;

  [[nodiscard]] bool is_in_revealed(const block& in, address host) const;

  [[nodiscard]] bool covers_all() const override { return false; }
  [[nodiscard]] bool covers(block_id id, side where) const override {
    return where == side::host ? blocks_[id].checks_host : blocks_[id].checks_device;
  }
  [[nodiscard]] bool covers(const block& in, const slice& held) const override { return of(in).way_kinds[held.kind]; }
  [[nodiscard]] bool covers(const block& in, const edge* recorded) const override;
  [[nodiscard]] bool covers(const difference& found) const override;

 private:
  void find_blocks_to_search();
  void look_at_types();
  [[nodiscard]] std::vector<revealed_members> search(const transfer_job& job, const element_source& device) const;
  void find_sensitive(const transfer_job& job);

  const record* walked_;
  occurrence_finder finder_;
  flow direction_;
  std::vector<member_block> blocks_;

  /// The types that have, or lead to, something that moves.
  type_set way_types_;

  std::vector<block_id> searched_;
  std::vector<block_id> sensitive_;
  bool reaches_far_ = false;
  bool moves_words_ = false;
  std::size_t reads_version_ = 0;
  std::vector<std::vector<revealed_object>> revealed_;  ///< By block.
  std::vector<std::vector<interval>> revealed_bytes_;
};

}  // namespace ferry::detail
