#include "members/member_transfer.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <optional>
#include <vector>

#include "describe/anatomy.hpp"
#include "members/chosen_growables.hpp"
#include "members/difference_log.hpp"
#include "shape/host_remains.hpp"
#include "shape/replica.hpp"
#include "shape/value_check.hpp"
#include "support/mapped_memory.hpp"
#include "transfer/run_stager.hpp"

namespace ferry::detail {
namespace {

/// Some array is unmapped or read-only. That matters only if it is one that moves.
void require_usable(const member_plan& chosen, flow direction) {
  const mapped_memory memory;
  mapping_window window(memory, direction == flow::up ? permission::read : permission::write);
  for (const member_block& marks : chosen.blocks()) {
    for (const run_list* const list : {&marks.guarded, &marks.read, &marks.loose}) {
      for (const strided_run& run : list->runs()) {
        const interval host = run.host_hull();
        if (!window.allows(host.begin, host.size()))
          throw explain_obstacle(memory.allows(host, permission::read), run.host, {});
      }
    }
  }
}

/// Brings the dependence up to date with the host's elements on the way. True if they have the planned shape too.
bool try_hosts_way(const transfer_job& job, const member_plan& chosen) {
  dependence& known = job.known();
  const auto may_read = [&](const block& in) { return chosen.of(in).checks_device && !known.tags_of(in).empty(); };
  if (!known.needs_tags() || std::ranges::none_of(job.whole.walked.decoded(), may_read)) return false;
  if (known.vouches_for_host(chosen, job.roots, job.workers)) return true;
  known.study(job.roots, job.workers);
  return false;
}

/// The bytes of the runs that descriptions may read, side by side, by block.
class packed_values {
 public:
  explicit packed_values(const member_plan& chosen) : chosen_(&chosen) {
    for (const member_block& marks : chosen.blocks()) {
      guarded_.push_back(memory_.take<std::byte>(marks.guarded.packed_bytes()).data());
      read_.push_back(memory_.take<std::byte>(marks.read.packed_bytes()).data());
    }
  }

  void fetch(channel& bus, team& workers) const {
    run_stager contents;
    for (std::size_t id = 0; id != guarded_.size(); ++id) {
      contents.add(chosen_->blocks()[id].guarded, guarded_[id]);
      contents.add(chosen_->blocks()[id].read, read_[id]);
    }
    contents.fetch(bus, workers);
  }

  void read_host(block_id id) const {
    chosen_->blocks()[id].guarded.read_host(guarded_[id]);
    chosen_->blocks()[id].read.read_host(read_[id]);
  }

  void write_host(block_id id) const {
    chosen_->blocks()[id].guarded.write_host(guarded_[id]);
    chosen_->blocks()[id].read.write_host(read_[id]);
  }

  [[nodiscard]] const std::byte* guarded(block_id id) const { return guarded_[id]; }

 private:
  const member_plan* chosen_;
  storage memory_;
  std::vector<std::byte*> guarded_;
  std::vector<std::byte*> read_;
};

/// One transfer, once the host's way has been checked.
class member_transfer {
 public:
  member_transfer(const transfer_job& job, const member_plan& chosen)
      : job_(job), chosen_(&chosen), walked_(&job.whole.walked) {
    for (const block& in : walked_->decoded()) {
      const member_block& marks = chosen.of(in);
      if (!marks.guarded.empty() || !marks.read.empty()) moving_.push_back(in.id);
    }
    if (chosen.reaches_far()) remains_.emplace(*walked_, job.roots, job.workers);
  }

  void push() {
    check_host_values();
    growables_ = std::make_unique<chosen_growables>(job_, *chosen_, flow::up);
    check_device(true);
    run_stager contents;
    growables_->add_to(contents);
    for (const member_block& marks : chosen_->blocks()) {
      for (const run_list* const list : {&marks.guarded, &marks.read, &marks.loose}) contents.add(*list);
    }
    contents.send(job_.bus, job_.workers);
    update_baseline();
  }

  void pull() {
    check_device(false);
    const packed_values values(*chosen_);
    values.fetch(job_.bus, job_.workers);
    check_unseen(values);
    growables_ = std::make_unique<chosen_growables>(job_, *chosen_, flow::down);
    run_stager rest;
    for (const member_block& marks : chosen_->blocks()) rest.add(marks.loose);
    for (const run_list& list : growables_->members()) rest.add(list);
    if (chosen_->sensitive().empty()) {
      rest.fetch(job_.bus, job_.workers);
      for_each_moving([&](block_id id) { values.write_host(id); });
    } else {
      write_and_verify(values, rest);
    }
    update_baseline();
  }

 private:
  template <class Use>
  void for_each_moving(const Use& use) const {
    job_.workers.for_each(moving_.size(), [&](std::size_t i) { use(moving_[i]); });
  }

  [[nodiscard]] bool host_has(const block& in, const slice& held) const {
    return chosen_->is_live(in, held) || (remains_ && !remains_->has_lost(held));
  }

  void describe(std::span<const block_id> blocks, difference_log& observer) const {
    job_.workers.for_each(blocks.size(), [&](std::size_t i) {
      replay(*walked_, walked_->decoded()[blocks[i]], job_.roots, job_.workers, observer);
    });
  }

  [[nodiscard]] element_source host_elements() const {
    return [this](const block& in, const slice& held) { return host_has(in, held) ? bytes_at(held.host) : nullptr; };
  }

  /// Throws if what was a value at the upload, and is about to be sent, has since become a pointer.
  void check_host_values() const {
    if (!chosen_->moves_words()) return;
    difference_log on_host(*chosen_, {.guarded = chosen_->reaches_far()}, host_elements());
    describe(chosen_->sensitive(), on_host);
  }

  void describe_device(std::span<const block_id> outermost, const replica& device, difference_log& observer) const {
    loan values;
    for (const block& in : walked_->decoded()) {
      if (!job_.reads().reads_everything()) break;
      for (const slice& held : in.slices) {
        if (job_.reads().needs_in_place(in.kind_of(held).type) && host_has(in, held))
          values.add(in, held, device.elements(in, held));
      }
    }
    describe(outermost, observer);
  }

  /// The outermost blocks to describe on the device's side.
  [[nodiscard]] std::vector<block_id> blocks_to_check(bool pushing) const {
    std::vector<block_id> found;
    for (const block& in : walked_->decoded()) {
      const block_id id = in.id;
      if (in.owner == id && (chosen_->covers(id, side::device) || std::ranges::binary_search(chosen_->searched(), id) ||
                             (pushing && std::ranges::binary_search(chosen_->sensitive(), id))))
        found.push_back(id);
    }
    return found;
  }

  /// Throws unless the device has the way and the objects that the plan has; and, after a push, would still.
  void check_device(bool pushing) {
    run_stager keys;
    for (const member_block& marks : chosen_->blocks()) keys.add(marks.keys);
    require_same_keys(job_.whole, keys, job_.bus, job_.workers);
    const std::vector<block_id> outermost = blocks_to_check(pushing);
    if (outermost.empty()) return;
    std::optional<fault_guard> keeps_handlers_installed;
    if (job_.reads().has_user_code()) keeps_handlers_installed.emplace();
    const dependence& reads = job_.reads();
    std::vector<block_id> fetched = walked_->all_blocks();
    if (!reads.reads_everything())
      std::erase_if(fetched,
                    [&](block_id id) { return !std::ranges::binary_search(outermost, walked_->decoded()[id].owner); });

    std::optional<replica> device(std::in_place, job_.whole, reads, fetched, *chosen_, job_.bus, job_.workers);
    const element_source source = [&](const block& in, const slice& held) -> const std::byte* {
      if (!host_has(in, held)) return nullptr;
      return reads.needs_in_place(in.kind_of(held).type) ? bytes_at(held.host) : device->elements(in, held);
    };
    compare_keys(fetched, *device);
    if (const address object = chosen_->find_surprise(job_, source); object != 0) throw_changed_object(object);
    if (pushing) {
      for_each_moving([&](block_id id) {
        device->overlay(chosen_->blocks()[id].guarded);
        device->overlay(chosen_->blocks()[id].read);
      });
      growables_->overlay(*device);
    }
    difference_log after(*chosen_, replica_mode(reads), source);
    describe_device(outermost, *device, after);
    // A push may give a moved pointer the length that the plan has for another array.
    if (after.empty() && (!pushing || device->moved_pointers().empty())) return;

    // Through a skipped or a captured pointer, a description sees the host's values both before and after.
    if (pushing && remains_ && !remains_->is_whole()) after.require_none();
    if (pushing) device.emplace(job_.whole, reads, fetched, *chosen_, job_.bus, job_.workers);
    difference_log before(*chosen_, replica_mode(reads), source);
    describe_device(outermost, *device, before);
    after.require_same_as(before);
  }

  void compare_keys(std::span<const block_id> blocks, const replica& device) const {
    job_.workers.for_each(blocks.size(), [&](std::size_t i) {
      const block& in = walked_->decoded()[blocks[i]];
      if (!value_check::has_keys(in)) return;
      for (const slice& held : in.slices) {
        if (chosen_->of(in).live_kinds[held.kind]) value_check::compare_keys(in, held, device.elements(in, held));
      }
    });
  }

  /// Calls `use(block, slice, host bytes, their offset when packed)` for each row that moves in a block with a
  /// baseline.
  template <class Use>
  void for_each_row_with_baseline(const Use& use) const {
    if (job_.whole.baseline.bytes() == 0) return;
    for_each_moving([&](block_id id) {
      if (job_.whole.baseline.of(id) == nullptr) return;
      const block& in = walked_->decoded()[id];
      for (const strided_run& run : chosen_->of(in).guarded.runs()) {
        for (std::size_t row = 0; row != run.rows; ++row) {
          const address host = run.host + (row * run.stride);
          use(in, in.slices[run.slice_index], interval{host, host + run.bytes}, run.packed + (row * run.bytes));
        }
      }
    });
  }

  void check_unseen(const packed_values& values) const {
    value_check unseen(job_.whole);
    for_each_row_with_baseline([&](const block& in, const slice& held, interval host, std::size_t packed) {
      unseen.compare_unseen(in, held, host, values.guarded(in.id) + packed);
    });
    unseen.settle(job_.roots, job_.workers);
  }

  void update_baseline() const {
    for_each_row_with_baseline([&](const block& in, const slice& held, interval host, std::size_t /*packed*/) {
      const std::size_t strip = held.strip + (host.begin - held.host);
      job_.whole.baseline.take(in.id, {strip, strip + host.size()}, bytes_at(host.begin));
    });
  }

  /// Describes the host's own elements before and after writing them, and puts the old values back if they disagree.
  void write_and_verify(const packed_values& values, run_stager& rest) {
    const element_source source = host_elements();
    difference_log before(*chosen_, {.guarded = chosen_->reaches_far()}, source);
    difference_log after(*chosen_, {.guarded = chosen_->reaches_far()}, source);
    const packed_values old(*chosen_);
    std::vector<std::uint8_t> written(walked_->blocks.size());
    const auto write = [&](block_id id) {
      written[id] = 1;
      values.write_host(id);
    };
    growable_pull* const growing = growables_->pull();
    std::optional<saved_runs> old_members;
    try {
      if (chosen_->reaches_far() || growing != nullptr ||
          std::ranges::any_of(walked_->decoded(), [](const block& in) { return !in.nested.empty(); })) {
        describe(chosen_->sensitive(), before);
        for_each_moving([&](block_id id) { old.read_host(id); });
        if (growing != nullptr) {
          old_members.emplace(growables_->members(), job_.workers);
          growing->save();
          growing->elements().fetch(job_.bus, job_.workers);
          if (chosen_->reaches_far()) run_stager(growables_->members()).fetch(job_.bus, job_.workers);
          growing->set_sizes();
        }
        for_each_moving(write);
        describe(chosen_->sensitive(), after);
      } else {
        // Each block answers for itself, and can be done while it is in cache.
        for_each_moving([&](block_id id) {
          const bool sensitive = std::ranges::binary_search(chosen_->sensitive(), id);
          if (sensitive) replay(*walked_, walked_->decoded()[id], job_.roots, job_.workers, before);
          old.read_host(id);
          write(id);
          if (sensitive) replay(*walked_, walked_->decoded()[id], job_.roots, job_.workers, after);
        });
      }
      // The new values, among the host's others, may lead a description to what has yet to be written.
      if (std::ranges::any_of(chosen_->sensitive(), [&](block_id id) { return chosen_->covers(id, side::device); }))
        try_hosts_way(job_, *chosen_);
      if (chosen_->is_outdated(job_.known())) throw unforeseen{};
      after.require_same_as(before);
      rest.fetch(job_.bus, job_.workers);
    } catch (...) {
      if (growing != nullptr) growing->restore();
      if (old_members) old_members->restore(job_.workers);
      for_each_moving([&](block_id id) {
        if (written[id] != 0) old.write_host(id);
      });
      throw;
    }
  }

  transfer_job job_;
  const member_plan* chosen_;
  const record* walked_;
  std::vector<block_id> moving_;  ///< The blocks with runs that descriptions may read.
  std::optional<host_remains> remains_;
  std::unique_ptr<chosen_growables> growables_;
};

}  // namespace

const member_plan& member_transfers::plan_for(const transfer_job& job, std::span<const member_key> chosen,
                                              flow direction, bool guarded) {
  constexpr std::size_t plans_kept = 16;
  const auto known =
      std::ranges::find_if(plans_, [&](const member_plan& one) { return one.serves(chosen, direction); });
  if (known != plans_.end()) {
    plans_.splice(plans_.begin(), plans_, known);
    if (guarded || !try_hosts_way(job, *known)) check_host_shape(job.whole, job.roots, job.workers, *known, guarded);
    if (guarded) try_hosts_way(job, *known);
    if (!known->is_outdated(job.reads()) && known->find_surprise(job) == 0) return *known;
    plans_.pop_front();
  }
  if (plans_.size() == plans_kept) plans_.pop_back();
  const bool was_studied = job.known().was_studied();
  const member_plan& made = plans_.emplace_front(job, chosen, direction, guarded);
  if (was_studied) try_hosts_way(job, made);
  if (made.is_outdated(job.known())) throw unforeseen{};
  return made;
}

void member_transfers::run(const transfer_job& job, std::span<const member_key> chosen, flow direction) {
  job.whole.walked.decode_all(job.workers);
  const bool obstructed = job.notes.access.find_obstacle(job.whole.walked, direction, job.workers).has_value();
  job.foresee([&](const transfer_job& attempt) {
    const member_plan& members = plan_for(attempt, chosen, direction, obstructed);
    if (obstructed) require_usable(members, direction);
    member_transfer transfer(attempt, members);
    if (direction == flow::up) {
      transfer.push();
    } else {
      transfer.pull();
    }
  });
}

}  // namespace ferry::detail
