// How a recorder keeps a table that many parents share, each through an `each`, from being recorded for all of them.

#include "describe/each_depth.hpp"
#include "walk/each_digest.hpp"
#include "walk/recorder.hpp"

namespace ferry::detail {

/// Recording a short table again costs less than finding out. But an `each` inside others may be one of exponentially
/// many ways to the same element.
bool recorder::may_repeat(const listing& call) {
  constexpr std::size_t short_table = 32;
  if (call.count < short_table && depth_ < 2) return false;
  std::size_t fresh = 0;
  thread_->claimant.claim({call.as->type, true}, address_of(call.target), call.count,
                          [&](std::size_t /*index*/, std::size_t count) { fresh += count; });
  return fresh != call.count;
}

recorder::novelty recorder::find_new_pure(const listing& call, std::size_t bytes) {
  for (const recorder* outer = outer_; outer != nullptr; outer = outer->outer_) {
    const listing& running = *outer->running_each_;
    if (running.target == call.target && running.each->describe == call.each->describe &&
        running.each->function == call.each->function && running.count == call.count) {
      throw explain_endless_each(address_of(call.slot), call.where);
    }
  }
  const std::uint64_t digest = digest_of_each(call);
  const address first = address_of(call.target);
  novelty found{digest, {}};
  thread_->described_by_pure[digest].add({first, first + bytes},
                                         [&](interval fresh) { found.elements.push_back(fresh); });
  return found;
}

recorder::novelty recorder::find_new_listings(const listing& call, std::size_t bytes) {
  const address first = address_of(call.target);
  const auto digest_of = [&](std::size_t index, std::size_t count) {
    return digest_of_listings(call, index, count, readable_, depth_);
  };
  thread_->context.output.has_digests.store(true, std::memory_order_relaxed);
  const std::optional<std::uint64_t> whole = digest_of(0, call.count);
  if (!whole) return {0, {{first, first + bytes}}};  // Recording it names the mistake.

  novelty found{*whole, {}};
  if (!thread_->digests.insert(*whole).second) return found;
  const std::size_t size = call.as->type->size;
  for (std::size_t i = 0; i != call.count; ++i) {
    if (call.count != 1 && !thread_->digests.insert(digest_of(i, 1).value_or(0)).second) continue;
    const address element = first + (i * size);
    if (found.elements.empty() || found.elements.back().end != element) found.elements.push_back({element, element});
    found.elements.back().end += size;
  }
  return found;
}

void recorder::list_repeat(const listing& call, std::size_t bytes) {
  const address first = address_of(call.target);
  const novelty found = is_pure(call) ? find_new_pure(call, bytes) : find_new_listings(call, bytes);
  thread_->context.output.note_sharing();
  builder_.add_repeat({builder_.edge_count(), found.digest});
  if (found.elements.empty()) {
    builder_.add_edge(site_for(call, bytes), placement::lookup, slot_of(call), first, bytes);
    return;
  }
  const pending whole = builder_.add_holders(site_for(call, bytes), slot_of(call), first, call.count);
  const std::size_t size = call.as->type->size;
  for (const interval elements : found.elements) {
    const std::size_t index = (elements.begin - first) / size;
    pending rest = whole;
    if (index != 0) rest.take(index);
    list_each(call, rest.take(elements.size() / size), index);
  }
}

}  // namespace ferry::detail
