// How a recorder answers the calls of a description.

#include "walk/recorder.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "describe/fault.hpp"
#include "describe/pointer_faults.hpp"
#include "support/intervals.hpp"
#include "support/prefetch.hpp"

namespace ferry::detail {
namespace {

/// `known` holds the pages last found to be mapped, so that many pointers to one array cost one system call.
bool is_mapped(interval array, interval& known) {
  if (covers(known, array)) return true;
  const interval whole_pages = round_out(array, static_cast<std::size_t>(sysconf(_SC_PAGESIZE)));
  if (msync(bytes_at(whole_pages.begin), whole_pages.size(), MS_ASYNC) != 0 && errno == ENOMEM) return false;
  known = whole_pages;
  return true;
}

std::string elements_of(const listing& call) {
  return std::to_string(call.count) + " elements of " + type_name(*call.as->type->id);
}

}  // namespace

inline std::uint32_t recorder::slot_of(const listing& call) const {
  return call.slot == nullptr ? edge::no_slot : static_cast<std::uint32_t>(address_of(call.slot) + to_image_);
}

/// The length of rows varies from call to call, and only a repeated table needs it remembered.
[[gnu::always_inline]] inline const site& recorder::site_for(const listing& call, std::size_t bytes) {
  return builder_.find_site(call, bytes, call.as->does == role::verb::rows ? 0 : call.extra);
}

[[gnu::always_inline]] inline void recorder::add(placement how, const listing& call, std::size_t bytes) {
  builder_.add_edge(site_for(call, bytes), how, slot_of(call), address_of(call.target), bytes);
}

inline bool recorder::in_own_slice(address first, std::size_t bytes) const {
  const slice& own = builder_.last_slice();
  return first - own.host <= own.bytes && bytes <= own.bytes - (first - own.host);
}

inline void recorder::list_object(const site& from, std::uint32_t slot, address first) {
  __builtin_prefetch(bytes_at(first));
  const slice_kind kind{from.as->type, includes(from.as->moves, flow::down)};
  // A pointer to const adds nothing to an object that already travels both ways.
  if ((kind.pulled || !thread_->claimant.taken({kind.type, true}, first)) && thread_->claimant.claim(kind, first)) {
    thread_->queue.push(builder_.add_holders(from, slot, first, 1));
  } else {
    builder_.add_edge(from, placement::lookup, slot, first, kind.type->size);
    thread_->context.output.note_sharing();
  }
}

/// Most listings are short pointer-free arrays. For those this makes no call and saves no register.
void recorder::list_array(const void* slot, std::size_t count, const role& as, call_site from) {
  const site& expected = builder_.expected_site();
  const address first = load_word(slot);
  if (!block_builder::is_site(expected, as, {from.file, from.line})) [[unlikely]] {
    list_unexpected_array(slot, count, as, from);
    return;
  }
  const std::uint64_t used = -static_cast<std::uint64_t>(count != 0);  // With no elements, the pointer may be garbage.
  if (count >= expected.quick_count || (first & used) >> (address_bits - 1) != 0 || !builder_.has_room()) [[unlikely]] {
    list_uncommon_array(slot, count, as, from);
    return;
  }
  const std::uint64_t head = expected.null_head ^ ((expected.null_head ^ expected.array_head) & used);
  builder_.add_edge(expected, {head | (first & address_mask), static_cast<std::uint32_t>(address_of(slot) + to_image_),
                               (static_cast<std::uint32_t>(count) * expected.element_bytes) | expected.size_flags});
}

[[gnu::noinline]] void recorder::list_unexpected_array(const void* slot, std::size_t count, const role& as,
                                                       call_site from) {
  if (builder_.expect_alternative(as, {from.file, from.line})) {
    recorder::list_array(slot, count, as, from);
  } else {
    visitor::list_array(slot, count, as, from);
  }
}

/// The next commonest is one node of a list, a tree or a graph.
[[gnu::noinline]] void recorder::list_uncommon_array(const void* slot, std::size_t count, const role& as,
                                                     call_site from) {
  const site& expected = builder_.expected_site();
  const address first = load_word(slot);
  if (count != 1 || !expected.quick_object || first >> residence_cache::stretch_bits != host_stretch_) [[unlikely]] {
    list_far_array(slot, count, as, from);
    return;
  }
  // In a fresh heap the nodes after it follow it. Elsewhere the wasted fetch hides behind the one that is needed.
  __builtin_prefetch(bytes_at(first));
  prefetch_line(first + prefetch_bytes);
  const auto offset = static_cast<std::uint32_t>(address_of(slot) + to_image_);
  if (thread_->claimant.claim({as.type, true}, first)) {
    thread_->queue.push(builder_.add_object(expected, offset, first));
  } else {
    builder_.add_edge(expected, placement::lookup, offset, first, expected.element_bytes);
    thread_->context.output.note_sharing();
  }
}

[[gnu::noinline]] void recorder::list_far_array(const void* slot, std::size_t count, const role& as, call_site from) {
  const address first = load_word(slot);
  walk_context& context = thread_->context;
  if (count == 1 && builder_.expected_site().quick_object && first <= address_mask / 2 && context.through == nullptr &&
      !context.residences.on_device(first)) {
    host_stretch_ = first >> residence_cache::stretch_bits;
    list_uncommon_array(slot, count, as, from);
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
    through->admit({first, first + bytes}, as.type->describe != nullptr || call.each != nullptr, host_of(call.slot),
                   call.where);
  }
  if (bytes >= large_array_bytes || first + bytes > address_mask || first > address_mask) [[unlikely]]
    check_large(call, bytes);
  if (as.type->describe != nullptr || call.each != nullptr) {
    list_holders(call, bytes);
  } else if (as.may_be_inline && in_own_slice(first, bytes)) {
    add(placement::self, call, bytes);
  } else {
    add(payload_placement(as.moves), call, bytes);
  }
}

void recorder::list_holders(const listing& call, std::size_t bytes) {
  __builtin_prefetch(call.target);
  const address first = address_of(call.target);
  const element_type& type = *call.as->type;
  walk_context& context = thread_->context;
  if (context.residences.on_device(first)) [[unlikely]] {
    throw explain_holders_on_device(call, host_of(call.slot));
  }
  if (call.each != nullptr) {
    if (repeats_rows(call)) {
      builder_.add_edge(builder_.find_site(call, bytes, call.extra), placement::lookup, slot_of(call), first, bytes);
      context.output.note_sharing();
    } else {
      list_each(call, builder_.add_holders(site_for(call, bytes), slot_of(call), first, call.count));
    }
    return;
  }

  if (call.count == 1) {
    list_object(site_for(call, bytes), slot_of(call), first);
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
      if (bytes >= large_array_bytes) check_large(call, bytes);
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
    if (context.where.is_gpu() && !context.residences.on_device(target) &&
        context.where.locate(target) == residence::host) {
      throw explain_not_on_device(call, host_of(call.slot));
    }
    add(placement::as_is, call, 0);
  } else if (in_own_slice(target, 0)) {
    add(placement::self, call, 0);
  } else if (target > address_mask) {
    throw fault{errc::bad_link, host_of(call.slot), call.where,
                "a link holds " + hexadecimal(target) + ", which is not an address",
                "List a sentinel value or a handle with m.keep(p)"};
  } else if (context.residences.on_device(target)) {
    add(placement::as_is, call, 0);
  } else {
    add(placement::lookup, call, 0);
    context.output.note_sharing();
  }
}

void recorder::check_large(const listing& call, std::size_t bytes) const {
  const address first = address_of(call.target);
  const bool followed = call.as->does != role::verb::scratch;
  const target& where = thread_->context.where;
  if (followed && first > address_mask) {
    throw fault{errc::bad_pointer, host_of(call.slot), call.where, hexadecimal(first) + " is not an address",
                "An unused pointer needs a count of 0, or to be null. List a sentinel value with m.keep(p)"};
  }
  constexpr std::size_t always_plausible = std::size_t{1} << 30;
  if (bytes >> array_size_bits != 0 || (bytes > always_plausible && bytes > where.capacity())) {
    throw fault{
        errc::out_of_memory, host_of(call.slot), call.where,
        elements_of(call) + " need " + byte_count(bytes) + ", and the target has " + byte_count(where.capacity()),
        "Check that the count is set. If it is right, upload the structure in parts"};
  }
  if (followed && !thread_->context.residences.on_device(first) &&
      !is_mapped({first, first + bytes}, thread_->mapped)) {
    throw fault{errc::bad_count, host_of(call.slot), call.where,
                elements_of(call) + ", " + byte_count(bytes) + ", lead to unmapped memory",
                "Check the pointer and its count; ferry::audit checks every array"};
  }
}

bool recorder::repeats_rows(const listing& call) {
  constexpr std::size_t worth_remembering = 32;
  return call.as->does == role::verb::rows && call.count >= worth_remembering &&
         !known_rows_.insert({call.target, call.count, call.as, call.extra}).second;
}

void recorder::relisted(const void* slot) {
  shared_record& output = thread_->context.output;
  output.note_sharing();
  const std::scoped_lock lock(output.mutex);
  output.whole.relisted.push_back({host_of(slot), host_of(slot) + sizeof(address)});
}

std::size_t recorder::measure(const void* slot, const sentinel& end, location where) {
  // An array in device memory is left where it is, so its length does not matter.
  return may_read(slot, where) ? ends_.measure(load_word(slot), end, SIZE_MAX) : 1;
}

bool recorder::may_read(const void* slot, location where) {
  if (const lens* const through = thread_->context.through)
    through->admit({load_word(slot), load_word(slot) + 1}, false, host_of(slot), where);
  return !thread_->context.residences.on_device(load_word(slot));
}

}  // namespace ferry::detail
