#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <unordered_set>
#include <vector>

#include "describe/known_ends.hpp"
#include "support/interval_union.hpp"
#include "support/mapped_memory.hpp"
#include "walk/block_builder.hpp"
#include "walk/claims.hpp"
#include "walk/residence_cache.hpp"
#include "walk/walk.hpp"
#include "walk/work_queue.hpp"

namespace ferry::detail {

/// What the threads of one walk have in common.
struct walk_context {
  const target& where;
  team& workers;
  const lens* through;
  const room_finder& room_of;
  bool is_spread;
  shared_record output;
  residence_cache residences;
  claims claimed = {};
  const mapped_memory& memory = residences.host_mappings();
};

/// What one thread of a walk has for itself.
struct walk_thread {
  explicit walk_thread(walk_context& shared) : context(shared), claimant(shared.claimed) {}

  walk_context& context;
  claims::claimant claimant;

  /// The objects that the open block has reached are `nearby`, and go first. A block is then a few whole subtrees,
  /// which lie together in a fresh heap. What it leaves joins the `queue`, so that blocks do not form long chains.
  work_queue nearby;
  work_queue queue;

  /// Of the elements that an `each` has met again: which ones each pure one has described, and what others have said.
  std::map<std::uint64_t, interval_union> described_by_pure;
  std::unordered_set<std::uint64_t> digests;

  /// Elements and edges so far: the measure by which work is shared out.
  std::size_t effort = 0;
};

/// Runs descriptions and writes down what they list. Elements that they lead to join the thread's queue; those with an
/// `each` cannot wait, and go to a nested recorder.
class recorder final : public visitor {
 public:
  recorder(walk_thread& thread, const recorder* outer)
      : thread_(&thread),
        outer_(outer),
        depth_(outer != nullptr ? outer->depth_ + 1 : 0),
        builder_(thread.context.output),
        readable_(thread.context.memory, permission::read) {}
  recorder(const recorder&) = delete;
  recorder& operator=(const recorder&) = delete;
  ~recorder() = default;

  void describe(root& roots);

  /// Describes the first few elements in the thread's queue.
  void describe_queued();

  /// The effort that an element of the queue took lately, with those that it brought nearby.
  [[nodiscard]] std::size_t queued_effort() const {
    return std::max(element_effort_, recent_effort_ / recent_elements_);
  }

  /// Runs `work()` and files the open blocks, even after a fault, whose path leads through them.
  template <class Work>
  void session(const Work& work) {
    try {
      work();
    } catch (...) {
      thread_->context.output.listener = nullptr;
      close();
      throw;
    }
    close();
  }

  void list(const listing& call) override;
  void list_array(const void* slot, std::size_t count, const role& as, call_site from) override;
  void list_growable(const listing& room, std::size_t size) override;
  void relisted(const void* slot) override;
  std::size_t measure(const void* slot, const sentinel& end, location where) override;

 private:
  using slice_list = std::vector<nested_slice>;

  /// What is new in a call whose elements have met an `each` before.
  struct novelty {
    std::uint64_t digest;
    std::vector<interval> elements;
  };

  /// A lone object that has been listed as a lookup. Many are claimed together, so that their cache misses overlap.
  struct candidate {
    std::atomic<std::uint64_t>* word;
    const role* as;
    std::uint32_t bit_index;
    std::uint32_t edge_index;

    [[nodiscard]] claims::bit bit() const { return {word, bit_index}; }
  };

  bool may_read(const void* slot, location where) override;

  void close();
  void next_block();
  void bring_objects_near();
  bool claim_more_nearby(bool more_wait);
  void describe_next_objects();
  std::size_t step_for(const element_type& type);
  bool describe_slice(const pending& work, const each_call* each, std::size_t index, bool continued);
  bool describe_step(const pending& work, const each_call* each, std::size_t index, bool continued);
  void describe_with_each(pending work, const each_call& each, std::size_t index, slice_list& described);
  void share_each(const pending& work, const each_call& each, std::size_t index, slice_list& described);

  [[gnu::always_inline]] void settle_candidates() {
    thread_->claimant.catch_up();
    if (std::exchange(has_successor_, false)) thread_->nearby.push_front(successor_);
    if (candidate_count_ != 0) claim_objects();
  }

  void list_holders(const listing& call, std::size_t bytes);
  void list_object(const site& from, std::uint32_t slot, address first);
  void list_next_node(const site& from, std::uint32_t slot, address first);
  void list_node(const void* slot, std::size_t count, const role& as, call_site from);
  void await_claim(const site& from, address first);
  void claim_objects();
  void list_unexpected_array(const void* slot, std::size_t count, const role& as, call_site from);
  void list_far_array(const void* slot, std::size_t count, const role& as, call_site from);
  void list_each(const listing& call, const pending& work, std::size_t index);
  void list_without_array(const listing& call);
  void check_size(const listing& call, std::size_t bytes) const;
  bool is_on_host(const listing& call, std::size_t bytes);

  bool may_repeat(const listing& call);
  novelty find_new_pure(const listing& call, std::size_t bytes);
  novelty find_new_listings(const listing& call, std::size_t bytes);
  void list_repeat(const listing& call, std::size_t bytes);

  void add(placement how, const listing& call, std::size_t bytes);

  /// The length of rows varies from call to call, and no site need remember it.
  [[gnu::always_inline]] const site& site_for(const listing& call, std::size_t bytes) {
    return builder_.find_site(call, bytes, call.as->does == role::verb::rows ? 0 : call.extra);
  }

  [[nodiscard]] std::uint32_t slot_of(const listing& call) const {
    return call.slot == nullptr ? edge::no_slot : static_cast<std::uint32_t>(address_of(call.slot) + to_strip_);
  }
  [[nodiscard]] bool in_own_slice(address first, std::size_t bytes) const;

  walk_thread* thread_;
  const recorder* outer_;
  std::size_t depth_;
  bool has_lens_ = thread_->context.through != nullptr;
  const listing* running_each_ = nullptr;
  block_builder builder_;
  address to_strip_ = 0;  ///< Added to the address of a member under description.
  mapping_window readable_;

  const element_type* last_type_ = nullptr;
  std::size_t element_effort_ = 1;
  std::size_t recent_effort_ = 0;
  std::size_t recent_elements_ = 1;

  std::array<candidate, 128> candidates_;
  std::size_t candidate_count_ = 0;

  /// The first of the objects nearby, until the step ends. The next node of a list is spared the way through the queue.
  pending successor_;
  bool has_successor_ = false;

  known_ends ends_;
  std::unique_ptr<recorder> nested_;
  slice_list nested_slices_;
};

}  // namespace ferry::detail
