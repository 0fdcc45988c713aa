#include "relink/unreached.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "describe/each_depth.hpp"
#include "describe/fault.hpp"

namespace ferry::detail {
namespace {

/// Notes which bytes of one element are not values, and follows no pointer but to run an `each`.
class slot_finder final : public visitor {
 public:
  slot_finder(const lens& uploaded, interval element, std::size_t depth = 0)
      : uploaded_(&uploaded), element_(element), depth_(depth) {}
  slot_finder(const slot_finder&) = delete;
  slot_finder& operator=(const slot_finder&) = delete;
  ~slot_finder() = default;

  void list(const listing& call) override {
    const role& as = *call.as;
    const address first = address_of(call.target);
    const bool followed = as.does == role::verb::link ? first != 0 : as.does <= role::verb::rows && call.count != 0;
    if (followed)
      uploaded_->admit({first, first + (as.type != nullptr ? array_bytes(call) : 0)}, call.each != nullptr,
                       address_of(call.slot), call.where);
    if (followed && as.type != nullptr && call.each != nullptr) {
      require_stack_for_each(depth_, address_of(call.slot), call.where);
      const interval elements{first, first + array_bytes(call)};
      slot_finder inner(*uploaded_, elements, depth_ + 1);
      uploaded_->describe(inner, *call.each, elements, call.count, 0);
    }
    if (call.slot == nullptr) return;
    const auto add = [&](std::ptrdiff_t offset, std::size_t bytes) {
      const address slot = address_of(call.slot) + static_cast<address>(offset);
      slots.push_back({slot, slot + bytes});
    };
    add(0, as.does == role::verb::skip ? call.count : sizeof(address));
    if (as.does == role::verb::range) add(call.extra, sizeof(address));
    if (as.may_be_inline && element_.contains(first)) return;
    for (const companion beside : {as.first_companion, as.second_companion}) {
      if (beside.holds != companion::value::none) add(beside.offset, sizeof(address));
    }
  }

  void list_growable(const listing& room, std::size_t /*size*/) override { list(room); }

  std::vector<interval> slots;

 private:
  bool may_read(const void* slot, location where) override {
    uploaded_->admit({load_word(slot), load_word(slot) + 1}, false, address_of(slot), where);
    return true;
  }

  const lens* uploaded_;
  interval element_;
  std::size_t depth_;
};

void settle_element(const element_type& type, interval host, const translation& words, const lens& uploaded) {
  slot_finder found(uploaded, host);
  uploaded.describe(found, {type.describe, nullptr}, host, 1, 0);
  found.slots.push_back({host.begin + type.data_size, host.end});
  std::ranges::sort(found.slots, {}, &interval::begin);
  const std::byte* const original = words.original(host.begin);
  address from = host.begin;
  for (const interval slot : found.slots) {
    if (from < slot.begin) std::memcpy(bytes_at(from), original + (from - host.begin), slot.begin - from);
    from = std::max(from, slot.end);
  }
}

std::size_t holder_bytes(const record& walked) {
  std::size_t total = 0;
  for (const block& in : walked.decoded()) {
    for (const slice& held : in.slices) total += held.bytes;
  }
  return total;
}

}  // namespace

void settle_unreached(const plan& before, const plan& after, const translation& words, const lens& uploaded,
                      team& workers) {
  if (!after.placed.overlapping && holder_bytes(after.walked) == holder_bytes(before.walked)) return;
  const address_map& reached = *after.placed.map;
  const auto is_reached = [&](address host) {
    const auto around = reached.find(host);
    return around && around->from.contains(host);
  };
  const auto settle_block = [&](std::size_t id) {
    const block& in = before.walked.decoded()[id];
    for (const slice& held : in.slices) {
      if (!in.kind_of(held).pulled) continue;
      const element_type& type = *in.kind_of(held).type;
      for (address element = held.host; element != held.host + held.bytes; element += type.size) {
        const interval host{element, element + type.size};
        if (is_reached(element)) continue;
        if (type.describe != nullptr) {
          settle_element(type, host, words, uploaded);
        } else if (const translation::stray* const outside = words.stray_in(host)) {
          // With its parent, it has lost its `each`. What was a pointer is taken to be one still.
          throw_outside(outside->slot, outside->where);
        }
      }
    }
  };
  workers.for_each(before.walked.blocks.size(), settle_block, before.placed.overlapping ? 1 : SIZE_MAX);
}

void throw_outside(address element, location where) {
  throw fault{errc::bad_link, element, where,
              "a kernel left a pointer, or a count, that leads outside what was uploaded",
              "relink follows pointers only within the copy. Use ferry::download for what kernels allocated or grew, "
              "or an earlier relink dropped"};
}

}  // namespace ferry::detail
