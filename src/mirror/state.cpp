#include "mirror/state.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "describe/vtables.hpp"
#include "members/member_transfer.hpp"
#include "mirror/kernel_fault.hpp"
#include "mirror/summary.hpp"
#include "record/trail.hpp"
#include "relink/relink.hpp"
#include "support/trace.hpp"
#include "transfer/head_start.hpp"
#include "transfer/transfer.hpp"
#include "walk/walk.hpp"

namespace ferry::detail {
namespace {

void expect_work(const transfer_job& job) {
  if (job.whole.placed.bytes >= 8 * tuned.thread_bytes) job.workers.wake();
}

}  // namespace

template <class Work>
void mirror_state::call(const char* name, const Work& work) const {
  const trace whole(name);
  team workers(settings_.threads);
  try {
    const std::unique_ptr<channel> bus = target_->connect();
    with_paths(plan_->walked, [&] { work(*bus, workers); });
    bus->finish();
  } catch (const error& failure) {
    if (failure.code() != errc::cuda || first_ == 0) throw;
    throw explained(failure);
  }
}

template <class Work>
void mirror_state::transfer(const char* name, const Work& work) {
  call(name, [&](channel& bus, team& workers) {
    if (const layout& placed = plan_->placed; placed.map)
      plan_->lookups.fill(plan_->walked, *placed.map, placed.bytes, workers);
    work(transfer_job{*plan_, notes_, *roots_, bus, workers});
  });
}

mirror_state::mirror_state(std::unique_ptr<root> roots, const options& settings, const void* unit)
    : settings_(settings), unit_(unit), roots_(std::move(roots)), target_(target::open(settings)) {
  call("upload", [&](channel& bus, team& workers) { upload(bus, workers); });

  block_reader reader;
  const block& top = reader.read(plan_->walked, 0);
  const edge& to_roots = top.edges.front();
  if (to_roots.how() == placement::null) return;
  const site& from = top.site_of(to_roots);
  first_ = to_roots.how() == placement::as_is
               ? to_roots.target()
               : block_addresses(*plan_, top).next(to_roots) + static_cast<address>(from.delta);
  count_ = roots_->count;
}

mirror_state::~mirror_state() = default;

void mirror_state::upload(channel& bus, team& workers) {
  // A resource of the user's is asked only once, and for no more than is needed.
  const bool may_guess = settings_.memory == device_memory() || settings_.memory == host_memory();
  head_start early(*plan_, bus, workers, [&] { allocate(bus); });
  const std::vector<array_hull> hulls =
      walk(*roots_, *target_, workers, plan_->walked, {.listener = may_guess ? &early : nullptr});
  early.stop();
  lay_out(plan_->walked, hulls, workers, plan_->placed);
  plan_->walked.forget_decoded();
  plan_->baseline.make_room(plan_->walked);
  find_device_vtables(plan_->walked);
  if (!early.keep_forecast()) {
    const bool is_second = memory_ != nullptr;
    if (is_second) bus.finish();
    memory_.reset();
    allocate(bus);
    if (is_second) bus.widen();
  }
  send_values(*plan_, early.unsent_holders(), early.unsent_payload(), bus, workers);
}

void mirror_state::allocate(channel& bus) {
  const trace phase("allocate");
  const layout& placed = plan_->placed;
  memory_ = std::make_unique<allocation>(*target_, placed, settings_.spare_bytes);
  plan_->origin = memory_->origin();
  if (placed.zeroed_from != placed.bytes)
    bus.zero(plan_->origin + placed.zeroed_from, placed.bytes - placed.zeroed_from);
  memory_->reset_arena(bus);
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

error mirror_state::explained(const error& failure) const {
  return with_forgotten_pointers(failure, *plan_, *roots_, settings_.threads);
}

void mirror_state::push() {
  transfer("push", [&](const transfer_job& job) {
    expect_work(job);
    check_host(job, flow::up);
    memory_->reset_arena(job.bus);
    const std::vector<block_id> all = plan_->walked.all_blocks();
    send_values(*plan_, all, all, job.bus, job.workers);
  });
}

void mirror_state::pull() {
  transfer("pull", [](const transfer_job& job) {
    expect_work(job);
    pull_all(job);
  });
}

void mirror_state::relink() {
  transfer("pull", [&](const transfer_job& job) {
    try {
      pull_all(job);
      return;
    } catch (const fault&) {
      check_host(job, flow::down);
      check_long_keys(job);
    }
    const relink_job changed{*plan_,
                             index(job.workers),
                             memory_->origin(),
                             *roots_,
                             *target_,
                             [this](record& walked) { find_device_vtables(walked); },
                             !job.reads().is_local() || job.is_small()};
    std::unique_ptr<plan> after = pull_relinked(changed, job.bus, job.workers);
    after->walked.forget_decoded();
    members_.forget();
    notes_ = {};
    index_.reset();
    plan_.swap(after);
  });
}

void mirror_state::transfer_members(std::span<const member_key> chosen, flow direction) {
  transfer(direction == flow::up ? "push members" : "pull members",
           [&](const transfer_job& job) { members_.run(job, chosen, direction); });
}

void mirror_state::read_root(std::span<std::byte> destination) const {
  call("root", [&](channel& bus, team& /*workers*/) {
    const std::unique_ptr<staging_buffer> buffer = bus.take_buffer();
    for (std::size_t done = 0; done < destination.size(); done += staging_buffer::capacity) {
      const auto bytes = static_cast<std::uint32_t>(std::min(destination.size() - done, staging_buffer::capacity));
      const extent part{.device = first_ + done, .staged = 0, .bytes = bytes};
      buffer->fetch({&part, 1});
      std::memcpy(destination.data() + done, buffer->wait(), bytes);
    }
  });
}

const address_map& mirror_state::index(team& workers) const {
  const std::scoped_lock lock(index_mutex_);
  if (!index_) index_ = std::make_unique<address_map>(map_to_device(*plan_, workers));
  return *index_;
}

address mirror_state::device_address(address host) const {
  team workers(settings_.threads);
  const auto found = index(workers).find(host);
  return found && found->from.contains(host) ? found->translate(host) : 0;
}

ferry::stats mirror_state::stats() const {
  team workers(settings_.threads);
  return {.device_bytes = memory_->addresses().size(),
          .arrays = plan_->placed.arrays,
          .by_type = bytes_by_type(*plan_, workers)};
}

}  // namespace ferry::detail
