#pragma once

#include <atomic>
#include <cassert>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

#include "record/record.hpp"
#include "support/growing_array.hpp"
#include "support/spin_mutex.hpp"
#include "support/tuning.hpp"
#include "walk/work_queue.hpp"

namespace ferry::detail {

/// The record, while several threads add to it.
struct shared_record {
  record& whole;
  std::atomic<block_listener*> listener;  ///< Null once the walk has failed.
  std::vector<array_hull> hulls = {};
  spin_mutex mutex = {};
  std::atomic<bool> shared = false;
  std::atomic<bool> has_digests = false;

  void note_sharing() {
    if (!shared.load(std::memory_order_relaxed)) shared.store(true, std::memory_order_relaxed);
  }
};

/// Fills one block after another, in buffers that stay in cache, and files each in the record.
class block_builder {
 public:
  explicit block_builder(shared_record& output) : output_(&output) {}

  [[nodiscard]] bool is_open() const { return open_; }
  [[nodiscard]] block_id id() const { return id_; }
  [[nodiscard]] block_id owner() const { return owner_; }
  [[nodiscard]] std::uint32_t edge_count() const { return static_cast<std::uint32_t>(edges_.size()); }
  [[nodiscard]] std::uint32_t slice_index() const { return static_cast<std::uint32_t>(slices_.size() - 1); }
  [[nodiscard]] std::size_t strip_end() const { return strip_.end; }
  [[nodiscard]] std::size_t slice_count() const { return slices_.size(); }
  [[nodiscard]] const slice& last_slice() const { return slices_.back(); }

  [[nodiscard]] bool is_full() const {
    return edges_.size() >= tuned.block_edges || slices_.size() >= tuned.block_edges ||
           strip_.size() >= tuned.block_bytes || sites_.size() >= crowded_sites;
  }

  /// Without an `owner`, the block is an outermost one.
  void open(std::optional<block_id> owner);
  void close();

  /// Adds elements that are about to be described. `continued`: they may extend the last slice. True if they did not.
  bool add_elements(const pending& work, bool continued);

  /// The quick case, for the next node of a list or a tree: a short object that is placed just after the last slice.
  [[gnu::always_inline]] bool add_next_object(const pending& work) {
    const std::size_t padding = work.padding();
    if (work.count() != 1 || next_origin_ + padding != work.origin || padding >= array_alignment) return false;
    if (work.kind() != last_kind_) [[unlikely]] {
      if (!is_short_object(*work.type)) return false;
      choose_kind(work.kind());
    }
    append_slice(work, work.type->size, strip_.end + padding, true);
    return true;
  }

  static bool is_short_object(const element_type& type) {
    return type.alignment <= array_alignment && type.size > 1 && type.size < long_array_bytes;
  }

  /// Adds the slice that stands for the caller's argument.
  void add_argument();

  /// Descriptions repeat themselves, so this is nearly always the site of the next call.
  [[nodiscard]] const site& expected_site() const { return *expected_; }

  static bool is_site(const site& known, const role& as, location where) {
    return known.as == &as && known.where.line == where.line && known.where.file == where.file;
  }

  /// Loops and branches in a description make some calls come in one of two orders.
  bool expect_alternative(const role& as, location where) {
    const site& other = sites_[expected_->alternative];
    if (expected_->index == 0 || !is_site(other, as, where)) return false;
    expected_ = &other;
    return true;
  }

  [[gnu::always_inline]] const site& find_site(const listing& call, std::size_t bytes, std::ptrdiff_t extra) {
    if (is_site(*expected_, call, bytes, extra)) [[likely]]
      return *expected_;
    return search_sites(call, bytes, extra);
  }

  [[nodiscard]] bool has_room() const { return edges_.has_room(); }

  [[gnu::always_inline]] void add_edge(const site& from, const edge& listed) {
    expected_ = reinterpret_cast<const site*>(address_of(&from) + from.follower_offset);
    edges_.push_back(listed);
  }

  [[gnu::always_inline]] static edge make_edge(const site& from, placement how, std::uint32_t slot, address target,
                                               std::size_t bytes) {
    const bool unusual_room = bytes != 0 && (from.alignment > array_alignment || from.high_bytes != 0);
    const bool unusual_slot = how > placement::lookup || slot == edge::no_slot;
    return {(target & address_mask) | edge::head_for(how, from.index), slot,
            static_cast<std::uint32_t>(bytes & ~site::high_bits) | from.size_flags |
                (unusual_room ? edge::unusual_room : 0) | (unusual_slot ? edge::unusual_slot : 0)};
  }

  [[gnu::always_inline]] void add_edge(const site& from, placement how, std::uint32_t slot, address target,
                                       std::size_t bytes) {
    add_edge(from, make_edge(from, how, slot, target, bytes));
  }

  /// Adds an edge to elements with a description, which get their place in visiting order at once.
  [[gnu::always_inline]] pending add_holders(const site& from, std::uint32_t slot, address target, std::size_t count) {
    const edge listed = make_edge(from, placement::holders, slot, target, count * from.as->type->size);
    const interval room = take_room(holders_cursor_, listed, sites_.begin());
    add_edge(from, listed);
    low_bits_ |= target & (from.alignment - 1);
    ++holder_arrays_;
    return pending(target, {from.as->type, includes(from.as->moves, flow::down)}, count,
                   holders_base_ + (room.begin & place::offset_mask),
                   room.begin - std::exchange(holders_end_, room.end));
  }

  /// The same for an edge to one short object, which was added as a lookup. No later edge may have been placed.
  [[gnu::always_inline]] pending place_object(std::uint32_t edge_index, slice_kind kind) {
    edge& listed = edges_[edge_index];
    assert(listed.how() == placement::lookup && listed.is_short());
    listed.head ^= edge::head_for(placement::lookup, 0) ^ edge::head_for(placement::holders, 0);
    return place_object(listed.target(), kind);
  }

  [[gnu::always_inline]] pending place_object(address target, slice_kind kind) {
    const address offset = holders_cursor_;
    const std::size_t padding = offset - std::exchange(holders_end_, offset + kind.type->size);
    holders_cursor_ = align_up(holders_end_, array_alignment);
    low_bits_ |= target % array_alignment;
    ++holder_arrays_;
    return pending(target, kind, 1, holders_base_ + offset, padding % array_alignment);
  }

  void add_nested(const nested_slice& described) { nested_.push_back(described); }
  void add_repeat(const repeat& found) { repeats_.push_back(found); }

 private:
  static constexpr std::size_t most_sites = std::size_t{1} << site::index_bits;
  static constexpr std::size_t crowded_sites = most_sites / 4;

  static bool is_site(const site& known, const listing& call, std::size_t bytes, std::ptrdiff_t extra) {
    return is_site(known, *call.as, call.where) && known.high_bytes == (bytes & site::high_bits) &&
           known.extra == extra;
  }

  const site& search_sites(const listing& call, std::size_t bytes, std::ptrdiff_t extra);
  void sum_up(block& made);
  void keep(block& made);
  void file(const block_summary& made);
  void choose_kind(slice_kind kind);

  [[gnu::always_inline]] void append_slice(const pending& work, std::size_t bytes, std::size_t strip, bool adjoins) {
    slices_.push_back({work.host, work.origin, static_cast<std::uint32_t>(strip), static_cast<std::uint32_t>(bytes),
                       edge_count(), static_cast<std::uint16_t>(kind_index_),
                       adjoins ? std::uint16_t{1} : std::uint16_t{0}});
    note_end(work, bytes, strip + bytes);
  }

  void note_end(const pending& work, std::size_t bytes, std::size_t strip_end) {
    strip_.end = strip_end;
    next_origin_ = work.origin + bytes;
    next_host_ = work.host + bytes;
  }

  growing_array<edge> edges_;
  growing_array<site> sites_;
  const site* expected_ = nullptr;
  place holders_base_ = {};
  address holders_cursor_ = 0;
  address holders_end_ = 0;
  std::size_t holder_arrays_ = 0;
  block_id id_ = 0;
  block_id owner_ = 0;
  address low_bits_ = 0;  ///< Those that misaligned arrays of holders have.
  bool open_ = false;

  growing_array<slice> slices_;
  growing_array<slice_kind> kinds_;
  slice_kind last_kind_ = {};
  std::size_t kind_index_ = 0;
  interval strip_ = {};
  place next_origin_ = {};
  address next_host_ = 0;

  growing_array<nested_slice> nested_;
  growing_array<repeat> repeats_;
  growing_array<block_id> sources_;
  growing_array<array_hull> hulls_;
  compact_array<edge>::encoder edge_encoder_;
  compact_array<slice>::encoder slice_encoder_;
  shared_record* output_;
};

}  // namespace ferry::detail
