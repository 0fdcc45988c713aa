#include <algorithm>
#include <utility>

#include <ferry/detail/mirror_core.hpp>
#include <ferry/error.hpp>

#include "describe/host_memory_errors.hpp"
#include "mirror/state.hpp"

namespace ferry::detail {

mirror_core::mirror_core() noexcept = default;
mirror_core::mirror_core(mirror_core&& other) noexcept = default;
mirror_core& mirror_core::operator=(mirror_core&& other) noexcept = default;
mirror_core::~mirror_core() = default;

mirror_core::mirror_core(std::unique_ptr<root> roots, const options& settings, const void* unit)
    : state_(reporting_host_memory([&] { return std::make_shared<mirror_state>(std::move(roots), settings, unit); })) {}

void* mirror_core::get() const noexcept { return state_ ? bytes_at(state_->first()) : nullptr; }

std::size_t mirror_core::size() const noexcept { return state_ ? state_->count() : 0; }

ferry::arena mirror_core::arena() const noexcept { return state_ ? state_->memory().arena() : ferry::arena(); }

void* mirror_core::device_address(const void* host) const {
  if (!state_ || host == nullptr) return nullptr;
  return bytes_at(reporting_host_memory([&] { return state_->device_address(address_of(host)); }));
}

ferry::stats mirror_core::stats() const {
  return state_ ? reporting_host_memory([&] { return state_->stats(); }) : ferry::stats();
}

void mirror_core::read_root(void* destination, std::size_t bytes) const {
  if (size() == 0)
    throw error(errc::bad_count, "root() was called on a mirror with no elements\n  fix: Check size() first.");
  reporting_host_memory([&] { state_->read_root({static_cast<std::byte*>(destination), bytes}); });
}

ferry::arena_stats mirror_core::arena_stats() const {
  return state_ ? reporting_host_memory([&] { return state_->arena_stats(); }) : ferry::arena_stats();
}

void mirror_core::transfer(flow direction, const root_choice* roots, std::initializer_list<member_key> members) {
  if (std::ranges::any_of(members, &member_key::is_null))
    throw error(errc::bad_pointer, "a pointer to member is null\n  fix: Name a member, as in &Node::x.");
  if (state_) reporting_host_memory([&] { state_->transfer(direction, roots, members); });
}

void mirror_core::relink() {
  if (state_) reporting_host_memory([&] { state_->relink(); });
}

void mirror_core::update() {
  if (state_) reporting_host_memory([&] { state_->update(std::nullopt); });
}

void mirror_core::update(const void* first, root_number count) {
  if (count.value < 0) {
    throw error(errc::bad_count, "update was given " + std::to_string(count.value) +
                                     " roots\n  fix: Pass the number of elements at the pointer.");
  }
  const root::elements roots{count.value != 0 ? first : nullptr, static_cast<std::size_t>(count.value)};
  if (state_) reporting_host_memory([&] { state_->update(roots); });
}

void mirror_core::update(const root_choice& roots) {
  if (state_) reporting_host_memory([&] { state_->update(roots); });
}

const linkable* mirror_core::for_links() const noexcept { return state_.get(); }

}  // namespace ferry::detail
