#include "partial/known_plan.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>
#include <set>
#include <string>

#include "layout/merge.hpp"
#include "partial/footprint.hpp"
#include "partial/sharers.hpp"
#include "support/trace.hpp"

namespace ferry::detail {
namespace {

/// Compares a walk with the inventory. Any thread may add a block.
class comparison {
 public:
  comparison(const inventory& known, const record& walked)
      : known_(&known),
        words_(walked.blocks.size()),
        first_differences_(walked.blocks.size()),
        starts_(std::bit_ceil((2 * walked.edge_count) + 2)) {}

  void add(const block& in) {
    // Elements that it does not know lie behind a pointer that differs.
    std::vector<interval> places(in.slices.size());
    for (std::size_t i = 0; i != places.size(); ++i) {
      const slice& held = in.slices[i];
      if (const address device = held.bytes != 0 ? known_->device_of(held.host) : 0)
        places[i] = {device, device + held.bytes};
    }
    std::vector<bool> is_matched;
    known_->for_each_of(places, [&](std::size_t index, std::span<const entry_id> recorded) {
      if (places[index].size() == 0) return;
      const slice& held = in.slices[index];
      is_matched.assign(recorded.size(), false);
      std::size_t next = 0;
      for (const edge& listed : in.edges_of(held)) {
        if (const std::optional<listed_pointer> now = present_pointer_of(in, held, listed))
          compare(in, listed, *now, recorded, is_matched, next);
      }
      for (std::size_t i = 0; i != recorded.size(); ++i) {
        if (is_matched[i]) continue;
        const std::scoped_lock lock(mutex_);
        unmatched_.insert(recorded[i]);
      }
    });
  }

  /// Where a host address is. It is quick for the start of an array that has been compared.
  [[nodiscard]] address device_of(address host) const {
    const start& remembered = starts_[slot_for(host)];
    return remembered.host.load(std::memory_order_relaxed) == host ? remembered.device : known_->device_of(host);
  }

  /// Another description of the same element may list what one did not.
  void excuse(const block& in) {
    for (const slice& held : in.slices) {
      const address shift = held.bytes != 0 ? known_->device_of(held.host) - held.host : 0;
      for (const edge& listed : in.edges_of(held)) {
        const std::optional<listed_pointer> now = pointer_of(in, held, listed);
        if (!now) continue;
        known_->for_each_pointer_in({now->host_slot + shift, now->host_slot + shift + 1}, [&](entry_id id) {
          if (is_same(known_->pointer(id), *now, in, listed)) unmatched_.erase(id);
        });
      }
    }
  }

  [[nodiscard]] bool has_unmatched() const { return !unmatched_.empty(); }
  [[nodiscard]] std::span<const std::vector<edge_word>> words() const { return words_; }

  [[nodiscard]] std::span<const revision::new_home> moved_growables() const { return moved_; }

  void throw_if_different(std::vector<address>& changed) {
    changed = std::move(changed_);
    for (const entry_id id : unmatched_) changed.push_back(known_->pointer(id).host_slot);
    for (const std::optional<fault>& found : first_differences_) {
      if (found) throw fault(*found);
    }
    if (!changed.empty()) throw explain(changed.front(), {}, "which members are described");
  }

 private:
  struct start {
    std::atomic<address> host;
    address device;
  };

  [[nodiscard]] std::size_t slot_for(address host) const {
    return (host * 0x9E3779B97F4A7C15) >> (64 - std::countr_zero(starts_.size()));
  }

  void remember(const known_array& array) {
    start& slot = starts_[slot_for(array.host.begin)];
    address vacant = 0;
    if (slot.host.compare_exchange_strong(vacant, array.host.begin, std::memory_order_relaxed))
      slot.device = array.device.begin;
  }

  static fault explain(address element, location where, const std::string& change) {
    return {errc::shape_changed, element, where, "since the upload, the host has changed " + change,
            "Send the new shape with update(ferry::only(...)) or update()"};
  }

  [[nodiscard]] bool is_same(const known_pointer& then, const listed_pointer& now, const block& in,
                             const edge& listed) const {
    if (then.as != now.as || then.is_word != now.is_word) return false;
    if (then.array == no_entry) {
      if (now.is_inner) return then.word - then.device_slot == now.host.begin - now.host_slot;
      // A pointer with no elements may have been given a value by another description, or by a relink.
      const bool is_null = listed.how() == placement::null && (then.word == 0 || now.host.begin != 0);
      return now.kind == array_kind::none && (is_null || then.word == now.host.begin);
    }
    const known_array& array = known_->array(then.array);
    if (array.kind != now.kind) return false;
    if (now.kind != array_kind::scratch && now.kind != array_kind::growable)
      return array.host == now.host && !array.is_stale;
    return in.bytes_of(listed) == array.device.size() ||
           (array.pointers > 1 && in.bytes_of(listed) < array.device.size());
  }

  /// `next` is where the last edge's pointers ended, and so most likely where this one's begin.
  void compare(const block& in, const edge& listed, const listed_pointer& now, std::span<const entry_id> recorded,
               std::vector<bool>& is_matched, std::size_t& next) {
    const auto slot_of = [&](entry_id id) { return known_->pointer(id).host_slot; };
    if (next == recorded.size() || slot_of(recorded[next]) != now.host_slot)
      next =
          static_cast<std::size_t>(std::ranges::lower_bound(recorded, now.host_slot, {}, slot_of) - recorded.begin());
    const std::size_t first = next;
    const known_pointer* same = nullptr;
    const known_pointer* other = nullptr;
    for (; next != recorded.size() && slot_of(recorded[next]) == now.host_slot; ++next) {
      other = &known_->pointer(recorded[next]);
      if (!is_same(*other, now, in, listed)) continue;
      same = other;
      is_matched[next] = true;
    }
    if (same == nullptr) {
      note_difference(in, listed, now, other);
      return;
    }
    // Another root's `each` may give the same pointer another length.
    for (std::size_t i = first; i != next; ++i) {
      const known_pointer& one = known_->pointer(recorded[i]);
      if ((one.by_each || same->by_each) && one.is_word && same->is_word && one.word == same->word)
        is_matched[i] = true;
    }
    if (is_copied(now.kind)) remember(known_->array(same->array));
    if (now.kind == array_kind::growable && known_->array(same->array).host != now.host) {
      const std::scoped_lock lock(mutex_);
      moved_.push_back({same->array, now.host});
    }
    if (!is_copied(now.kind) && !now.is_inner && listed.how() != placement::as_is &&
        (now.kind != array_kind::none || same->word != 0)) {
      words_[in.id].push_back({static_cast<std::uint32_t>(in.index_of(listed)), same->word});
    }
  }

  void note_difference(const block& in, const edge& listed, const listed_pointer& now, const known_pointer* then) {
    if (!first_differences_[in.id]) {
      std::string change = then != nullptr && then->as == now.as ? "a pointer" : "which members are described";
      const std::size_t had = then != nullptr && then->array != no_entry ? known_->array(then->array).device.size() : 0;
      if (then != nullptr && then->as == now.as && now.as->type != nullptr && !now.is_inner &&
          had != in.bytes_of(listed)) {
        change = "a length, from " + std::to_string(had / now.as->type->size) + " to " +
                 std::to_string(in.bytes_of(listed) / now.as->type->size);
      }
      first_differences_[in.id] = explain(now.host_slot, in.site_of(listed).where, change);
    }
    const std::scoped_lock lock(mutex_);
    changed_.push_back(now.host_slot);
  }

  const inventory* known_;
  std::vector<std::vector<edge_word>> words_;
  std::vector<std::optional<fault>> first_differences_;  ///< By block.
  std::vector<start> starts_;                            ///< A hash table that drops what collides.
  std::mutex mutex_;
  std::set<entry_id> unmatched_;
  std::vector<address> changed_;
  std::vector<revision::new_home> moved_;
};

std::optional<std::size_t> room_of(const inventory& known, address slot) {
  std::optional<std::size_t> bytes;
  const address device = known.device_of(slot);
  known.for_each_pointer_in({device, device + 1}, [&](entry_id id) {
    if (known.pointer(id).as->grows != nullptr) bytes = known.array(known.pointer(id).array).device.size();
  });
  return bytes;
}

}  // namespace

void lay_out_in_place(const partial_job& job, const address_lookup& placed,
                      std::span<const std::vector<edge_word>> words, plan& output) {
  const auto rule = [&] {
    job.workers.for_each_with<block_reader>(words.size(), [&](std::size_t id, block_reader& reader) {
      if (words[id].empty()) return;
      const block& in = reader.read(output.walked, static_cast<block_id>(id));
      for (const auto [index, word] : words[id]) {
        const edge& listed = in.edges[index];
        if (listed.how() != placement::lookup || word == 0 || output.placed.map->translate(listed.target(), 0) != word)
          output.placed.ruling_on(in, listed) = absolute(word);
      }
    });
  };
  merge_in_place(output.walked, placed, 0, rule, job.workers, output.placed);
  output.placed.is_spread = true;
  for (const tile& in : output.placed.map->tiles()) {
    for (const segment& one : in.segments()) output.placed.bytes += one.size();
  }
  output.baseline.make_room(output.walked);
  job.known.lend_to(output, job.workers);
  job.find_device_vtables(output.walked);
  output.growables.find(output, job.workers);
}

void plan_as_known(const partial_job& job, chosen_roots& chosen, plan& output, std::vector<address>& changed) {
  const trace phase("plan as known");
  const inventory& known = job.known;
  chosen.walk_into(output.walked, job.where, job.workers, [&](address slot) { return room_of(known, slot); });

  comparison compared(known, output.walked);
  for_each_block(output.walked, job.workers, [&](const block& in) { compared.add(in); });
  if (compared.has_unmatched()) for_each_block(output.walked, [&](const block& in) { compared.excuse(in); });
  compared.throw_if_different(changed);
  for (const revision::new_home moved : compared.moved_growables()) job.known.move_on_host(moved);

  lay_out_in_place(job, [&](address host) { return compared.device_of(host); }, compared.words(), output);
}

void check_before_push(const partial_job& job, footprint& reached, channel& bus, std::vector<address>& changed) {
  require_unmoved(job.known, reached.pointers(), bus, job.workers, changed);

  reached.find_shared();
  std::vector<entry_id> doubtful;
  for (const std::span<const entry_id> some : {reached.arrays(), reached.neighbours()}) {
    std::ranges::copy_if(some, std::back_inserter(doubtful), [&](entry_id id) {
      return id != inventory::roots && is_copied(job.known.array(id).kind) && reached.others_reach(id);
    });
  }
  const auto element_with = [&](entry_id array) {
    const auto found = std::ranges::find_if(reached.pointers(), [&](entry_id id) {
      const entry_id own = job.known.pointer(id).array;
      return own != no_entry && clip(job.known.array(own).host, job.known.array(array).host).size() != 0;
    });
    return found != reached.pointers().end() ? job.known.pointer(*found).host_slot : 0;
  };
  const std::vector<entry_id> stale = find_stale(job, reached, doubtful, {}, element_with);
  if (!stale.empty()) throw explain_changed_sharers(job.known, reached, stale.front(), element_with(stale.front()));
}

}  // namespace ferry::detail
