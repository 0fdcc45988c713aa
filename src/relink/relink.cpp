#include "relink/relink.hpp"

#include <cstring>
#include <unordered_map>
#include <vector>

#include "describe/fault.hpp"
#include "layout/links.hpp"
#include "layout/merge.hpp"
#include "layout/settings.hpp"
#include "record/trail.hpp"
#include "relink/start_corrector.hpp"
#include "relink/translation.hpp"
#include "relink/unpulled_changes.hpp"
#include "relink/unreached.hpp"
#include "shape/growable_transfers.hpp"
#include "shape/host_access.hpp"
#include "shape/whole_transfers.hpp"
#include "support/fault_guard.hpp"
#include "support/intervals.hpp"
#include "support/trace.hpp"
#include "transfer/array_runs.hpp"
#include "transfer/holders.hpp"
#include "transfer/run_stager.hpp"
#include "transfer/transfer.hpp"
#include "walk/walk.hpp"

namespace ferry::detail {
namespace {

class uploaded_holders final : public lens {
 public:
  uploaded_holders(const translation& words, bool guarded) : words_(&words) {
    if (guarded) keeps_handlers_installed_.emplace();
  }

  void describe(visitor& listener, const each_call& description, interval elements, std::size_t count,
                std::size_t index) const override {
    start_corrector between(*words_, elements, listener);
    const auto run = [&] {
      description.describe(between, bytes_at(elements.begin), count, description.context, index);
    };
    if (!keeps_handlers_installed_) {
      run();
    } else if (fault_guard().run(run)) {
      throw_outside(elements.begin, {});
    }
  }

  void admit(interval host, bool described, address element, location where) const override {
    if (host.size() == 0 && words_->is_outside(host.begin)) return;
    if (described ? !words_->is_among_holders(host) : !words_->is_uploaded(host) && !words_->was_left(host.begin))
      throw_outside(element, where);
  }

 private:
  const translation* words_;
  std::optional<fault_guard> keeps_handlers_installed_;
};

void require_uploaded(const block& in, const uploaded_holders& known) {
  for (const edge& listed : in.edges) {
    const site& from = in.site_of(listed);
    // The layout deals with links.
    const bool followed = is_payload(listed.how()) || (listed.how() == placement::lookup && !listed.is_empty()) ||
                          (listed.how() == placement::as_is && from.as->does != role::verb::on_device);
    if (followed)
      known.admit({listed.target(), listed.target() + listed.bytes(from)}, false, in.element_of(listed), from.where);
  }
}

/// Builds the bytes that a block's slices will have on the host, and keeps the device's word for what the layout cannot
/// know: where scratch arrays are, and where pointers with no elements point.
class strip_builder {
 public:
  strip_builder(plan& after, const translation& words) : after_(&after), words_(&words) {}

  void build(block_id id, std::byte* strip) const {
    const block& in = after_->walked.decoded()[id];
    for (const slice& held : in.slices) {
      if (held.bytes == 0) continue;
      const std::byte* const original = words_->original(held.host);
      const std::byte* const translated = bytes_at(held.host);
      std::memcpy(strip + held.strip, original, held.bytes);
      for_each_slot(in, held, [&](const edge& listed, std::uint32_t offset, std::size_t bytes) {
        std::memcpy(strip + offset, translated + (offset - held.strip), bytes);
        if (listed.how() == placement::null || listed.how() == placement::scratch) {
          adopt(id, listed, load_word(original + (offset - held.strip)), held.host_of(offset), strip + offset,
                offset == listed.slot);
        }
      });
    }
    const slice* last = nullptr;
    const std::byte* original = nullptr;
    for_each_setting(*after_, in, [&](const slice& held, const edge& listed, const setting& set) {
      if (std::exchange(last, &held) != &held) original = words_->original(held.host);
      if (set.is != setting::nature::pointer) return;
      const site& from = in.site_of(listed);
      const bool astray = load_word(original + (set.offset - held.strip)) != set.device;
      // Two calls have taken the word for different places: the end of one array and the start of another.
      const bool torn = listed.how() != placement::null && !from.owned && load_word(strip + set.offset) != set.host;
      if (torn || (astray && (listed.how() != placement::null || set.offset == listed.slot)))
        throw_outside(held.host_of(set.offset), from.where);
    });
  }

 private:
  void adopt(block_id id, const edge& listed, address device, address host_slot, std::byte* new_slot,
             bool is_main_slot) const {
    const block& in = after_->walked.decoded()[id];
    const location where = in.site_of(listed).where;
    ruling ruled = absolute(device);
    if (in.site_of(listed).as->does == role::verb::scratch || in.site_of(listed).lists_growables()) {
      if (is_main_slot && words_->scratch_bytes(device) < in.bytes_of(listed)) {
        throw fault{errc::shape_changed, host_slot, where,
                    "a kernel has made a scratch array or a growable's room longer",
                    "Save the results with ferry::download; then set the length on the host, and update()"};
      }
    } else if (const address host = words_->in_same_array(device, load_word(words_->previous(host_slot))); host != 0) {
      store_word(new_slot, host);
    } else if (words_->was_left(device)) {
      ruled = ruling::hosts_bytes;
    } else if (device != 0 && words_->host_of(device) == 0) {
      throw_outside(host_slot, where);
    }
    if (is_main_slot && (device != 0 || !after_->placed.rulings_in(id).empty()))
      after_->placed.ruling_on(in, listed) = device == 0 ? ruling::null : ruled;
  }

  plan* after_;
  const translation* words_;
};

/// Makes the plan of what the host now has, with the translated elements in place.
void make_plan(const relink_job& job, const translation& words, team& workers, plan& after) {
  const uploaded_holders known(words, job.reads_arrays);
  std::unordered_map<address, std::size_t> rooms;
  for (const std::span<growable> some : job.before.growables.by_block()) {
    for (const growable& one : some) rooms.emplace(one.slot, one.room.size());
  }
  const auto room_of = [&](address slot) {
    const auto found = rooms.find(slot);
    return found != rooms.end() ? std::optional(found->second) : std::nullopt;
  };
  walk(job.roots, job.where, workers, after.walked,
       {.through = &known, .room_of = room_of, .is_spread = job.before.placed.is_spread});
  after.walked.decode_all(workers);
  workers.for_each(after.walked.blocks.size(),
                   [&](std::size_t id) { require_uploaded(after.walked.decoded()[id], known); });
  const address_lookup placed = [&](address host) { return job.to_device.translate(host, 0); };
  const auto rule = [&] { check_links(after.walked, job.outside_to_device, placed, workers, after.placed); };
  merge_in_place(after.walked, placed, job.before.origin, rule, workers, after.placed);
  after.placed.is_spread = job.before.placed.is_spread;
  after.placed.bytes = job.before.placed.bytes;
  after.placed.alignment = job.before.placed.alignment;
  after.origin = job.before.origin;
  after.baseline.make_room(after.walked);
  job.find_device_vtables(after.walked);
  if (std::optional<fault> obstacle = host_access().find_obstacle(after.walked, flow::down, workers))
    throw fault(*obstacle);
}

/// The pointer-free bytes that the new shape pulls and the old one did not: kernels may have swapped inputs and
/// outputs.
array_runs find_former_inputs(const plan& before, const plan& after, team& workers) {
  const array_runs inputs(before, workers, [](const site& from) { return from.as->moves == flow::up; });
  std::vector<interval> bytes;
  for (const run_list& list : inputs.lists()) {
    for (const strided_run& run : list.runs()) bytes.push_back(run.host_hull());
  }
  if (bytes.empty()) return {};
  join_meeting(bytes);
  return {after, workers, [](const site& from) { return includes(from.as->moves, flow::down); },
          [&](interval host) { return any_meets(bytes, host); }};
}

/// Null, with the host as it was, if the job said that no array is read and the new shape reads one.
std::unique_ptr<plan> try_to_relink(const relink_job& job, growable_pull& growables, channel& bus, team& workers) {
  const translation words(job, bus, workers);
  words.check_values(job.roots, workers);
  const array_runs read(job.before, workers,
                        [&](const site& from) { return job.reads_arrays && includes(from.as->moves, flow::down); });
  const saved_runs old_arrays(read.lists(), workers);

  auto after = std::make_unique<plan>();
  std::span<const block> blocks;
  storage memory;
  std::vector<std::byte*> strips;
  std::vector<block_id> all;
  array_runs former_inputs;
  std::optional<saved_runs> old_inputs;
  try {
    if (job.reads_arrays) {
      growables.save();
      fetch_values(job.before, {.holders = {}, .more = &growables.elements()}, bus, workers);
    }
    words.write_host(workers);
    growables.set_sizes();
    with_paths(after->walked, [&] {
      make_plan(job, words, workers, *after);
      blocks = after->walked.decoded();
      for (const block& in : blocks) strips.push_back(memory.take<std::byte>(in.strip.end).data());
      const strip_builder builder(*after, words);
      workers.for_each(blocks.size(), [&](std::size_t id) { builder.build(static_cast<block_id>(id), strips[id]); });
    });
    after->growables.find(*after, workers);
    plan_notes notes;
    const transfer_job on_new_shape{*after, notes, job.roots, bus, workers};
    if (!job.reads_arrays && !on_new_shape.reads().is_local()) {
      growables.restore();
      words.restore(workers);
      return nullptr;
    }
    with_paths(after->walked, [&] { carry_unpulled_changes(job.before, *after, strips, job.roots, workers); });
    settle_unreached(job.before, *after, words, uploaded_holders(words, job.reads_arrays), workers);
    all = after->walked.all_blocks();
    former_inputs = find_former_inputs(job.before, *after, workers);
    old_inputs.emplace(former_inputs.lists(), workers);
    run_stager(former_inputs.lists()).fetch(bus, workers);
    if (job.reads_arrays) {
      with_paths(after->walked, [&] { check_arrays_that_are_read(on_new_shape); });
    } else {
      fetch_values(job.before, {.holders = {}, .more = &growables.elements()}, bus, workers);
    }
  } catch (...) {
    if (old_inputs) old_inputs->restore(workers);
    growables.restore();
    old_arrays.restore(workers);
    words.restore(workers);
    throw;
  }
  workers.for_each(blocks.size(), [&](std::size_t id) {
    if (strips[id] != nullptr)
      unpack_holders(blocks[id], blocks[id].strip, strips[id] + blocks[id].strip.begin, host_pointers::replace);
  });
  after->baseline.take_from_host(after->walked, all, workers);
  return after;
}

}  // namespace

std::unique_ptr<plan> pull_relinked(relink_job job, channel& bus, team& workers) {
  const trace phase("relink");
  job.before.walked.decode_all(workers);
  growable_pull growables(job.before, device_sizes(job.before, bus, workers), workers);
  if (std::unique_ptr<plan> after = try_to_relink(job, growables, bus, workers)) return after;
  job.reads_arrays = true;
  return try_to_relink(job, growables, bus, workers);
}

}  // namespace ferry::detail
