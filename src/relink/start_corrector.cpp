#include "relink/start_corrector.hpp"

namespace ferry::detail {
namespace {

/// Threads may describe one element at once, so a word that is right already is not written.
void correct(const void* slot, address value) {
  if (load_word(slot) != value) store_word(bytes_at(address_of(slot)), value);
}

}  // namespace

bool start_corrector::settle_start(const void* slot) const {
  const address host = words_->host_of(untranslated(slot));
  if (host != 0) correct(slot, host);
  return host != 0;
}

void start_corrector::mend_range(const void* first_slot, const void* last_slot) {
  const address bytes = untranslated(last_slot) - untranslated(first_slot);
  if (bytes == 0 ? words_->host_of(untranslated(first_slot)) != 0 : settle_start(first_slot))
    correct(last_slot, load_word(first_slot) + bytes);
}

void start_corrector::list_array(const void* slot, std::size_t count, const role& as, call_site from) {
  if (count != 0 && !from.owned) settle_start(slot);
  next_->list_array(slot, count, as, from);
}

void start_corrector::list(const listing& call) {
  const role::verb does = call.as->does;
  listing settled = call;
  if (!call.owned && does == role::verb::range && call.target != nullptr) {
    const void* const last_slot = static_cast<const std::byte*>(call.slot) + call.extra;
    mend_range(call.slot, last_slot);
    settled.target = read_pointer(call.slot);
    settled.count = (load_word(last_slot) - load_word(call.slot)) / call.as->type->size;
  } else if (!call.owned && (does == role::verb::array || does == role::verb::rows) && call.count != 0) {
    if (settle_start(call.slot)) settled.target = read_pointer(call.slot);
  }
  next_->list(settled);
}

std::size_t start_corrector::measure(const void* slot, const sentinel& end, location where) {
  settle_start(slot);
  return next_->measure(slot, end, where);
}

identity start_corrector::identify(const void* slot, const hierarchy& candidates, location where) {
  settle_start(slot);
  return next_->identify(slot, candidates, where);
}

}  // namespace ferry::detail
