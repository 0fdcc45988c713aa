#include "shape/dependence.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "describe/anatomy.hpp"
#include "shape/copy_observer.hpp"
#include "shape/host_remains.hpp"
#include "support/intervals.hpp"

namespace ferry::detail {
namespace {

/// No processor takes a pointer with these bits for an address. AArch64 ignores the top byte, so the next is the tag.
constexpr address tag_bits = address{0xA5A5} << address_bits;
constexpr bool is_tagged(address pointer) { return ((pointer ^ tag_bits) >> address_bits & 0xFF) == 0; }

constexpr address smallest_address = 1 << 16;

class host_copies final : public copy_observer {
 public:
  host_copies(experiment& trying, const host_remains& remains) : copy_observer(&trying), remains_(&remains) {}

 private:
  std::byte* copy_of(const block& in, const slice& held, growing_array<std::byte>& scratch) override {
    if (remains_->has_lost(held)) return nullptr;
    const element_type& type = *in.kind_of(held).type;
    scratch.resize(held.bytes + type.alignment);
    std::byte* const copy = bytes_at(align_up(address_of(scratch.begin()), type.alignment));
    std::memcpy(copy, bytes_at(held.host), held.bytes);
    for_each_slot(in, held, [&](const edge& listed, std::uint32_t offset, std::size_t /*bytes*/) {
      if (listed.how() == placement::skip) return;
      std::byte* const slot = copy + (offset - held.image);
      store_word(slot, in_copy(in, held, offset, load_word(slot), copy));
    });
    return copy;
  }

  [[nodiscard]] bool is_expected(const difference& found) const override { return remains_->has_changed(found.held); }

  const host_remains* remains_;
};

}  // namespace

void experiment::tag(const block& in, const slice& held, std::byte* copy) const {
  if (known_->everything_) return;
  const bool tags_all = known_->arrays_.empty();
  for_each_slot(in, held, [&](const edge& listed, std::uint32_t offset, std::size_t bytes) {
    if (listed.how() == placement::skip) {
      // The standard types' skips have no source line.
      if (bytes != sizeof(address) || !known_->tags_skipped_ || in.site_of(listed).where.file == nullptr) return;
    } else if (!has_host_array(listed.how()) && listed.how() != placement::lookup) {
      return;
    }
    std::byte* const slot = copy + (offset - held.image);
    const address pointer = load_word(slot);
    const bool leads_out = pointer >= smallest_address && pointer - address_of(copy) > held.bytes;
    if (leads_out && pointer <= address_mask && (tags_all || !known_->reads(in.site_of(listed))))
      store_word(slot, pointer | tag_bits);
  });
}

/// With tags, the first is enough. Without, each type that needs its own address must be found.
void experiment::note_misled(const element_type* type) {
  if (!known_->everything_) spoilt_ = true;
  const std::scoped_lock lock(mutex_);
  misled_.insert(type);
}

void experiment::note_difference(const difference& found) {
  note_misled(found.in.kind_of(found.held).type);
  throw leave_slice{};
}

void experiment::note_wild_read(const element_type& type, const wild_read& read) {
  const address through = is_tagged(read.place) ? read.place : read.pointer;
  if (!is_tagged(through)) {
    note_misled(&type);
    return;
  }
  const interval place{through, through + 1};
  note_counts({&place, 1});
}

void experiment::note_counts(std::span<const interval> counts) {
  if (known_->everything_) return;
  const std::scoped_lock lock(mutex_);
  for (const interval count : counts) places_.push_back({count.begin & address_mask, count.end & address_mask});
  if (counts.back().begin <= address_mask) return;
  read_a_tag_ = true;
  spoilt_ = true;
}

void experiment::note_array(const site& from) {
  if (known_->reads(from)) return;
  spoilt_ = true;
  const std::scoped_lock lock(mutex_);
  arrays_.insert(dependence::key_of(from));
  reads_holders_ = reads_holders_ || from.as->type->describe != nullptr;
}

bool experiment::conclude(const record& walked, team& workers) {
  dependence& known = *known_;
  if (known.everything_) {
    known.in_place_.merge(misled_);
    return false;
  }
  join_meeting(places_);
  workers.for_each(places_.empty() ? 0 : walked.blocks.size(), [&](std::size_t id) {
    const block& in = walked.blocks[id];
    for (const edge& listed : in.edges) {
      if (!has_host_array(listed.how()) || !any_meets(places_, in.host_array(listed))) continue;
      const std::scoped_lock lock(mutex_);
      arrays_.insert(dependence::key_of(in.site_of(listed)));
      reads_holders_ = reads_holders_ || listed.how() == placement::holders;
    }
  });
  const std::size_t before = known.arrays_.size();
  known.arrays_.merge(arrays_);
  bool news = known.arrays_.size() != before;
  if (!news && read_a_tag_) news = std::exchange(known.tags_skipped_, false);
  if (!news) known.in_place_.merge(misled_);
  known.everything_ = reads_holders_ || (!news && spoilt_);
  return news || known.everything_;
}

bool has_user_code(const record& walked) {
  return std::ranges::any_of(walked.blocks, [&](const block& in) {
    const auto is_users = [](slice_kind kind) { return kind.type != nullptr && anatomy_of(*kind.type).has_user_code; };
    return !in.nested.empty() || std::ranges::any_of(in.kinds, is_users);
  });
}

dependence find_dependence(const record& walked, root& roots, team& workers) {
  dependence found;
  if (!has_user_code(walked)) return found;
  const fault_guard keeps_handlers_installed;
  const host_remains remains(walked, roots, workers);
  found.complete_ = remains.is_whole();
  found.everything_ = walked.has_digests;
  for (bool news = true; news;) {
    experiment pass(found);
    host_copies observer(pass, remains);
    replay_all(walked, roots, workers, observer);
    news = pass.conclude(walked, workers);
  }
  return found;
}

}  // namespace ferry::detail
