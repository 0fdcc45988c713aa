#include "shape/replica.hpp"

#include <algorithm>
#include <cstring>

#include "layout/settings.hpp"
#include "shape/restore_pointers.hpp"
#include "support/intervals.hpp"
#include "transfer/array_runs.hpp"
#include "transfer/run_stager.hpp"

namespace ferry::detail {
namespace {

/// Calls `use(slice, edge, setting, the slice's copy)`.
template <class Use>
void for_each_setting_of_copy(const plan& whole, const block& in, const device_copy& copy, const Use& use) {
  const slice* last = nullptr;
  std::byte* first = nullptr;
  for_each_setting(whole, in, [&](const slice& held, const edge& listed, const setting& set) {
    if (std::exchange(last, &held) != &held) first = copy.at(whole.device_of(held));
    use(held, listed, set, first);
  });
}

/// A replica lacks a growable's elements, so its pointers are made to lead nowhere.
void turn_growable(const setting& set, bool tags, std::byte* words) {
  if (set.device == 0) return;
  for (std::size_t at = 0; at != set.bytes; at += sizeof(address)) {
    const address offset = (load_word(words + at) - set.device) & address_mask;
    if (!is_tagged(load_word(words + at))) store_word(words + at, (tags ? tag_bits : 0) + array_alignment + offset);
  }
}

}  // namespace

replica::replica(const plan& whole, const dependence& reads, std::span<const block_id> blocks, const check_scope& scope,
                 channel& bus, team& workers)
    : plan_(&whole),
      copy_(whole,
            reads.is_local() ? device_copy::stretches_of(whole, blocks, workers) : device_copy::stretches_of(whole)) {
  whole.walked.decode_all(workers);
  if (!reads.is_local()) {
    const array_runs arrays(whole, workers, [&](const site& from) { return reads.reads(from); });
    run_stager(arrays.lists()).fetch_to(copy_, bus, workers);
  }
  copy_.fetch(blocks, bus, workers);
  // Slices may overlap, so all pointers are compared before any is replaced.
  workers.for_each(blocks.size(), [&](std::size_t i) { check_pointers(blocks[i], scope, reads); });
  workers.for_each(blocks.size(), [&](std::size_t i) { turn_pointers(blocks[i], reads); });
}

void replica::note_moved(address slot) {
  const std::scoped_lock lock(mutex_);
  moved_pointers_.push_back(slot);
}

void replica::check_pointers(block_id id, const check_scope& scope, const dependence& reads) {
  const block& in = plan_->walked.decoded()[id];
  const bool covered = scope.covers(in.owner, side::device);
  for_each_setting_of_copy(
      *plan_, in, copy_, [&](const slice& held, const edge& listed, const setting& set, std::byte* first) {
        const std::byte* const word = first + (set.offset - held.strip);
        if (!set.is_checked() || is_as_planned(set, word)) [[likely]]
          return;
        note_moved(held.host_of(set.offset));
        if (covered && (scope.covers(in, &listed) || (is_payload(listed.how()) && reads.reads(in.site_of(listed)))))
          check_pointer(in, held, listed, set, word);
      });
}

void replica::turn_pointers(block_id id, const dependence& reads) const {
  const block& in = plan_->walked.decoded()[id];
  const bool local = reads.is_local();
  const std::uint16_t* const tags =
      reads.needs_tags() && !reads.tags_of(in).empty() ? reads.tags_of(in).by_site.data() : nullptr;
  for_each_setting_of_copy(
      *plan_, in, copy_, [&](const slice& held, const edge& listed, const setting& set, std::byte* first) {
        if (set.is == setting::nature::growable)
          turn_growable(set, reads.needs_tags(), first + (set.offset - held.strip));
        if (!set.is_pointer()) return;
        if (tags != nullptr) {
          const address word = block_tags::in_tagged_copy(tags, in, held, listed, set.offset, set.host, first);
          store_word(first + (set.offset - held.strip), word);
          if (local || is_tagged(word)) return;
        }
        const bool has_array = has_host_array(listed.how()) || listed.how() == placement::lookup;
        const bool is_read = !local && has_array && set.is == setting::nature::pointer && set.device != 0 &&
                             reads.reads(in.site_of(listed)) && copy_.holds({set.device, set.device});
        store_word(first + (set.offset - held.strip),
                   is_read ? address_of(copy_.at(set.device)) : in_copy(in, held, set.offset, set.host, first));
      });
}

void replica::overlay(const run_list& runs) const {
  for (const strided_run& run : runs.runs()) {
    if (!copy_.holds({run.device, run.device + run.host_hull().size()})) continue;
    for (std::size_t row = 0; row != run.rows; ++row)
      std::memcpy(copy_.at(run.device + (row * run.stride)), bytes_at(run.host + (row * run.stride)), run.bytes);
  }
}

void replica::overlay_size(const growable& one, std::size_t bytes) const {
  if (!copy_.holds({one.device_slot, one.device_slot + (2 * sizeof(address))})) return;
  std::byte* const words = copy_.at(one.device_slot);
  store_word(words + sizeof(address), load_word(words) + bytes);
}

const std::byte* replica::elements(const block& in, const slice& held) const {
  std::byte* const first = copy_.at(plan_->device_of(held));
  // A description may read what it skips.
  for (auto skipped = std::ranges::upper_bound(in.holes, held.strip, {}, &hole::end);
       skipped != in.holes.end() && skipped->begin < held.strip_bytes().end; ++skipped) {
    const interval strip = clip({skipped->begin, skipped->end}, held.strip_bytes());
    const std::size_t offset = strip.begin - held.strip;
    std::memcpy(first + offset, bytes_at(held.host + offset), strip.size());
  }
  return first;
}

loan::~loan() {
  for (; !old_.empty(); old_.pop_back()) std::ranges::copy(old_.back().second, bytes_at(old_.back().first));
}

void loan::add(const block& in, const slice& held, const std::byte* values) {
  std::byte* const host = bytes_at(held.host);
  std::vector<std::byte> lent(values, values + held.bytes);
  for_each_slot(in, held, [&](const edge& /*listed*/, std::uint32_t offset, std::size_t bytes) {
    std::memcpy(lent.data() + (offset - held.strip), host + (offset - held.strip), bytes);
  });
  lent.resize(in.own_bytes(held));
  if (std::memcmp(lent.data(), host, lent.size()) == 0) return;
  if (!in.kind_of(held).pulled || !memory_.writable(held.host, held.bytes)) return;
  std::vector<std::byte>& kept = old_.emplace_back(held.host, std::move(lent)).second;
  std::swap_ranges(kept.begin(), kept.end(), host);
}

}  // namespace ferry::detail
