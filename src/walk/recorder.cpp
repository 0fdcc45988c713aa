// How a recorder answers the calls of a description.

#include "walk/recorder.hpp"

#include <string>

#include "describe/fault.hpp"
#include "describe/pointer_faults.hpp"
#include "support/intervals.hpp"
#include "support/prefetch.hpp"

namespace ferry::detail {
namespace {

std::string elements_of(const listing& call) {
  return std::to_string(call.count) + " elements of " + type_name(*call.as->type->id);
}

slice_kind kind_of(const role& as) { return {as.type, includes(as.moves, flow::down)}; }

}  // namespace

[[gnu::always_inline]] inline void recorder::add(placement how, const listing& call, std::size_t bytes) {
  builder_.add_edge(site_for(call, bytes), how, slot_of(call), address_of(call.target), bytes);
}

inline bool recorder::in_own_slice(address first, std::size_t bytes) const {
  const slice& own = builder_.last_slice();
  return first - own.host <= own.bytes && bytes <= own.bytes - (first - own.host);
}

/// For the edge that was added last.
[[gnu::always_inline]] inline void recorder::await_claim(const site& from, address first) {
  const slice_kind kind = kind_of(*from.as);
  const std::size_t number = from.by_size.divide(first);
  // A pointer to const adds nothing to an object that already travels both ways.
  if (!kind.pulled && thread_->claimant.bit_for({kind.type, true}, first, number).is_set()) [[unlikely]] {
    thread_->context.output.note_sharing();
    return;
  }
  const claims::bit wanted = thread_->claimant.bit_for(kind, first, number);
  __builtin_prefetch(wanted.word);
  const std::size_t index = candidate_count_++;
  candidates_[index] = {wanted.word, from.as, wanted.index, builder_.edge_count() - 1};
  if (index + 1 == candidates_.size()) [[unlikely]]
    claim_objects();
}

void recorder::claim_objects() {
  thread_->claimant.catch_up();
  const std::size_t listed = std::exchange(candidate_count_, 0);
  // A word that other threads read is taken from them only if it will be written.
  std::array<std::uint8_t, std::tuple_size_v<decltype(candidates_)>> open;
  std::size_t count = 0;
  for (std::size_t i = 0; i != listed; ++i) {
    open[count] = static_cast<std::uint8_t>(i);
    count += static_cast<std::size_t>(!candidates_[i].bit().is_set());
  }
  if (count != listed) {
    for (const std::uint8_t i : std::span(open).first(count)) prefetch_to_write(candidates_[i].word);
  }
  // An atomic instruction waits for earlier writes, so those come afterwards.
  std::size_t won = 0;
  const claims::claimant& claimant = thread_->claimant;
  for (const std::uint8_t i : std::span(open).first(count)) {
    open[won] = i;
    won += static_cast<std::size_t>(claimant.claim(candidates_[i].bit()));
  }
  work_queue& nearby = thread_->nearby;
  for (const std::uint8_t i : std::span(open).first(won))
    nearby.push(builder_.place_object(candidates_[i].edge_index, kind_of(*candidates_[i].as)));
  if (won != listed) thread_->context.output.note_sharing();
}

inline void recorder::list_object(const site& from, std::uint32_t slot, address first) {
  if (thread_->nearby.is_short()) __builtin_prefetch(bytes_at(first));
  builder_.add_edge(from, placement::lookup, slot, first, from.as->type->size);
  await_claim(from, first);
}

/// Most listings are short pointer-free arrays. For those this makes no call and saves no register.
void recorder::list_array(const void* slot, std::size_t count, const role& as, call_site from) {
  const site& expected = builder_.expected_site();
  if (!block_builder::is_site(expected, as, {from.file, from.line})) [[unlikely]] {
    list_unexpected_array(slot, count, as, from);
    return;
  }
  if (count >= expected.quick_count) {
    list_node(slot, count, as, from);
    return;
  }
  const address first = load_word(slot);
  const std::uint64_t used = -static_cast<std::uint64_t>(count != 0);  // With no elements, the pointer may be garbage.
  const std::size_t bytes = count * expected.element_bytes;
  const interval mapping = readable_.last();
  const std::size_t offset = (first - mapping.begin) & used;
  if (std::max(offset, offset + bytes) > mapping.size() || !builder_.has_room()) [[unlikely]] {
    list_far_array(slot, count, as, from);
    return;
  }
  const std::uint64_t head = expected.null_head ^ ((expected.null_head ^ expected.array_head) & used);
  builder_.add_edge(expected, {head | (first & address_mask), static_cast<std::uint32_t>(address_of(slot) + to_strip_),
                               static_cast<std::uint32_t>(bytes) | expected.size_flags});
}

[[gnu::noinline]] void recorder::list_unexpected_array(const void* slot, std::size_t count, const role& as,
                                                       call_site from) {
  if (builder_.expect_alternative(as, {from.file, from.line})) {
    recorder::list_array(slot, count, as, from);
  } else {
    visitor::list_array(slot, count, as, from);
  }
}

/// With few objects ahead, as along a list, there is nothing to gain by waiting to claim one.
[[gnu::noinline]] void recorder::list_next_node(const site& from, std::uint32_t slot, address first) {
  // In a fresh heap the nodes after it follow it. Elsewhere the wasted fetch hides behind the one that is needed.
  __builtin_prefetch(bytes_at(first));
  prefetch_line(first + prefetch_bytes);
  const slice_kind kind = kind_of(*from.as);
  if (candidate_count_ != 0 || !kind.pulled ||
      !thread_->claimant.claim_soon(thread_->claimant.bit_for(kind, first, from.by_size.divide(first)))) [[unlikely]] {
    list_object(from, slot, first);
    return;
  }
  builder_.add_edge(
      from, {edge::head_for(placement::holders, from.index) | first, slot, from.element_bytes | from.size_flags});
  if (has_successor_ || !thread_->nearby.empty()) {
    thread_->nearby.push(builder_.place_object(first, kind));
  } else {
    successor_ = builder_.place_object(first, kind);
    has_successor_ = true;
  }
}

/// The next commonest is one node of a list, a tree or a graph.
[[gnu::noinline]] void recorder::list_node(const void* slot, std::size_t count, const role& as, call_site from) {
  const site& expected = builder_.expected_site();
  const address first = load_word(slot);
  if (count != 1 || !expected.quick_object || has_lens_ || !readable_.shows(first, expected.element_bytes) ||
      !builder_.has_room()) [[unlikely]] {
    list_far_array(slot, count, as, from);
    return;
  }
  const auto offset = static_cast<std::uint32_t>(address_of(slot) + to_strip_);
  if (thread_->nearby.is_short()) {
    list_next_node(expected, offset, first);
    return;
  }
  builder_.add_edge(expected, {expected.array_head | first, offset, expected.element_bytes | expected.size_flags});
  await_claim(expected, first);
}

/// Then comes either of those, in another mapping than the last.
[[gnu::noinline]] void recorder::list_far_array(const void* slot, std::size_t count, const role& as, call_site from) {
  const site& expected = builder_.expected_site();
  const address first = load_word(slot);
  const std::size_t bytes = count * expected.element_bytes;
  const bool quick = count != 0 && (count < expected.quick_count || (count == 1 && expected.quick_object));
  if (quick && !readable_.shows(first, bytes) && readable_.recalls(first, bytes)) {
    recorder::list_array(slot, count, as, from);
  } else {
    visitor::list_array(slot, count, as, from);
  }
}

void recorder::list(const listing& call) {
  const role& as = *call.as;
  if (as.does > role::verb::rows) {
    list_without_array(call);
    return;
  }
  const std::size_t bytes = array_bytes(call);
  if (bytes == 0) {
    add(placement::null, call, 0);
    return;
  }
  const address first = address_of(call.target);
  if (const lens* const through = thread_->context.through; through != nullptr && !in_own_slice(first, bytes)) {
    through->admit({first, first + bytes}, as.type->describe != nullptr || call.each != nullptr, address_of(call.slot),
                   call.where);
  }
  if (bytes >= large_array_bytes) [[unlikely]]
    check_size(call, bytes);
  if (!readable_.shows(first, bytes) && !is_on_host(call, bytes)) {
    add(placement::as_is, call, bytes);
  } else if (as.type->describe != nullptr || call.each != nullptr) {
    list_holders(call, bytes);
  } else if (as.may_be_inline && in_own_slice(first, bytes)) {
    add(placement::self, call, bytes);
  } else {
    add(payload_placement(as.moves), call, bytes);
  }
}

void recorder::list_holders(const listing& call, std::size_t bytes) {
  const address first = address_of(call.target);
  const element_type& type = *call.as->type;
  walk_context& context = thread_->context;
  if (call.count == 1 && call.each == nullptr && block_builder::is_short_object(type)) {
    list_object(site_for(call, bytes), slot_of(call), first);
    return;
  }
  __builtin_prefetch(call.target);
  settle_candidates();
  if (call.each != nullptr) {
    if (may_repeat(call)) {
      list_repeat(call, bytes);
    } else {
      list_each(call, builder_.add_holders(site_for(call, bytes), slot_of(call), first, call.count), 0);
    }
    return;
  }

  std::size_t fresh = 0;
  pending whole{};
  thread_->claimant.claim({&type, includes(call.as->moves, flow::down)}, first, call.count,
                          [&](std::size_t index, std::size_t count) {
                            if (fresh == 0)
                              whole = builder_.add_holders(site_for(call, bytes), slot_of(call), first, call.count);
                            pending rest = whole;
                            if (index != 0) rest.take(index);
                            thread_->queue.push(rest.take(count));
                            fresh += count;
                          });
  if (fresh == 0) add(placement::lookup, call, bytes);
  if (fresh != call.count) context.output.note_sharing();
}

void recorder::list_without_array(const listing& call) {
  const address target = address_of(call.target);
  walk_context& context = thread_->context;
  switch (call.as->does) {
    case role::verb::scratch: {
      const std::size_t bytes = array_bytes(call);
      if (bytes >= large_array_bytes) check_size(call, bytes);
      add(bytes == 0 ? placement::null : placement::scratch, call, bytes);
      return;
    }
    case role::verb::skip:
      add(placement::skip, call, call.count);
      return;
    case role::verb::vtable:
      add(placement::vtable, call, array_bytes(call));
      return;
    default:
      break;
  }
  if (target == 0) {
    add(placement::null, call, 0);
  } else if (call.as->does == role::verb::on_device) {
    if (!context.residences.usable_in_kernels(target)) throw explain_not_on_device(call, address_of(call.slot));
    add(placement::as_is, call, 0);
  } else if (in_own_slice(target, 0)) {
    add(placement::self, call, 0);
  } else if (target > address_mask) {
    throw fault{errc::bad_link, address_of(call.slot), call.where,
                "a link holds " + hexadecimal(target) + ", which is not an address",
                "List a sentinel value or a handle with m.keep(p)"};
  } else if (!call.as->stays_inside && context.residences.links_to_device(target)) {
    add(placement::as_is, call, 0);
  } else {
    add(placement::lookup, call, 0);
    context.output.note_sharing();
  }
}

void recorder::list_growable(const listing& room, std::size_t size) {
  const growth& grows = *room.as->grows;
  if (size > room.count) visitor::list_growable(room, size);
  if (grows.size_bytes == sizeof(std::int32_t) && room.count > INT32_MAX) {
    throw fault{errc::bad_count, address_of(room.slot), room.where,
                "a growable with a 32-bit size has a capacity of " + std::to_string(room.count),
                "Use a 64-bit size for 2^31 elements or more"};
  }
  listing block = room;
  if (grows.is_vector()) block.count = size;
  const std::size_t host_bytes = array_bytes(block);
  if (host_bytes != 0 && !readable_.shows(address_of(room.target), host_bytes) && !is_on_host(block, host_bytes)) {
    throw fault{errc::bad_pointer, address_of(room.slot), room.where, "a growable's block is in device memory",
                "List it with m.on_device(p): ferry::grow works on it there too"};
  }

  std::size_t bytes = array_bytes(room);
  if (const room_finder& room_of = thread_->context.room_of; room_of && grows.is_vector())
    bytes = room_of(address_of(room.slot)).value_or(bytes);
  if (bytes >= large_array_bytes) check_size(room, bytes);
  add(bytes == 0 ? placement::null : placement::scratch, room, bytes);
}

void recorder::check_size(const listing& call, std::size_t bytes) const {
  const target& where = thread_->context.where;
  constexpr std::size_t always_plausible = std::size_t{1} << 30;
  if (bytes >> array_size_bits != 0 || (bytes > always_plausible && bytes > where.capacity())) {
    throw fault{
        errc::out_of_memory, address_of(call.slot), call.where,
        elements_of(call) + " need " + byte_count(bytes) + ", and the target has " + byte_count(where.capacity()),
        "Check that the count is set. If it is right, upload the structure in parts"};
  }
}

/// False for a pointer-free array in device memory, which stays where it is. Throws if it is in neither.
bool recorder::is_on_host(const listing& call, std::size_t bytes) {
  const address first = address_of(call.target);
  walk_context& context = thread_->context;
  if (readable_.recalls(first, bytes)) return true;
  if (first <= address_mask && context.residences.on_device(first)) {
    if (call.as->type->describe == nullptr && call.each == nullptr) return false;
    throw explain_holders_on_device(call, address_of(call.slot));
  }
  if (first <= address_mask && readable_.allows(first, bytes)) return true;
  // An output is not read, and need not be writable before it is pulled.
  const permission wanted = call.as->moves == flow::down ? permission::mapped : permission::read;
  const std::size_t usable = context.memory.covering({first, first + bytes}, wanted).end - first;
  if (usable < bytes || first > address_mask) throw explain_unmapped(call, usable, address_of(call.slot));
  return true;
}

void recorder::relisted(const void* slot) {
  shared_record& output = thread_->context.output;
  output.note_sharing();
  const std::scoped_lock lock(output.mutex);
  output.whole.relisted.push_back({address_of(slot), address_of(slot) + sizeof(address)});
}

std::size_t recorder::measure(const void* slot, const sentinel& end, location where) {
  // An array in device memory is left where it is, so its length does not matter.
  if (!may_read(slot, where)) return 1;
  const address first = load_word(slot);
  // Only one that runs on past its mapping costs a look at the next.
  for (std::size_t wanted = 1; readable_.allows(first, wanted * end.type->size);) {
    const std::size_t readable = (readable_.last().end - first) / end.type->size;
    if (const std::size_t length = ends_.measure(first, end, readable); length != 0) return length;
    wanted = readable + 1;
  }
  throw explain_missing_sentinel(first, *end.type, where, address_of(slot));
}

bool recorder::may_read(const void* slot, location where) {
  const address first = load_word(slot);
  if (const lens* const through = thread_->context.through)
    through->admit({first, first + 1}, false, address_of(slot), where);
  if (readable_.shows(first, 1) || readable_.recalls(first, 1)) return true;
  if (first <= address_mask && thread_->context.residences.on_device(first)) return false;
  return readable_.allows(first, 1) ? true : throw explain_wild_pointer(first, where, address_of(slot));
}

}  // namespace ferry::detail
