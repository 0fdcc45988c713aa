// The calls that give a mirror a new shape.

#include <algorithm>
#include <utility>

#include "mirror/state.hpp"
#include "partial/update.hpp"
#include "record/trail.hpp"
#include "walk/walk.hpp"

namespace ferry::detail {
namespace {

[[noreturn]] void throw_in_use() {
  throw error(errc::in_use,
              "another mirror links into this one, so its memory cannot move"
              "\n  fix: Destroy the mirrors that named it in links_into first. Its values can change with push().");
}

}  // namespace

void mirror_state::update(std::optional<root::elements> moved_to) {
  if (is_in_use()) throw_in_use();
  auto after = std::make_unique<known_plan>();
  plan& whole = after->whole();
  std::unique_ptr<allocation> larger;
  address first = 0;

  const auto send = [&](channel& bus, team& workers) {
    const std::vector<array_hull> hulls = walk(*roots_, *target_, workers, whole.walked);
    finish_plan(whole, hulls, workers);
    if (!memory_->fits(whole.placed))
      larger = std::make_unique<allocation>(*target_, whole.placed, settings_.spare_bytes, whole.placed.bytes / 4);
    allocation& memory = larger ? *larger : *memory_;
    whole.origin = memory.origin_for(whole.placed);
    whole.growables.find(whole, workers);
    first = first_root_in(whole);
    const auto begin = [&] {
      is_torn_ = is_torn_ || !larger;
      memory.fill(whole.placed, bus);
    };
    array_moves live;
    send_all(whole, live, begin, bus, workers);
  };
  const std::optional<root::elements> before = roots_->moved_to;
  try {
    if (moved_to) roots_->moved_to = moved_to;
    call("update", [&](channel& bus, team& workers) { with_paths(whole.walked, [&] { send(bus, workers); }); });
  } catch (...) {
    roots_->moved_to = before;
    throw;
  }

  first_ = first;
  count_ = roots_->count;
  plan_ = std::move(after);
  inventory_.reset();
  room_.reset();
  has_lost_room_ = false;
  if (larger) memory_ = std::move(larger);
  later_ = later::neither;
  is_torn_ = false;
  torn_roots_.clear();
  forget_addresses();
}

void mirror_state::update(const root_choice& choice) {
  if (is_in_use()) throw_in_use();
  require_whole();
  const std::vector<interval> positions = positions_of(choice, count_);
  call("update", [&](channel& bus, team& workers) {
    const partial_job job = partial(bus, workers);
    chosen_roots chosen(*roots_, job.known, positions);
    if (positions.empty() || job.known.array(inventory::roots).kind == array_kind::none) return;
    if (!room_) room_ = std::make_unique<room_pool>(*target_, memory_->unused(), memory_->addresses().size());
    if (has_lost_room_) {
      room_->reclaim(memory_->filled().begin, job.known.rooms(plan_->whole().walked.has_links));
      has_lost_room_ = false;
      room_->settle();
    }

    plan some;
    std::vector<interval> remembered = positions;
    bool is_torn = positions == torn_roots_;
    try {
      explaining(some.walked, workers,
                 [&](std::vector<address>& changed) { update_chosen(job, chosen, *room_, some, changed, is_torn); });
    } catch (...) {
      if (is_torn) torn_roots_ = std::move(remembered);
      throw;
    }
    if (positions == torn_roots_) torn_roots_.clear();
    plan_.reset();
    forget_addresses();
  });
}

}  // namespace ferry::detail
