#include "shape/growable_transfers.hpp"

#include <algorithm>
#include <cstring>
#include <string>

#include "describe/fault.hpp"
#include "shape/host_access.hpp"
#include "support/fault_guard.hpp"
#include "support/mapped_memory.hpp"
#include "support/tuning.hpp"
#include "transfer/run_stager.hpp"

namespace ferry::detail {
namespace {

std::size_t threads_for(const growable_list& all) { return divide_up(all.count(), tuned.thread_edges); }

std::uint64_t load_size(const growable& one, const std::byte* word) {
  return one.grows().size_bytes == sizeof(address) ? load_word(word) : load_half(word);
}

/// The live bytes of a raw block, by its size member.
std::size_t bytes_by_size(const growable& one, std::uint64_t size) {
  const std::size_t capacity = one.room.size() / one.element_bytes();
  if (size <= capacity) return size * one.element_bytes();
  throw explain({mistake::cause::size_outside_room, bytes_at(one.slot), one.from->as->type, one.from->where,
                 static_cast<long long>(capacity)});
}

void note_host_block(growable& one) {
  const interval now = host_block_of(*one.from->as, one.slot, one.room.size());
  if (now == one.host_block) return;
  one.host_block = now;
  one.has_moved = true;
}

/// A vector's memory is its allocator's business.
[[gnu::always_inline]] inline void require_usable(const growable& one, interval host, mapping_window& window,
                                                  const mapped_memory& memory) {
  if (!one.grows().is_vector() && !window.allows(host.begin, host.size()))
    throw explain_obstacle(memory.allows(host, permission::read), one.slot, one.from->where);
}

/// Calls `use(index)` for a block's growables, those of one call after those of another.
template <class Use>
void for_each_by_site(const block_summary& in, std::span<const growable> some, const Use& use) {
  for (const site& from : in.sites) {
    if (from.as == nullptr || !from.lists_growables()) continue;
    for (std::size_t i = 0; i != some.size(); ++i) {
      if (some[i].from == &from) use(i);
    }
  }
}

/// Those in an array of structs are one strided run.
run_list list_size_words(const block_summary& in, std::span<const growable> some) {
  run_list runs;
  const growable* first = nullptr;
  std::size_t rows = 0;
  std::size_t stride = 0;
  const auto close = [&] {
    if (first != nullptr) runs.add(0, first->device_slot + first->to_size(), first->grows().size_bytes, rows, stride);
  };
  for_each_by_site(in, some, [&](std::size_t i) {
    const growable& one = some[i];
    const bool follows = first != nullptr && one.from == first->from && one.device_slot > first->device_slot;
    if (follows && rows == 1) stride = one.device_slot - first->device_slot;
    if (follows && one.device_slot == first->device_slot + (rows * stride)) {
      ++rows;
      return;
    }
    close();
    first = &one;
    rows = 1;
    stride = 0;
  });
  close();
  return runs;
}

}  // namespace

interval live_on_host(const growable& one) {
  const address first = load_word(bytes_at(one.slot));
  if (one.grows().is_vector()) return {first, first + vector_bytes(bytes_at(one.slot))};
  return {first, first + bytes_by_size(one, load_size(one, bytes_at(one.slot + one.to_size())))};
}

void add_live_elements(const plan& whole, array_moves& moves, team& workers, const growable_filter& wanted) {
  if (whole.growables.empty()) return;
  const mapped_memory memory;
  const auto add_block = [&](std::size_t id) {
    const std::span<growable> some = whole.growables.by_block()[id];
    const std::span<array_move> own = moves.take<array_move>(some.size());
    std::size_t count = 0;
    mapping_window readable(memory, permission::read);
    for (growable& one : some) {
      if (one.is_repeat || (wanted && !wanted(static_cast<block_id>(id), one))) continue;
      const interval live = live_on_host(one);
      if (live.size() > one.room.size()) {
        throw fault{errc::shape_changed, one.slot, one.from->where,
                    "the host's growable has " + std::to_string(live.size() / one.element_bytes()) +
                        " elements, and the device has room for " +
                        std::to_string(one.room.size() / one.element_bytes()),
                    "Give it more room with update(ferry::only(...))"};
      }
      note_host_block(one);
      if (live.size() == 0) continue;
      require_usable(one, live, readable, memory);
      own[count++] = {live.begin, one.room.begin, live.size()};
    }
    moves.add(own.first(count));
  };
  workers.for_each(whole.growables.by_block().size(), add_block, threads_for(whole.growables));
}

device_sizes::device_sizes(const plan& whole) : growables_(&whole.growables) {
  for (const std::span<growable> some : growables_->by_block())
    words_.push_back(memory_.take<std::uint64_t>(some.size()));
}

void device_sizes::read(block_id id, const std::byte* strip) const {
  if (growables_->empty()) return;
  std::uint64_t* word = words_[id].data();
  for (const growable& one : growables_->by_block()[id]) *word++ = load_size(one, strip + one.strip + one.from->extra);
}

void device_sizes::write(block_id id, std::byte* strip) const {
  if (growables_->empty()) return;
  const std::uint64_t* word = words_[id].data();
  for (const growable& one : growables_->by_block()[id]) {
    const std::size_t bytes = *word++ - one.room.begin;
    const address first = load_word(strip + one.strip);
    if (one.grows().is_vector() && (is_tagged(first) || bytes == 0))
      store_word(strip + one.strip + sizeof(address), first + bytes);
  }
}

device_sizes::device_sizes(const plan& whole, channel& bus, team& workers) : device_sizes(whole) {
  if (growables_->empty()) return;
  const auto all = growables_->by_block();
  const std::size_t threads = threads_for(*growables_);
  std::vector<run_list> lists(all.size());
  workers.for_each(
      all.size(), [&](std::size_t id) { lists[id] = list_size_words(whole.walked.blocks[id], all[id]); }, threads);

  run_stager contents;
  std::vector<std::byte*> packed;
  for (std::size_t id = 0; id != all.size(); ++id) {
    packed.push_back(memory_.take<std::byte>(lists[id].packed_bytes()).data());
    contents.add(lists[id], packed.back());
  }
  contents.fetch(bus, workers);

  const auto unpack = [&](std::size_t id) {
    const strided_run* run = lists[id].runs().data();
    std::size_t at = 0;
    for_each_by_site(whole.walked.blocks[id], all[id], [&](std::size_t i) {
      if (at == run->packed_end()) at = (++run)->packed;
      words_[id][i] = load_size(all[id][i], packed[id] + at);
      at += all[id][i].grows().size_bytes;
    });
  };
  workers.for_each(all.size(), unpack, threads);
}

std::size_t device_sizes::of(block_id id, const growable& one) const {
  const std::uint64_t word = words_[id][static_cast<std::size_t>(&one - growables_->by_block()[id].data())];
  if (!one.grows().is_vector()) return bytes_by_size(one, word);
  const std::size_t bytes = word - one.room.begin;
  if (bytes <= one.room.size() && bytes % one.element_bytes() == 0) return bytes;
  throw fault{errc::shape_changed, one.slot, one.from->where,
              "a kernel has moved the end of a growable out of its room",
              "Change its size only with ferry::grow. ferry::download brings back what kernels have made"};
}

growable_pull::growable_pull(const plan& whole, const device_sizes& sizes, team& workers, const growable_filter& wanted)
    : plan_(&whole), workers_(&workers), resizes_(whole.growables.by_block().size()) {
  if (resizes_.empty()) return;
  const bool is_serial = std::ranges::any_of(whole.walked.blocks, [](const block_summary& in) {
    return in.has_site(
        [](const site& from) { return from.lists_growables() && !from.as->grows->reserves_in_parallel; });
  });
  workers.for_each(
      resizes_.size(), [&](std::size_t id) { prepare(static_cast<block_id>(id), sizes, wanted); },
      is_serial ? 1 : threads_for(whole.growables));
}

void growable_pull::prepare(block_id id, const device_sizes& sizes, const growable_filter& wanted) {
  const std::span<growable> some = plan_->growables.by_block()[id];
  const std::span<array_move> moves = elements_.take<array_move>(some.size());
  const std::span<resize> resizes = elements_.take<resize>(some.size());
  std::size_t move_count = 0;
  std::size_t resize_count = 0;
  const mapped_memory memory;
  mapping_window writable(memory, permission::write);
  std::byte* const strip = plan_->baseline.of(id);
  for (growable& one : some) {
    prefetch_line(std::min(&one + prefetch_distance, &some.back())->slot);
    if (one.is_repeat || !one.is_pulled || (wanted && !wanted(id, one))) continue;
    const std::size_t bytes = sizes.of(id, one);
    note_host_block(one);
    if (bytes > one.host_block.size()) {
      one.grows().reserve(bytes_at(one.slot), std::min(2 * bytes, one.room.size()) / one.element_bytes());
      note_host_block(one);
    }
    const interval live{one.host_block.begin, one.host_block.begin + bytes};
    if (bytes != 0) {
      require_usable(one, live, writable, memory);
      moves[move_count++] = {live.begin, one.room.begin, bytes};
    }
    if (!one.grows().is_vector()) continue;
    const address end = load_word(bytes_at(one.slot + one.to_size()));
    if (end != live.end)
      resizes[resize_count++] = {one.slot, end, live.end, strip != nullptr ? strip + one.strip : nullptr};
  }
  elements_.add(moves.first(move_count));
  resizes_[id] = resizes.first(resize_count);
}

void growable_pull::write_ends(address resize::* end) const {
  const auto write_block = [&](std::size_t id) {
    for (const resize& one : resizes_[id]) {
      store_word(bytes_at(one.slot + sizeof(address)), one.*end);
      if (one.baseline != nullptr) std::memcpy(one.baseline, bytes_at(one.slot), 3 * sizeof(address));
    }
  };
  workers_->for_each(resizes_.size(), write_block, threads_for(plan_->growables));
}

void growable_pull::save() {
  for (const std::span<const array_move> group : elements_.groups()) {
    std::size_t bytes = 0;
    for (const array_move& move : group) bytes += move.bytes;
    std::byte* next = elements_.take<std::byte>(bytes).data();
    saved_.push_back(next);
    for (const array_move& move : group) next = std::copy_n(bytes_at(move.host), move.bytes, next);
  }
}

void growable_pull::restore() const {
  for (std::size_t i = 0; i != saved_.size(); ++i) {
    const std::byte* next = saved_[i];
    for (const array_move& move : elements_.groups()[i]) {
      std::copy_n(next, move.bytes, bytes_at(move.host));
      next += move.bytes;
    }
  }
  write_ends(&resize::old_end);
}

}  // namespace ferry::detail
