// How an inventory is first filled. Each edge of the plan gives its number to a pointer and to an array.

#include <algorithm>
#include <tuple>
#include <utility>

#include "partial/inventory.hpp"
#include "support/tile_bins.hpp"
#include "support/trace.hpp"

namespace ferry::detail {

class inventory_builder {
 public:
  inventory_builder(inventory& output, const plan& whole, team& workers)
      : output_(&output), plan_(&whole), workers_(&workers), first_ids_(1) {
    for (const block_summary& in : whole.walked.blocks)
      first_ids_.push_back(first_ids_.back() + in.compact_edges.size());
    output.pointers_.resize(first_ids_.back());
    output.arrays_.resize(first_ids_.back());
  }

  void add_pointers() {
    struct buffers {
      block_reader reader;
      std::vector<placed_pointer> pointers;
    };
    const auto produce = [&](std::size_t id, buffers& own, tile_bins<sorted_pairs::pair>::filler& slots) {
      const block& in = own.reader.read(plan_->walked, static_cast<block_id>(id));
      for_each_id(id, [&](entry_id unused) {
        output_->pointers_[unused] = {};
        output_->arrays_[unused] = {};
      });
      if (id == 0) add_roots(in);
      own.pointers.clear();
      add_placed_pointers(*plan_, in, own.pointers);
      for (const placed_pointer& one : own.pointers) {
        const auto number = static_cast<entry_id>(first_ids_[id] + one.edge_index);
        output_->pointers_[number] = one.pointer;
        slots.add(one.pointer.device_slot, {one.pointer.device_slot, number});
        if (one.array.kind == array_kind::none) continue;
        output_->arrays_[number] = one.array;
        output_->arrays_[number].is_apart = true;
        output_->attach(number, number);
      }
    };
    storage memory;
    const auto slots = sorted_by_address<sorted_pairs::pair, buffers>(blocks(), *workers_, memory, produce);
    output_->by_slot_.assign(slots, *workers_);
    if (plan_->placed.overlapping) share_rooms(slots);
  }

  void index_arrays() {
    storage memory;
    const auto produce = [&](std::size_t id, std::nullptr_t /*unused*/, tile_bins<item>::filler& items) {
      for_each_id(id, [&](entry_id number) {
        const known_array& one = output_->arrays_[number];
        if (inventory::is_indexed(one)) items.add(one.host.begin, {one.host, one.device.begin, number, one.kind});
      });
    };
    const std::span<item> all = sorted_by_address<item, std::nullptr_t>(blocks(), *workers_, memory, produce);
    apart_ = memory.take<sorted_pairs::pair>(all.size());
    for (auto next = all.begin(); next != all.end();) {
      const auto end = std::find_if(next + 1, all.end(), [&](const item& one) { return one.key() != next->key(); });
      if (end - next > 1) std::ranges::sort(next, end, {}, &item::order);
      for (const item* kept = nullptr; next != end; ++next) {
        if (kept != nullptr && next->is_same_as(*kept)) {
          join(next->id, kept->id);
        } else {
          kept = &*next;
          add(*next);
        }
      }
    }
    output_->apart_.assign(apart_.first(apart_count_), *workers_);
    std::vector<sorted_pairs::pair> overlapping;
    for (const auto& level : by_level_) overlapping.insert(overlapping.end(), level.begin(), level.end());
    output_->overlapping_.assign(overlapping, *workers_);
  }

 private:
  struct item {
    interval host;
    address device;
    entry_id id;
    array_kind kind;

    [[nodiscard]] std::uint64_t key() const { return host.begin; }

    /// Of those that start together: the longest first, and the roots before their like.
    [[nodiscard]] std::tuple<address, address, array_kind, entry_id> order() const {
      return {~host.end, device, kind, id};
    }

    [[nodiscard]] bool is_same_as(const item& other) const {
      return host == other.host && device == other.device && kind == other.kind && kind != array_kind::growable;
    }
  };

  [[nodiscard]] std::size_t blocks() const { return plan_->walked.blocks.size(); }

  template <class Use>
  void for_each_id(std::size_t block, const Use& use) const {
    for (std::size_t id = first_ids_[block]; id != first_ids_[block + 1]; ++id) use(static_cast<entry_id>(id));
  }

  void add_roots(const block& top) {
    const edge& listed = top.edges.front();
    output_->root_role_ = top.site_of(listed).as;
    if (!has_host_array(listed.how())) return;
    const address device = block_addresses(*plan_, top).next(listed);
    output_->arrays_[inventory::roots] = {
        .host = top.host_array(listed),
        .device = {device, device + top.bytes_of(listed)},
        .pointers = 1,
        .kind = listed.how() == placement::holders ? array_kind::holders : array_kind::payload,
        .has_gap = plan_->placed.gap != 0,
        .is_apart = true};
  }

  /// The one pointer to `twin` is to `kept` as well.
  void join(entry_id twin, entry_id kept) {
    known_array& both = output_->arrays_[kept];
    both.device.end = std::max(both.device.end, output_->arrays_[twin].device.end);
    output_->attach(twin, kept);
    output_->arrays_.remove(twin);
  }

  /// Several descriptions of one element have one scratch array, or one room for a growable.
  void share_rooms(std::span<const sorted_pairs::pair> slots) {
    std::optional<sorted_pairs::pair> kept;
    for (const sorted_pairs::pair one : slots) {
      const array_kind kind = output_->arrays_[static_cast<entry_id>(one.second)].kind;
      if (kind != array_kind::scratch && kind != array_kind::growable) continue;
      if (kept && kept->first == one.first) {
        join(static_cast<entry_id>(one.second), static_cast<entry_id>(kept->second));
      } else {
        kept = one;
      }
    }
  }

  void add(const item& next) {
    if (next.kind != array_kind::link && next.host.begin >= apart_end_) {
      apart_[apart_count_++] = {next.host.begin, next.id};
      apart_end_ = next.host.end;
    } else {
      known_array& one = output_->arrays_[next.id];
      one.is_apart = false;
      one.may_meet = true;
      const std::size_t level = inventory::level_of(next.host);
      by_level_[level].push_back({inventory::key_of(level, next.host.begin), next.id});
      ++output_->level_counts_[level];
    }
    if (next.kind == array_kind::growable) return;

    // A link at the start of one array may be meant for the end of the one before.
    for (const item* const earlier : {furthest_, next.kind == array_kind::link ? before_furthest_ : nullptr}) {
      if (earlier != nullptr && may_meet(*earlier, next))
        output_->arrays_[earlier->id].may_meet = output_->arrays_[next.id].may_meet = true;
    }
    if (next.kind != array_kind::link && (furthest_ == nullptr || next.host.end > furthest_->host.end))
      before_furthest_ = std::exchange(furthest_, &next);
  }

  [[nodiscard]] bool may_meet(const item& earlier, const item& later) const {
    if (later.kind == array_kind::link) return later.host.begin <= earlier.host.end;
    if (later.host.begin >= earlier.host.end + (2 * array_alignment)) return false;
    const address room_end = align_up(earlier.device + earlier.host.size() + plan_->placed.gap, array_alignment);
    // In a spread layout, an array between them may lie elsewhere.
    return plan_->placed.is_spread || (later.device >= earlier.device && later.device < room_end);
  }

  inventory* output_;
  const plan* plan_;
  team* workers_;
  std::vector<std::size_t> first_ids_;  ///< By block.

  std::span<sorted_pairs::pair> apart_;
  std::size_t apart_count_ = 0;
  address apart_end_ = 0;
  std::array<std::vector<sorted_pairs::pair>, inventory::levels> by_level_;
  const item* furthest_ = nullptr;
  const item* before_furthest_ = nullptr;
};

inventory::inventory(const plan& whole, std::size_t root_count, team& workers) : root_count_(root_count) {
  const trace phase("make inventory");
  inventory_builder builder(*this, whole, workers);
  builder.add_pointers();
  builder.index_arrays();
  baseline_.make_room(whole, workers);
  baseline_.take_from(whole);
}

}  // namespace ferry::detail
