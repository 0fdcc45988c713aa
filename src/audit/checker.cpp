#include "audit/checker.hpp"

#include "audit/explanations.hpp"
#include "describe/polymorphic.hpp"

namespace ferry::detail {
namespace {

errc code_of(mistake::cause cause) {
  if (cause == mistake::cause::left_out) return errc::undescribed;
  return cause == mistake::cause::not_a_member || cause == mistake::cause::hides_nothing ? errc::bad_pointer
                                                                                         : errc::bad_count;
}

}  // namespace

checker::checker(audit_context& context)
    : visitor(true),
      context_(&context),
      readable_(context.memory, permission::read),
      writable_(context.memory, permission::write) {}

void checker::abandon(errc code, location where, const explanation& explain) {
  note(code, where, explain, 0);
  throw abandoned{};
}

void checker::describe_elements(const job& elements) {
  const each_call description = elements.description();
  if (description.describe != nullptr) {
    description.describe(*this, bytes_at(elements.first), elements.count, description.context, elements.index);
  } else {
    for (std::size_t i = 0; i != elements.count; ++i) enter(bytes_at(elements.part(i, 1).first), *elements.type);
  }
}

void checker::enter(const void* object, const element_type& type) {
  frame_->words.search(address_of(object), type, finder_.opaque_words(type, object));
}

[[gnu::always_inline]] inline void checker::note_listed(const listing& call) {
  if (call.where.file != nullptr && !call.owned) frame_->last_call = call.where;
  if (frame_ == &argument_) {
    context_->pulls = includes(call.as->moves, flow::down);
    return;
  }
  const role::verb does = call.as->does;
  const address slot = address_of(call.slot);
  frame_->words.note_listed(slot, does == role::verb::keep || does == role::verb::skip ? call.count : sizeof(address));
  if (does == role::verb::range) frame_->words.note_listed(slot + static_cast<address>(call.extra), sizeof(address));
}

[[gnu::always_inline]] inline void checker::check_array(const listing& call) {
  const std::size_t bytes = array_bytes(call);
  const address first = address_of(call.target);
  if (bytes == 0) {
    if (first != 0) pass_over(call, 0);
    return;
  }
  mapping_window& window = context_->pulls && includes(call.as->moves, flow::down) ? writable_ : readable_;
  const bool plain = window.shows(first, bytes) || window.recalls(first, bytes) ||
                     (!context_->residences.on_device(first) && window.allows(first, bytes));
  if (plain || check_doubtful_array(call, {first, first + bytes})) take_array(call, {first, first + bytes});
}

/// Says whether the array is one to take all the same.
bool checker::check_doubtful_array(const listing& call, interval bytes) {
  if (context_->residences.on_device(bytes.begin) && !readable_.allows(bytes.begin, 1)) {
    if (call.as->type->describe != nullptr || call.each != nullptr)
      abandon(errc::bad_pointer, call.where, [&] { return explain_holders_on_device(call); });
    pass_over(call, bytes.size());
    return false;
  }
  const permission needed = includes(call.as->moves, flow::up) ? permission::read : permission::mapped;
  const std::size_t usable = context_->memory.covering({bytes.begin, UINTPTR_MAX}, needed).end - bytes.begin;
  if (usable < bytes.size()) {
    pass_over(call, bytes.size());
    abandon(usable == 0 ? errc::bad_pointer : errc::bad_count, call.where,
            [&] { return explain_unmapped(call, usable); });
  }
  // A short string is pulled only if the element that it lies in is.
  const bool pulled = context_->pulls && includes(call.as->moves, flow::down) &&
                      !(call.as->may_be_inline && covers(frame_->bytes, bytes));
  if (pulled && !writable_.allows(bytes.begin, bytes.size()))
    note(errc::bad_pointer, call.where, [&] { return explain_read_only_array(call); }, 0);
  return true;
}

void checker::list_array(const void* slot, std::size_t count, const role& as, call_site from) {
  const listing call = array_listing(slot, count, as, from);
  note_listed(call);
  check_array(call);
}

void checker::list(const listing& call) {
  note_listed(call);
  const address target = address_of(call.target);
  switch (call.as->does) {
    case role::verb::array:
    case role::verb::range:
    case role::verb::subobject:
    case role::verb::rows:
      check_array(call);
      break;
    case role::verb::scratch:
      pass_over(call, array_bytes(call));
      break;
    case role::verb::link:
      if (target != 0 && !context_->residences.links_to_device(target) && !context_->leads_outside(target))
        take_link(call);
      break;
    case role::verb::on_device:
      check_on_device(call);
      break;
    case role::verb::vtable:
      if (call.extra != 0 || is_vtable(target)) break;
      abandon(errc::bad_pointer, {},
              [&] { return explain_dead_object(address_of(call.slot), *call.as->type->id, {}); });
    case role::verb::growable:
    case role::verb::keep:
    case role::verb::skip:
      break;
  }
}

void checker::check_on_device(const listing& call) {
  const address target = address_of(call.target);
  if (target != 0 && !context_->residences.usable_in_kernels(target)) {
    note(errc::bad_pointer, call.where, [&] { return explain_not_on_device(call); }, 0);
  }
}

bool checker::is_vtable(address word) {
  address& known = vtables_[word / sizeof(address) % vtables_.size()];
  if (word == 0 || (known != word && !is_host_vtable(word, context_->memory))) return false;
  known = word;
  return true;
}

void checker::report(const mistake& found) {
  note(code_of(found.is), found.where, [&] { return explain(found); }, found.member_offset);
  if (found.is != mistake::cause::left_out) throw abandoned{};
  frame_->words.note_listed(address_of(found.object) + found.member_offset, found.member->type->size);
}

bool checker::may_read(const void* slot, location /*where*/) {
  return !context_->residences.on_device(load_word(slot));
}

std::size_t checker::measure(const void* slot, const sentinel& end, location where) {
  if (!may_read(slot, where)) return 1;
  const address first = load_word(slot);
  const std::size_t size = end.type->size;
  if (!readable_.allows(first, size))
    abandon(errc::bad_pointer, where, [&] { return explain_wild_pointer(first, where); });
  const std::size_t length = sentinels_.measure(first, end, [&](address place) {
    return std::span<const std::byte>(bytes_at(place),
                                      readable_.allows(place, size) ? readable_.last().end - place : 0);
  });
  if (length == 0)
    abandon(errc::bad_count, where, [&] { return explain_missing_sentinel(first, *end.type, where, 0); });
  return length;
}

identity checker::identify(const void* slot, const hierarchy& candidates, location where) {
  const address object = load_word(slot);
  if (may_read(slot, where) && !(readable_.allows(object, sizeof(address)) && is_vtable(load_word(bytes_at(object)))))
    abandon(errc::bad_pointer, where, [&] { return explain_dead_object(object, *candidates.base, where); });
  return visitor::identify(slot, candidates, where);
}

}  // namespace ferry::detail
