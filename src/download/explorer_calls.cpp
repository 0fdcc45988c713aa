// What an explorer does with each call in a description.

#include <algorithm>
#include <cstring>
#include <memory_resource>

#include "describe/each_depth.hpp"
#include "describe/vtables.hpp"
#include "download/explorer.hpp"
#include "download/faults.hpp"
#include "download/search.hpp"
#include "download/trail.hpp"

namespace ferry::detail::downloading {
namespace {

/// Fetching this many bytes is about as much work as describing an element.
constexpr std::size_t bytes_per_work = 256;

/// Finding and fetching an allocation of its own is about this much more.
constexpr std::size_t work_per_allocation = 7;

/// A word further than this from an allocation does not point into one that adjoins it.
constexpr std::size_t neighbourhood = std::size_t{1} << 38;

/// A member of the explorer's own copy, which descriptions see as const.
std::byte* writable(const void* slot, std::ptrdiff_t offset = 0) { return bytes_at(address_of(slot)) + offset; }

/// Calls `use(slot)` for each word besides the pointer that holds the end of a listing's array.
template <class Use>
void for_each_end(const listing& call, const Use& use) {
  if (call.as->does == role::verb::range) use(writable(call.slot, call.extra));
  for (const companion word : {call.as->first_companion, call.as->second_companion}) {
    if (word.holds == companion::value::end) use(writable(call.slot, word.offset));
  }
}

/// Calls `use(slot)` for each aligned word of an object.
template <class Use>
void for_each_word(const void* object, std::size_t bytes, const Use& use) {
  const address end = address_of(object) + bytes;
  for (address at = align_up(address_of(object), sizeof(address)); at + sizeof(address) <= end; at += sizeof(address))
    use(bytes_at(at));
}

}  // namespace

interval explorer::element_around(const void* slot) const {
  const std::size_t size = frame_.elements->type->size;
  const address first = address_of(slot) - (offset_of(slot) % size);
  return {first, first + size};
}

inline window explorer::locate(interval bytes, const void* slot, location where) {
  if (bytes.end < bytes.begin) [[unlikely]]
    throw unreadable_array(slot, where, bytes, {});
  const window& view = reader_.look(bytes);
  if (!covers(view.allocation, bytes)) [[unlikely]]
    throw unreadable_array(slot, where, bytes, view.allocation);
  return view;
}

inline void explorer::require_member(const listing& call) const {
  if (depth_ != 0 && call.slot != nullptr && offset_of(call.slot) >= frame_.bytes) [[unlikely]]
    throw member_of_parent(call.where);
}

void explorer::list_array(const void* slot, std::size_t count, const role& as, call_site from) {
  const listing call = array_listing(slot, count, as, from);
  require_member(call);
  take_array(call);
}

void explorer::list(const listing& call) {
  require_member(call);
  switch (call.as->does) {
    case role::verb::array:
    case role::verb::range:
    case role::verb::subobject:
    case role::verb::rows:
    case role::verb::scratch:
      take_array(call);
      break;
    case role::verb::link:
      list_link(call);
      break;
    case role::verb::skip:
      list_skipped(call);
      break;
    case role::verb::vtable:
      if (call.extra == 0 && copies_) restore_vtables(call);
      break;
    case role::verb::growable:
    case role::verb::on_device:
    case role::verb::keep:
      break;
  }
}

inline void explorer::take_array(const listing& call) {
  const role& as = *call.as;
  shown_.ready = {};
  const address value = call.slot != nullptr ? device_value(call.slot) : first_hidden(call);
  const address first = value - (as.does == role::verb::subobject ? static_cast<address>(call.extra) : 0);
  interval bytes{first, first + (value != 0 ? array_bytes(call) : 0)};
  if (as.does == role::verb::range && value != 0) bytes.end = device_value(writable(call.slot, call.extra));
  if (bytes.size() == 0) {
    mark_slots(call, value, {});
    return;
  }

  if (trial_) [[unlikely]]
    trial_->digest = (trial_->digest * 31) + bytes.begin + (bytes.size() * 0x9E3779B97F4A7C15);
  const window view = locate(bytes, call.slot, call.where);
  const bool pointer_free = as.type->describe == nullptr && call.each == nullptr;
  const bool shows = pointer_free || shows_all_;
  if (shows && !covers(view.ready, bytes)) require(bytes, call.slot);
  work_ += 1 + (bytes.size() / bytes_per_work);
  if (view.shift != 0 && view.allocation.begin != shown_.allocation.begin && pointer_free) work_ += work_per_allocation;
  mark_slots(call, value, bytes);
  if (call.each != nullptr) {
    if (!trial_) run_each(call, bytes, view);
  } else {
    marker_.reach(call, bytes, [&](interval fresh) {
      if (pointer_free) return;
      __builtin_prefetch(bytes_at(fresh.begin + view.shift));
      queue_elements(call, bytes, fresh);
    });
  }
  if (shows) {
    shown_ = {view.allocation, bytes, view.shift};
    show_ends(call, view.shift);
  }
}

/// The device address of a hidden array that no word points at the start of: it trails its element, or a word points
/// into it.
address explorer::first_hidden(const listing& call) {
  const std::size_t bytes = array_bytes(call);
  if (offset_of(call.target) <= frame_.bytes) {
    const interval array{on_device(call.target), on_device(call.target) + bytes};
    if (array.end > frame_.device + frame_.bytes) locate({frame_.device, array.end}, nullptr, call.where);
    if (copies_) {
      require_in_copy(array);
      trailing_ = array;
    }
    return array.begin;
  }
  const address given = address_of(call.target);
  for (std::size_t at = 0; at + sizeof(address) <= frame_.bytes; at += sizeof(address)) {
    const address into = load_word(frame_.copy + at) - given;
    if (into <= bytes) return load_word(frame_.original + at) - into;
  }
  return 0;
}

/// With no bytes, `value` is where the empty array is.
[[gnu::always_inline]] inline void explorer::mark_slots(const listing& call, address value, interval bytes) {
  const bool used = bytes.size() != 0;
  if (depth_ == 0) {
    search_->found().root = used ? value : 0;
    return;
  }
  if (call.slot == nullptr) return;
  const auto point = [&](const void* slot, address to) {
    if (used || value == 0) {
      marker_.point(on_device(slot), device_value(slot), to);
    } else {
      marker_.leave_unused(on_device(slot), value);
    }
  };
  point(call.slot, value);
  const role& as = *call.as;
  if (as.may_be_inline && element_around(call.slot).contains(address_of(frame_.copy) + (value - frame_.device))) return;
  for_each_end(call, [&](const void* slot) { point(slot, bytes.end); });
  for (const companion word : {as.first_companion, as.second_companion}) {
    if (word.holds != companion::value::last_index) continue;
    const void* const slot = writable(call.slot, word.offset);
    marker_.set(on_device(slot), device_value(slot), used ? call.count - 1 : 0);
  }
}

/// Lets the description read the array that it has listed, `shift` from where it is on the device.
inline void explorer::show_ends(const listing& call, address shift) const {
  if (!copies_ || depth_ == 0 || call.slot == nullptr) return;
  show(call.slot, shift);
  if (!call.as->may_be_inline) for_each_end(call, [&](const void* slot) { show(slot, shift); });
}

/// In m.range(a, b); m.range(b, c), the second call finds b turned into a host address, and c not yet.
void explorer::mend_range(const void* first_slot, const void* last_slot) {
  if (offset_of(first_slot) >= frame_.bytes) return;
  const address first_shift = load_word(first_slot) - device_value(first_slot);
  const address shift = first_shift != 0 ? first_shift : load_word(last_slot) - device_value(last_slot);
  show(first_slot, shift);
  show(last_slot, shift);
}

/// The owner may hold more arrays that touch this one, and finds their bounds by comparing its words. So all of those
/// that point into the same memory, or into an allocation that adjoins it, must change alike.
void explorer::listed_hidden(const void* owner, std::size_t bytes) {
  if (trailing_.size() != 0) {
    point_into_trailing(owner, bytes);
    return;
  }
  if (shown_.ready.size() == 0 || shown_.shift == 0 || depth_ == 0) return;
  const auto for_each_value = [&](const auto& use) {
    for_each_word(owner, bytes, [&](const void* slot) { use(slot, device_value(slot)); });
  };
  interval joined = shown_.allocation;
  const auto is_joined = [&](address value) { return value - joined.begin <= joined.size(); };
  bool grew = false;
  for_each_value([&](const void* /*slot*/, address value) {
    grew = grew || (!is_joined(value) && value - (joined.begin - neighbourhood) < 2 * neighbourhood);
  });
  while (std::exchange(grew, false)) {
    for_each_value([&](const void* /*slot*/, address value) {
      if (value != joined.begin && value != joined.end) return;
      const interval next = search_->from().allocation_at(value == joined.end ? value : value - 1);
      if (next.size() == 0) return;
      joined = {std::min(joined.begin, next.begin), std::max(joined.end, next.end)};
      grew = true;
    });
  }
  for_each_value([&](const void* slot, address value) {
    if (is_joined(value)) show(slot, shown_.shift);
  });
}

/// The array was given by its place in the copy, so the words that point into it on the device have not been listed.
void explorer::point_into_trailing(const void* owner, std::size_t bytes) {
  const interval array = std::exchange(trailing_, {});
  for_each_word(owner, bytes, [&](const void* slot) {
    const address value = device_value(slot);
    if (value - array.begin > array.size()) return;
    marker_.point(on_device(slot), value, value);
    show(slot, address_of(frame_.copy) - frame_.device);
  });
}

/// The elements of a listed array that have bytes in `part`.
inline job explorer::elements_in(const listing& call, interval bytes, interval part) {
  const element_type& type = *call.as->type;
  const job all{&type, nullptr, bytes.begin, call.count, 0};
  return part.size() == bytes.size() && call.as->does != role::verb::range ? all : all.part_over(part);
}

inline void explorer::queue_elements(const listing& call, interval bytes, interval fresh) {
  job& elements = backlog.emplace_back(elements_in(call, bytes, fresh));
  if (trail_ != nullptr) [[unlikely]]
    elements.from = &trail_->arrays.add(*elements.type, trail_->current);
}

/// Moves the parent's words that point into an array, or at its end, from one shift to another.
void explorer::turn_parent(const listing& call, interval bytes, address from, address to) const {
  show_ends(call, to);
  const interval parent = element_around(call.slot);
  for_each_word(bytes_at(parent.begin), parent.size(), [&](const void* slot) {
    const address value = device_value(slot);
    if (value - bytes.begin <= bytes.size() && load_word(slot) == value + from) show(slot, to);
  });
}

void explorer::run_each(const listing& call, interval bytes, const window& view) {
  const std::size_t depth = depth_ != 0 ? frame_.elements->each_depth() : 0;
  require_stack_for_each(depth, 0, call.where);
  running_each each{*call.each, depth + 1};

  const bool only_new = marker_.reach_with_each(call, bytes) && finished_eaches::is_worthwhile(call, depth);

  // A user's each may compare its element's address with the parent's pointers, so all must be of one copy.
  const bool sees_parent = copies_ && depth_ != 0 && call.as->does != role::verb::rows && !only_new;
  const address shift_before = sees_parent ? load_word(call.slot) - device_value(call.slot) : 0;
  if (sees_parent && !shows_all_ && !covers(view.ready, bytes)) require(bytes, call.slot);
  const origin* const from = trail_ != nullptr ? &trail_->arrays.add(*call.as->type, trail_->current) : nullptr;
  const auto with_parent = [&](const job& elements) {
    each.to_copy = copy_whole_array(*call.as->type, bytes, view);
    turn_parent(call, bytes, 0, each.to_copy);
    if (trial_) {
      describe({&elements, 1});
    } else {
      search_->describe_now(*this, elements);
    }
    turn_parent(call, bytes, each.to_copy, 0);
    show_ends(call, shift_before);
  };
  const auto run = [&](interval part) {
    job elements = elements_in(call, bytes, part);
    elements.each = &each;
    elements.from = from;
    if (sees_parent) {
      if (is_untried(each.call, true)) require_same_anywhere(elements, with_parent);
      with_parent(elements);
    } else {
      search_->describe_now(*this, elements);
    }
  };
  if (only_new) {
    finished_.run_new(call, bytes, run);
  } else {
    run(bytes);
  }
  if (from != nullptr) trail_->arrays.release(*from);
}

void explorer::list_link(const listing& call) {
  const address value = device_value(call.slot);
  if (trail_ != nullptr && trail_->stray_link == on_device(call.slot)) throw stray_link(call.slot, call.where, value);
  if (!call.owned && search_->found().left.holds(value)) return;
  marker_.point(on_device(call.slot), value, value);
  if (!call.owned) {
    marker_.note_link_to(value);
  } else if (value - shown_.ready.begin <= shown_.ready.size() && value != 0) {
    // A container may work out its size, or find an element, from any of its pointers.
    show(call.slot, shown_.shift);
  }
}

void explorer::list_skipped(const listing& call) {
  const address place = on_device(call.slot);
  switch (call.as->in_snapshot) {
    case substitute::control_block:
      if (device_value(writable(call.slot) - sizeof(address)) == 0) break;
      marker_.substitute({patch::kind::control_block, place, 0});
      return;
    case substitute::weak_self: {
      const address self = place + static_cast<address>(call.extra);
      marker_.point(place, self, self);
      marker_.substitute({patch::kind::word, place, self});
      marker_.substitute({patch::kind::control_block, place + sizeof(address), 0});
      return;
    }
    case substitute::memory_resource:
      marker_.substitute({patch::kind::word, place, address_of(std::pmr::new_delete_resource())});
      return;
    case substitute::zeros:
      break;
  }
  const std::span bytes(frame_.original + offset_of(call.slot), call.count);
  if (std::ranges::any_of(bytes, [](std::byte byte) { return byte != std::byte{}; })) marker_.zero(place, call.count);
}

void explorer::restore_vtables(const listing& call) {
  const element_type* const type = call.as->type;
  for (const auto [offset, host] : layouts_.get(type, [&] { return &host_vtables(*type); })->pointers) {
    std::byte* const slot = writable(call.slot) + offset;
    marker_.set(on_device(slot), device_value(slot), host);
    store_word(slot, host);
  }
}

std::size_t explorer::measure(const void* slot, const sentinel& end, location where) {
  const address first = device_value(slot);
  const std::size_t size = end.type->size;
  const interval allocation = locate({first, first + size}, slot, where).allocation;
  const std::size_t length = sentinels_.measure(first, end, [&](address place) -> std::span<const std::byte> {
    const interval next{place, place + size};
    if (!covers(allocation, next)) return {};
    const window view = reader_.look(next);
    if (covers(view.ready, next)) return {bytes_at(place + view.shift), view.ready.end - place};
    search_->from().fetch({&next, 1});
    return {bytes_at(place + view.shift), size};
  });
  if (length == 0) throw endless_array(slot, where, first);
  return length;
}

identity explorer::identify(const void* slot, const hierarchy& candidates, location where) {
  const address object = device_value(slot);
  const interval bytes{object, object + sizeof(address)};
  const window view = locate(bytes, slot, where);
  if (!covers(view.ready, bytes)) require(bytes, slot);
  const address word = load_word(bytes_at(object + view.shift));

  return identities_.get({&candidates, word}, [&]() -> identity {
    if (!copies_) {
      if (is_host_vtable(word, mapped_memory())) return visitor::identify(slot, candidates, where);
      throw foreign_vtable(slot, where, candidates);
    }
    for (const subclass& candidate : candidates) {
      if (const auto offset = find_device_vtable(*candidate.as.type, word, search_->where())) {
        return {.type = &candidate, .offset = static_cast<std::ptrdiff_t>(*offset)};
      }
    }
    throw foreign_vtable(slot, where, candidates);
  });
}

}  // namespace ferry::detail::downloading
