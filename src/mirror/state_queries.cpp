// The calls that only ask a mirror something.

#include "mirror/state.hpp"
#include "mirror/summary.hpp"
#include "transfer/array_moves.hpp"

namespace ferry::detail {

void mirror_state::read_root(std::span<std::byte> destination) const {
  require_whole();
  call("root", [&](channel& bus, team& workers) {
    fetch_bytes({address_of(destination.data()), first_, destination.size()}, bus, workers);
  });
}

ferry::arena_stats mirror_state::arena_stats() const {
  ferry::arena_stats found;
  call("arena_stats", [&](channel& bus, team& workers) { found = memory_->arena_stats(bus, workers); });
  return found;
}

std::vector<interval> mirror_state::allocations() const {
  std::vector<interval> all = {memory_->addresses()};
  if (room_) {
    for (const device_block& block : room_->blocks()) all.push_back(block.addresses());
  }
  return all;
}

void mirror_state::forget_addresses() {
  const std::scoped_lock lock(maps_mutex_);
  to_device_.reset();
  to_host_.reset();
}

std::shared_ptr<const address_map> mirror_state::to_device(team& workers) const {
  const std::scoped_lock lock(maps_mutex_);
  if (to_device_) return to_device_;
  if (plan_) {
    to_device_ = std::make_shared<address_map>(map_to_device(plan_->whole(), workers));
    return to_device_;
  }
  inventory_->settle(room_.get());
  const std::vector<address_map::region> regions = inventory_->regions();
  const auto add_all = [&](std::size_t /*source*/, std::nullptr_t /*unused*/, const auto& add) {
    for (const address_map::region& one : regions) add(one);
  };
  to_device_ = std::make_shared<address_map>(address_map::of<std::nullptr_t>(1, workers, add_all));
  return to_device_;
}

std::shared_ptr<const address_map> mirror_state::to_host(team& workers) const {
  const std::shared_ptr<const address_map> forwards = to_device(workers);
  const std::scoped_lock lock(maps_mutex_);
  if (!to_host_) to_host_ = std::make_shared<address_map>(forwards->reversed(workers));
  return to_host_;
}

address mirror_state::device_address(address host) const {
  if (!plan_) {
    const std::scoped_lock lock(maps_mutex_);
    inventory_->settle(room_.get());
    return inventory_->device_of(host);
  }
  team workers(settings_.threads);
  const auto found = to_device(workers)->find(host);
  return found && found->from.contains(host) ? found->translate(host) : 0;
}

ferry::stats mirror_state::stats() const {
  team workers(settings_.threads);
  const std::scoped_lock lock(maps_mutex_);
  if (!plan_) inventory_->settle(room_.get());
  ferry::stats found = plan_ ? summarise(plan_->whole(), workers) : summarise(*inventory_);
  for (const interval block : allocations()) found.device_bytes += block.size();
  return found;
}

std::size_t mirror_state::plan_bytes() const {
  const std::size_t bytes = inventory_ ? inventory_->bytes() : 0;
  if (!plan_) return bytes;
  const plan& whole = plan_->whole();
  return bytes + whole.walked.bytes() + whole.placed.host_bytes() + whole.baseline.bytes() + whole.lookups.bytes() +
         whole.growables.bytes();
}

}  // namespace ferry::detail
