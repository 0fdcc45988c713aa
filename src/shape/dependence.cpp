#include "shape/dependence.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "describe/anatomy.hpp"
#include "shape/copy_observer.hpp"
#include "shape/host_remains.hpp"
#include "support/intervals.hpp"
#include "support/mappings.hpp"

namespace ferry::detail {
namespace {

constexpr address smallest_address = 1 << 16;

/// Of the arrays that are only within a description's reach, those of reals and of text are taken to hold no length.
bool may_hold_lengths(const element_type& type) {
  const std::type_info& id = *type.id;
  return id != typeid(float) && id != typeid(double) && id != typeid(char) && id != typeid(std::byte);
}

/// The word is mapped, but may be in no live object.
[[gnu::no_sanitize("address", "thread"), gnu::noinline]] address peek(address place) {
  return *static_cast<const volatile address*>(static_cast<const void*>(bytes_at(place)));
}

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

void experiment::tag(const block& in, const slice& held, std::byte* copy) {
  const element_type& type = *in.kind_of(held).type;
  const bool last_pass = known_->everything_;
  const bool tags_all = known_->arrays_.empty();
  for_each_slot(in, held, [&](const edge& listed, std::uint32_t offset, std::size_t bytes) {
    const placement how = listed.how();
    if (how == placement::skip) {
      // The standard types' skips have no source line.
      if (in.site_of(listed).where.file == nullptr) return;
      if (bytes != sizeof(address)) tag_unlisted(held, {offset - held.image, offset - held.image + bytes}, copy, type);
      if (bytes != sizeof(address) || !known_->tags_skipped_) return;
    } else if (!has_host_array(how) && how != placement::lookup) {
      return;
    }
    std::byte* const slot = copy + (offset - held.image);
    const address pointer = load_word(slot);
    const bool leads_out = pointer >= smallest_address && pointer - address_of(copy) > held.bytes;
    const bool is_unknown = last_pass ? !is_payload(how) : tags_all || !known_->reads(in.site_of(listed));
    if (leads_out && pointer <= address_mask && is_unknown) store_word(slot, pointer | tag_bits);
  });
  const std::vector<interval>& unseen_words = anatomy_of(type).unseen_words;
  for (std::size_t element = 0; !unseen_words.empty() && element != held.bytes; element += type.size) {
    for (const interval words : unseen_words)
      tag_unlisted(held, {element + words.begin, element + words.end}, copy, type);
  }
}

/// The nodes of a host-only list or map point back at its head, so a loop over a copy of it would never end.
void experiment::tag_unlisted(const slice& held, interval offsets, std::byte* copy, const element_type& type) {
  constexpr std::size_t node_head = 2 * sizeof(address);
  for (std::size_t at = offsets.begin; at + sizeof(address) <= offsets.end; at += sizeof(address)) {
    const address node = load_word(copy + at);
    if (node % sizeof(address) != 0 || node < smallest_address || node > address_mask ||
        !is_readable({node, node + node_head}))
      continue;
    const address back = peek(node + sizeof(address)) - held.host;
    if (back > at || at - back > node_head || held.host_bytes().contains(node)) continue;
    store_word(copy + at, node | tag_bits);
    if (known_->everything_) note_misled(&type);
  }
}

/// Many words may be asked about, and most lead nowhere or to a few vtables.
bool experiment::is_readable(interval bytes) {
  constexpr int most_questions = 64;
  if (questions_.load(std::memory_order_relaxed) < most_questions) {
    ++questions_;
    return memory_.allows(bytes, permission::read);
  }
  std::call_once(listed_, [&] { readable_ = readable_mappings(); });
  return any_meets(readable_, bytes);
}

/// Until the last pass, the first is enough. In that, each type that needs its own address must be found.
void experiment::note_misled(const element_type* type) {
  if (!known_->everything_) spoilt_ = true;
  settled_slot(*type) = type;
  const std::scoped_lock lock(mutex_);
  misled_.insert(type);
}

void experiment::note_difference(const difference& found) {
  note_misled(found.in.kind_of(found.held).type);
  throw leave_slice{};
}

void experiment::note_wild_read(const element_type& type, const wild_read& read) {
  const address through = read.pointer;
  settled_slot(type) = &type;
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

/// A description may also reach an array by a global's name, or by what the roots' `each` has captured.
void experiment::add_arrays_within_reach(team& workers) {
  std::vector<interval> globals = writable_segments();
  std::erase_if(globals, [&](interval segment) {
    return std::ranges::none_of(walked_->mappings,
                                [&](const mapping& one) { return clip(one.addresses, segment).size() != 0; });
  });
  join_meeting(globals);
  join_meeting(places_);
  if (globals.empty() && places_.empty() && !has_captures_) return;
  workers.for_each(walked_->blocks.size(), [&](std::size_t id) {
    const block& in = walked_->blocks[id];
    std::vector<bool> judged(in.sites.size());
    for (const edge& listed : in.edges) {
      if (!has_host_array(listed.how()) || judged[listed.site_index()]) continue;
      const bool holders = listed.how() == placement::holders;
      const bool is_read = any_meets(places_, in.host_array(listed));
      const bool is_in_reach = (has_captures_ && !holders) || any_meets(globals, in.host_array(listed));
      if (!is_read && !is_in_reach) continue;
      const site& from = in.site_of(listed);
      judged[listed.site_index()] = is_read || places_.empty();
      if (!is_read && !may_hold_lengths(*from.as->type)) continue;
      const std::scoped_lock lock(mutex_);
      arrays_.insert(dependence::key_of(from));
      reads_holders_ = reads_holders_ || (is_read && holders);
    }
  });
}

bool experiment::conclude(team& workers) {
  dependence& known = *known_;
  if (known.everything_) {
    known.in_place_.merge(misled_);
    return false;
  }
  add_arrays_within_reach(workers);
  const std::size_t before = known.arrays_.size();
  known.arrays_.merge(arrays_);
  bool news = known.arrays_.size() != before;
  if (!news && read_a_tag_) news = std::exchange(known.tags_skipped_, false);
  known.everything_ = reads_holders_ || !misled_.empty() || (!news && spoilt_);
  known.in_place_.merge(misled_);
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
    experiment pass(walked, found);
    host_copies observer(pass, remains);
    replay_all(walked, roots, workers, observer);
    news = pass.conclude(workers);
  }
  return found;
}

}  // namespace ferry::detail
