// A mirror's upload, and the calls that move values.

#include "mirror/state.hpp"

#include <utility>

#include "describe/vtables.hpp"
#include "mirror/kernel_fault.hpp"
#include "partial/known_plan.hpp"
#include "partial/sharers.hpp"
#include "record/trail.hpp"
#include "relink/relink.hpp"
#include "shape/changed_elements.hpp"
#include "shape/growable_transfers.hpp"
#include "support/trace.hpp"
#include "transfer/head_start.hpp"
#include "transfer/read_ahead.hpp"
#include "transfer/transfer.hpp"
#include "walk/walk.hpp"

namespace ferry::detail {

mirror_state::mirror_state(std::unique_ptr<root> roots, const options& settings, const void* unit)
    : settings_(settings),
      unit_(unit),
      roots_(std::move(roots)),
      target_(target::open(settings)),
      linked_(settings.links_into) {
  call("upload",
       [&](channel& bus, team& workers) { with_paths(plan_->whole().walked, [&] { upload(bus, workers); }); });
  first_ = first_root_in(plan_->whole());
  count_ = roots_->count;
}

mirror_state::~mirror_state() = default;

void mirror_state::call(const char* name, const std::function<void(channel&, team&)>& work) const {
  const trace whole(name);
  team workers(settings_.threads);
  try {
    const std::unique_ptr<channel> bus = target_->connect();
    linked_.precede(*target_);
    work(*bus, workers);
    bus->finish();
  } catch (const error& failure) {
    if (failure.code() != errc::cuda || first_ == 0) throw;
    throw explained(failure);
  }
}

error mirror_state::explained(const error& failure) const {
  return with_forgotten_pointers(failure, plan_ ? &plan_->whole() : nullptr, *roots_, settings_.threads);
}

void mirror_state::explaining(const record& walked, team& workers,
                              const std::function<void(std::vector<address>&)>& work) {
  std::vector<address> changed;
  try {
    work(changed);
  } catch (fault& found) {
    if (found.code == errc::shape_changed && count_ > 1) {
      changed.push_back(found.element);
      const inventory& known = settled_inventory(workers);
      std::vector<inventory::place> places;
      places.reserve(changed.size());
      for (const address host : changed) places.push_back({host, known.device_of(host)});
      if (const std::vector<interval> roots = known.roots_that_reach(std::move(places)); !roots.empty()) {
        found.problem += "\n  in " + name_roots(roots);
        found.fix +=
            ". An update overwrites the device's values: before it, pull(ferry::only(...)) can still save those "
            "of the other roots, and ferry::download all";
      }
    }
    throw found.at(path_to(walked, found.element));
  }
}

void mirror_state::finish_plan(plan& whole, const std::vector<array_hull>& hulls, team& workers) {
  lay_out(whole.walked, hulls, linked_.to_device(workers), workers, whole.placed);
  whole.walked.forget_decoded();
  whole.baseline.make_room(whole.walked);
  find_device_vtables(whole.walked);
}

void mirror_state::upload(channel& bus, team& workers) {
  plan& whole = plan_->whole();
  const auto allocate = [&] {
    const trace phase("allocate");
    memory_ = std::make_unique<allocation>(*target_, whole.placed, settings_.spare_bytes);
    whole.origin = memory_->origin_for(whole.placed);
    memory_->fill(whole.placed, bus);
  };
  // A resource of the user's is asked only once, and for no more than is needed.
  const bool may_guess = settings_.memory == device_memory() || settings_.memory == host_memory();
  head_start early(whole, bus, workers, allocate);
  const std::vector<array_hull> hulls =
      walk(*roots_, *target_, workers, whole.walked, {.listener = may_guess ? &early : nullptr});
  early.stop();
  finish_plan(whole, hulls, workers);
  if (!early.keep_forecast()) {
    const bool is_second = memory_ != nullptr;
    if (is_second) bus.finish();
    memory_.reset();
    allocate();
    if (is_second) bus.widen();
  }
  whole.growables.find(whole, workers);
  array_moves live;
  add_live_elements(whole, live, workers);
  send_values(whole, {early.unsent_holders(), early.unsent_payload(), &live}, bus, workers);
}

void mirror_state::find_device_vtables(record& walked) const {
  if (!target_->is_gpu()) return;
  for (const block_summary& in : walked.blocks) {
    for (site& from : in.sites) {
      if (from.as == nullptr || from.as->does != role::verb::vtable) continue;
      from.device_vtable = device_vtable(*from.as->type, static_cast<std::size_t>(from.extra), unit_, *target_);
    }
  }
}

address mirror_state::first_root_in(const plan& whole) {
  block_reader reader;
  const block& top = reader.read(whole.walked, 0);
  const edge& to_roots = top.edges.front();
  if (!takes_room(to_roots.how())) return to_roots.how() == placement::as_is ? to_roots.target() : 0;
  return block_addresses(whole, top).next(to_roots) + static_cast<address>(top.site_of(to_roots).delta);
}

void mirror_state::require_whole() const {
  if (!is_torn_) return;
  throw error(errc::cuda, "CUDA failed while update() was writing the copy\n  fix: Call update() again.");
}

inventory& mirror_state::settled_inventory(team& workers) {
  if (!inventory_) {
    inventory_ = std::make_unique<inventory>(plan_->whole(), count_, workers);
    later_ = later::neither;
  }
  inventory_->settle(room_.get());
  return *inventory_;
}

partial_job mirror_state::partial(channel& bus, team& workers) {
  inventory& known = settled_inventory(workers);
  if (later_ == later::plan) {
    known.take_from(plan_->whole());
    known.settle(room_.get());
  }
  later_ = later::inventory;
  return {known, *roots_, *target_, linked_, [this](record& walked) { find_device_vtables(walked); }, bus, workers};
}

mirror_state::known_plan& mirror_state::plan_of_all(channel& bus, team& workers) {
  if (!plan_) {
    auto made = std::make_unique<known_plan>();
    const partial_job job = partial(bus, workers);
    chosen_roots all(*roots_, job.known, {{0, count_}});
    explaining(made->whole().walked, workers,
               [&](std::vector<address>& changed) { plan_as_known(job, all, made->whole(), changed); });
    plan_ = std::move(made);
  } else if (later_ == later::inventory) {
    inventory_->lend_to(plan_->whole(), workers);
  }
  if (inventory_) later_ = later::plan;

  plan& whole = plan_->whole();
  if (whole.placed.map && !whole.placed.is_spread)
    whole.lookups.fill(whole.walked, *whole.placed.map, whole.placed.bytes, workers);
  return *plan_;
}

void mirror_state::run(known_plan& some, root& roots, flow direction, std::span<const member_key> members, channel& bus,
                       team& workers, std::vector<address>& changed) {
  const transfer_job job{some.whole(), some.notes, roots, bus, workers};
  const bool is_all = &some == plan_.get();
  if (members.empty() && some.whole().placed.bytes >= 8 * tuned.thread_bytes) workers.wake();
  try {
    if (!members.empty()) {
      some.members.run(job, members, direction);
    } else if (direction == flow::down) {
      pull_all(job);
    } else {
      if (is_all) check_host(job, flow::up);
      array_moves live;
      std::function<void()> reset_arena;
      if (is_all && memory_->has_arena()) reset_arena = [&] { memory_->reset_arena(bus); };
      send_all(some.whole(), live, reset_arena, bus, workers);
    }
  } catch (const fault& found) {
    if (found.code == errc::shape_changed && count_ > 1 && members.empty())
      changed = find_changed_elements(job, direction);
    throw;
  }
}

void mirror_state::transfer(flow direction, const root_choice* choice, std::span<const member_key> members) {
  require_whole();
  std::vector<interval> positions;
  if (choice != nullptr) positions = positions_of(*choice, count_);
  call(direction == flow::up ? "push" : "pull", [&](channel& bus, team& workers) {
    if (choice == nullptr) {
      known_plan& all = plan_of_all(bus, workers);
      explaining(all.whole().walked, workers,
                 [&](std::vector<address>& changed) { run(all, *roots_, direction, members, bus, workers, changed); });
      return;
    }
    if (positions.empty()) return;
    const partial_job job = partial(bus, workers);
    chosen_roots chosen(*roots_, job.known, std::move(positions));
    if (job.known.array(inventory::roots).kind == array_kind::none) return;
    footprint reached(job.known, chosen.on_device());
    read_ahead early(bus);
    if (reached.add(chosen.on_device(), direction == flow::down ? read_ahead::most_stretches : SIZE_MAX))
      early.start(reached.on_device(direction == flow::down));
    known_plan some;
    explaining(some.whole().walked, workers, [&](std::vector<address>& changed) {
      plan_as_known(job, chosen, some.whole(), changed);
      if (direction == flow::up) check_before_push(job, reached, early, changed);
      run(some, chosen.for_walk(), direction, members, early, workers, changed);
    });
    job.known.take_from(some.whole());
  });
}

void mirror_state::relink() {
  require_whole();
  call("pull", [&](channel& bus, team& workers) {
    known_plan& before = plan_of_all(bus, workers);
    const transfer_job job{before.whole(), before.notes, *roots_, bus, workers};
    std::unique_ptr<plan> after;
    explaining(before.whole().walked, workers, [&](std::vector<address>& /*changed*/) {
      try {
        pull_all(job);
        return;
      } catch (const fault&) {
        check_host(job, flow::down);
        check_long_keys(job);
      }
      if (inventory_) inventory_->settle(room_.get());
      const std::shared_ptr<const address_map> places = to_device(workers);
      after = pull_relinked(
          {before.whole(), *places, *roots_, *target_, [this](record& walked) { find_device_vtables(walked); },
           linked_.to_device(workers), linked_.to_host(workers), !job.reads().is_local() || job.is_small()},
          bus, workers);
    });
    if (!after) return;
    after->walked.forget_decoded();
    plan_->members.forget();
    plan_->notes = {};
    plan_->made = std::move(after);
    inventory_.reset();
    has_lost_room_ = true;
    later_ = later::neither;
    forget_addresses();
  });
}

}  // namespace ferry::detail
