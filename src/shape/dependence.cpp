#include "shape/dependence.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "describe/anatomy.hpp"
#include "shape/host_remains.hpp"
#include "support/intervals.hpp"
#include "support/mappings.hpp"

namespace ferry::detail {
namespace {

/// Of the arrays that are only within a description's reach, those of reals and of text are taken to hold no length.
bool may_hold_lengths(const site& from) {
  const std::type_info& id = *from.as->type->id;
  return id != typeid(float) && id != typeid(double) && id != typeid(char) && id != typeid(std::byte);
}

/// The word is mapped, but may be in no live object.
[[gnu::no_sanitize("address", "thread")]] address peek(address place) {
  return *static_cast<const volatile address*>(static_cast<const void*>(bytes_at(place)));
}

bool runs_user_code(const block_summary& in) {
  const auto is_users = [](slice_kind kind) { return kind.type != nullptr && anatomy_of(*kind.type).has_user_code; };
  return in.owner != in.id || !in.nested.empty() || std::ranges::any_of(in.kinds, is_users);
}

/// The standard types' skips have no source line.
bool is_users_skip(const site& from) {
  return from.as != nullptr && from.as->does == role::verb::skip && from.where.file != nullptr;
}

/// Of a list or a map: two pointers at least.
constexpr std::size_t node_head = 2 * sizeof(address);

/// The unseen words of a type, if the head of a host-only list fits among them.
std::span<const interval> room_for_heads(slice_kind kind) {
  if (kind.type == nullptr) return {};
  const std::span<const interval> unseen = anatomy_of(*kind.type).unseen_words;
  const bool fits = std::ranges::any_of(unseen, [](interval words) { return words.size() >= node_head; });
  return fits ? unseen : unseen.first(0);
}

class capture_finder final : public replay_observer {
 public:
  capture_finder() : replay_observer({.guarded = true, .watched = true}) {}
  bool found = false;

 private:
  const std::byte* elements(const block& /*in*/, const slice& /*held*/,
                            growing_array<std::byte>& /*scratch*/) override {
    return nullptr;
  }
  void differs(const difference& changed) override {
    if (changed.said != nullptr && changed.said->each != nullptr && !changed.said->each->stateless) found = true;
  }
  void has_captures() override { found = true; }
};

/// The globals that may hold uploaded arrays, and the places that the globals beside the descriptions point at.
std::vector<interval> reach_of_globals(const record& walked) {
  std::vector<interval> uploaded(walked.mappings.size());
  std::ranges::transform(walked.mappings, uploaded.begin(), &mapping::addresses);
  join_meeting(uploaded);
  if (uploaded.empty()) return {};
  const interval hull{uploaded.front().begin, uploaded.back().end};

  std::set<address> beside_descriptions;
  std::size_t affordable = std::size_t{1} << 20;
  for (const block_summary& in : walked.blocks) {
    affordable = std::accumulate(in.section_bytes.begin(), in.section_bytes.end(), affordable);
    for (const slice_kind kind : in.kinds) {
      if (kind.type != nullptr) beside_descriptions.insert(address_of(kind.type->facts().known));
    }
  }
  std::vector<interval> reach;
  for (const interval segment : writable_segments()) {
    if (any_meets(uploaded, segment)) reach.push_back(segment);
    if (std::ranges::none_of(beside_descriptions, [&](address one) { return segment.contains(one); })) continue;
    // To take every array for read costs less than a search of that many.
    if (segment.size() > affordable || !mapped_memory().allows(segment, permission::read)) return {hull};
    for (address at = align_up(segment.begin, sizeof(address)); at + sizeof(address) <= segment.end;
         at += sizeof(address)) {
      const address word = peek(at);
      if (hull.contains(word) && any_meets(uploaded, {word, word + 1})) reach.push_back({word, word + 1});
    }
  }
  join_meeting(reach);
  return reach;
}

/// Tagged copies of the host's elements: those in a scope, or all that remain.
class host_copies final : public experiment::observer {
 public:
  host_copies(experiment& trying, const check_scope& scope, const host_remains* remains)
      : observer(trying), scope_(&scope), remains_(remains) {}

 private:
  const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& scratch) override {
    const element_type* const type = in.kind_of(held).type;
    if (!trying().wants(type) || (remains_ != nullptr && remains_->has_lost(held))) return nullptr;
    const block_tags& tags = trying().known().tags_of(in);
    if (!tags.is_nested && !scope_->covers(in, held)) return nullptr;
    if (tags.empty()) return bytes_at(held.host);
    if (scratch.size() < held.bytes + type->alignment) scratch.resize(held.bytes + type->alignment);
    std::byte* const copy = bytes_at(align_up(address_of(scratch.begin()), type->alignment));
    std::memcpy(copy, bytes_at(held.host), held.bytes);
    for_each_slot(
        in, held, [&, by_site = tags.by_site.data()](const edge& listed, std::uint32_t offset, std::size_t /*bytes*/) {
          std::byte* const slot = copy + (offset - held.strip);
          if (listed.how() == placement::skip || !could_be_address(load_word(slot))) return;
          store_word(slot, block_tags::in_tagged_copy(by_site, in, held, listed, offset, load_word(slot), copy));
        });
    if (tags.has_unlisted) trying().tag_unlisted(in, {&held, 1}, address_of(copy) - held.strip);
    return copy;
  }

  void differs(const difference& found) override {
    if (remains_ == nullptr || !remains_->has_changed(found.held)) observer::differs(found);
  }

  const check_scope* scope_;
  const host_remains* remains_;
};

}  // namespace

/// Adds the `wanted` sites that have an edge which passes `test`. True if one of those edges leads to holders.
template <class Wanted, class Test>
bool dependence::add_arrays(team& workers, const Wanted& wanted, const Test& test) {
  std::mutex mutex;
  bool has_holders = false;
  workers.for_each_with<block_reader>(walked_->blocks.size(), [&](std::size_t id, block_reader& reader) {
    const block_summary& in = walked_->blocks[id];
    std::vector<std::uint8_t> open;
    for (const site& from : in.sites)
      open.push_back(from.as != nullptr && from.as->does <= role::verb::rows && wanted(in, from));
    if (std::ranges::count(open, 1) == 0) return;
    for (const edge& listed : reader.edges(*walked_, in.id)) {
      if (open[listed.site_index()] == 0 || !has_host_array(listed.how()) || !test(in, listed)) continue;
      open[listed.site_index()] = 0;
      const std::scoped_lock lock(mutex);
      arrays_.insert(key_of(in.site_of(listed)));
      has_holders = has_holders || listed.how() == placement::holders;
    }
  });
  return has_holders;
}

dependence::dependence(const record& walked, root& roots, team& workers)
    : walked_(&walked),
      has_user_code_(std::ranges::any_of(walked.blocks, runs_user_code)),
      everything_(has_user_code_ && walked.has_digests) {
  if (needs_tags()) {
    capture_finder captures;
    replay_roots(walked, roots, workers, captures);
    const std::vector<interval> reach = reach_of_globals(walked);
    add_arrays(
        workers,
        [&](const block_summary& in, const site& from) {
          return may_hold_lengths(from) && (captures.found || any_meets(reach, in.host_hull));
        },
        [&](const block_summary& in, const edge& listed) {
          return (captures.found && is_payload(listed.how())) || any_meets(reach, in.host_array(listed));
        });
  }
  choose_tags();
}

void dependence::choose_tags(bool even_read) {
  constexpr unsigned to_holders = bit_of(placement::holders) | bit_of(placement::lookup);
  constexpr unsigned to_any = to_holders | payload_bits;
  const auto is_opaque = [](slice_kind kind) { return !room_for_heads(kind).empty(); };
  std::vector<block_tags> chosen;  // Apart, so that a lack of memory leaves tags for every block.
  for (const block_summary& in : walked_->blocks) {
    block_tags& tags = chosen.emplace_back();
    if (!runs_user_code(in)) continue;
    for (const site& from : in.sites) {
      const unsigned usual = reads(from) && !even_read ? to_holders : to_any;
      tags.by_site.push_back(static_cast<std::uint16_t>(
          from.as != nullptr && from.lists_growables() ? bit_of(placement::scratch) : usual));
    }
    tags.by_site.push_back(0);  // A block may have no sites.
    tags.is_nested = in.owner != in.id;
    tags.has_unlisted = std::ranges::any_of(in.sites, is_users_skip) || std::ranges::any_of(in.kinds, is_opaque);
  }
  tags_ = std::move(chosen);
}

void dependence::add_read(std::vector<interval> places, team& workers) {
  join_meeting(places);
  const auto any_site = [](const block_summary& /*in*/, const site& /*from*/) { return true; };
  const auto is_read = [&](const block_summary& in, const edge& listed) {
    return any_meets(places, in.host_array(listed));
  };
  if (!places.empty() && add_arrays(workers, any_site, is_read)) everything_ = true;
  explained_.insert(explained_.end(), places.begin(), places.end());
  join_meeting(explained_);
  choose_tags();
}

void dependence::study(root& roots, team& workers) {
  if (!has_user_code_) return;
  was_studied_ = false;
  const fault_guard keeps_handlers_installed;
  const host_remains remains(*walked_, roots, workers);
  const check_scope all;
  const auto try_copies = [&](experiment& pass, bool even_read) {
    choose_tags(even_read);
    host_copies copies(pass, all, &remains);
    replay_all(*walked_, roots, workers, copies);
    in_place_.merge(std::set(pass.misled_));
    if (!pass.misled_.empty()) everything_ = true;
  };
  // A replica changes the pointers that are read through, so their values must not matter either.
  if (!arrays_.empty() && !everything_) {
    experiment pass(*this);
    try_copies(pass, true);
  }
  while (!was_studied_) {
    const bool is_last = everything_;
    const std::size_t before = version();
    experiment pass(*this);
    try_copies(pass, false);
    was_studied_ = is_last || pass.conclude(workers);
    if (was_studied_ || version() != before) continue;
    if (!pass.read_a_tag_ || !std::exchange(tags_skipped_, false)) everything_ = true;
  }
}

bool dependence::vouches_for_host(const check_scope& scope, root& roots, team& workers) {
  const fault_guard keeps_handlers_installed;
  experiment pass(*this);
  host_copies copies(pass, scope, nullptr);
  replay_all(*walked_, roots, workers, copies,
             [&](block_id id) { return !pass.is_spoilt() && scope.covers(id, side::host); });
  return pass.conclude(workers);
}

void experiment::tag_unlisted(const block& in, std::span<const slice> slices, address strip) {
  const bool has_skips = std::ranges::any_of(in.sites, is_users_skip);
  mapping_window window(memory_, permission::read);
  std::vector<std::span<const interval>> by_kind(in.kinds.size());
  std::ranges::transform(in.kinds, by_kind.begin(), room_for_heads);
  for (const slice& held : slices) {
    if (held.bytes == 0) continue;
    const element_type* const type = in.kind_of(held).type;
    const std::span<const interval> unseen_words = by_kind[held.kind];
    std::byte* const copy = bytes_at(strip + held.strip);
    for (const edge& listed : has_skips ? in.edges_of(held) : std::span<const edge>()) {
      if (listed.how() != placement::skip || listed.slot == edge::no_slot || !is_users_skip(in.site_of(listed)))
        continue;
      const std::size_t at = listed.slot - held.strip;
      if (in.bytes_of(listed) != sizeof(address)) {
        tag_list_heads(held, {at, at + in.bytes_of(listed)}, copy, *type, window);
      } else if (known_->tags_skipped_ && could_be_address(load_word(copy + at))) {
        store_word(copy + at, load_word(copy + at) | tag_bits);
      }
    }
    for (std::size_t element = 0; !unseen_words.empty() && element != held.bytes; element += type->size) {
      for (const interval words : unseen_words)
        tag_list_heads(held, {element + words.begin, element + words.end}, copy, *type, window);
    }
  }
}

/// The nodes of a host-only list or map point back at its head, so a loop over a copy of it would never end.
inline void experiment::tag_list_heads(const slice& held, interval offsets, std::byte* copy, const element_type& type,
                                       mapping_window& window) {
  for (std::size_t at = offsets.begin; at + sizeof(address) <= offsets.end; at += sizeof(address)) {
    const address node = load_word(copy + at);
    if (!could_be_address(node) || node % sizeof(address) != 0) continue;
    // A pair of small numbers is not worth a question to the kernel. Other allocators' heaps lie higher.
    if ((node < (address{1} << 44) && !may_be_on_heap(node)) || !window.allows(node, node_head)) continue;
    const address back = peek(node + sizeof(address)) - held.host;
    if (back > at || at - back > node_head || held.host_bytes().contains(node)) continue;
    store_word(copy + at, node | tag_bits);
    if (known_->everything_) note_misled(&type);
  }
}

/// Until everything counts as read, the first is enough. Then each type that needs its own address must be found.
void experiment::note_misled(const element_type* type) {
  if (!known_->everything_) spoilt_ = true;
  settled_slot(type) = type;
  const std::scoped_lock lock(mutex_);
  misled_.insert(type);
}

bool experiment::conclude(team& workers) {
  const std::size_t before = known_->version();
  if (places_.empty() && arrays_.empty()) return !spoilt_;
  known_->arrays_.merge(arrays_);
  if (reads_holders_) known_->assume_everything();
  known_->add_read(std::move(places_), workers);
  return !spoilt_ && known_->version() == before;
}

experiment::observer::observer(experiment& trying)
    : replay_observer({.guarded = trying.known_->everything_,
                       .tagged = true,
                       .displaced = trying.known_->everything_,
                       .watched = true}),
      trying_(&trying) {}

void experiment::observer::differs(const difference& found) {
  trying_->note_misled(found.in.kind_of(found.held).type);
  throw leave_slice{};
}

bool experiment::observer::excuses(const block& in, const slice& held, const wild_read& read) {
  const element_type* const type = in.kind_of(held).type;
  trying_->settled_slot(type) = type;
  const interval place{read.pointer, read.pointer + 1};
  if (is_tagged(read.pointer)) {
    reads_counts({&place, 1});
  } else {
    trying_->note_misled(type);
  }
  return true;
}

void experiment::observer::reads_counts(std::span<const interval> counts) {
  const dependence& known = *trying_->known_;
  if (known.everything_) return;
  for (const interval count : counts) {
    const auto next = std::ranges::upper_bound(known.explained_, count.begin, {}, &interval::end);
    if (next != known.explained_.end() && covers(*next, count)) continue;
    const std::scoped_lock lock(trying_->mutex_);
    trying_->places_.push_back({count.begin & address_mask, count.end & address_mask});
    if (count.begin <= address_mask) continue;
    trying_->read_a_tag_ = true;
    trying_->spoilt_ = true;
  }
}

void experiment::observer::reads_array(const site& from) {
  if (trying_->known_->reads(from)) return;
  trying_->spoilt_ = true;
  const std::scoped_lock lock(trying_->mutex_);
  trying_->arrays_.insert(dependence::key_of(from));
  trying_->reads_holders_ = trying_->reads_holders_ || from.as->type->describe != nullptr;
}

}  // namespace ferry::detail
