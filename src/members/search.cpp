#include "members/search.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "describe/fault.hpp"
#include "walk/unlisted_bytes.hpp"

namespace ferry::detail {
namespace {

/// Spares the finder's lock, for the few types that one slice has.
class recent_surveys {
 public:
  explicit recent_surveys(const occurrence_finder& finder) : finder_(&finder) {}

  const type_survey& in(const element_type& type) {
    auto& [last, seen] = recent_[address_of(&type) / sizeof(type) % recent_.size()];
    if (std::exchange(last, &type) != &type) seen = &finder_->in(type);
    return *seen;
  }

 private:
  const occurrence_finder* finder_;
  std::array<std::pair<const element_type*, const type_survey*>, 7> recent_ = {};
};

class searcher final : public replay_observer {
 public:
  searcher(const record& walked, const occurrence_finder& finder, const element_source& source, replay_mode mode)
      : replay_observer({.details = true, .guarded = mode.guarded, .tagged = mode.tagged, .displaced = mode.displaced}),
        walked_(&walked),
        finder_(&finder),
        source_(&source),
        found_(walked.blocks.size()) {}

  const std::byte* elements(const block& in, const slice& held, growing_array<std::byte>& /*scratch*/) override {
    return (*source_)(in, held);
  }

  void differs(const difference& /*found*/) override {}

  void details(const block& in, const slice& held, std::span<const detail_event> events) override {
    recent_surveys surveys(*finder_);
    const element_type& outer = *in.kind_of(held).type;
    const type_survey& plainly = surveys.in(outer);
    if (!plainly.may_hold_more) return;
    const auto index = static_cast<std::size_t>(&held - in.slices.data());
    revealed_members own;
    for (const detail_event& event : events) {
      if (event.is != detail_event::nature::entered || event.type->id == outer.id) continue;
      const type_survey& inner = surveys.in(*event.type);
      require_no_variant(inner, event.host.begin);
      const auto is_plain_to_see = [&](const occurrence& one) {
        const std::size_t offset = (event.host.begin + one.offset - held.host) % outer.size;
        return std::ranges::any_of(plainly.occurrences, [&](const occurrence& known) {
          return known.bytes >= one.bytes && known.meets(offset, 1);
        });
      };
      if (std::ranges::all_of(inner.occurrences, is_plain_to_see)) continue;
      for (const occurrence& one : inner.occurrences) add_parts(one, event.host.begin, index, own.members);
      for (const occurrence& one : inner.flags) add_parts(one, event.host.begin, index, own.flags);
      own.objects.push_back({event.host, event.type});
    }
    if (!mode().displaced) find_room(in, held, events, surveys);
    if (own.objects.empty()) return;

    const std::scoped_lock lock(mutex_);
    revealed_members& all = found_[in.id];
    all.members.insert(all.members.end(), own.members.begin(), own.members.end());
    all.flags.insert(all.flags.end(), own.flags.begin(), own.flags.end());
    all.objects.insert(all.objects.end(), own.objects.begin(), own.objects.end());
    revealing_.insert(&outer);
  }

  std::vector<revealed_members> finish() && {
    for (const auto& [type, where] : rooms_) {
      // All that an aggregate can hide is a union. A description that has listed such an object in it knows to.
      if (!where.holder->facts().aggregate || !revealing_.contains(type))
        throw_unseen(*where.holder, *where.owner, where.host);
    }
    for (revealed_members& all : found_)
      std::ranges::stable_sort(all.objects, {}, [](const revealed_object& one) { return one.host.begin; });
    return std::move(found_);
  }

 private:
  struct room {
    address host;
    const element_type* holder;
    const element_type* owner;
  };

  /// What `m.hidden` covers, and the chosen classes themselves, hide nothing more.
  static void clear_known(const slice& held, std::span<const detail_event> events, recent_surveys& surveys,
                          std::span<std::uint8_t> marks) {
    const auto clear = [&](interval host) {
      const interval part = clip(host, held.host_bytes());
      if (part.size() != 0) std::ranges::fill(marks.subspan(part.begin - held.host, part.size()), 0);
    };
    for (const detail_event& event : events) {
      if (event.is == detail_event::nature::hides) clear(event.host);
      if (event.is != detail_event::nature::entered) continue;
      for (const interval base : surveys.in(*event.type).bases)
        clear({event.host.begin + base.begin, event.host.begin + base.end});
    }
  }

  /// Looks for unlisted bytes that could be an object of a chosen class.
  void find_room(const block& in, const slice& held, std::span<const detail_event> events, recent_surveys& surveys) {
    const element_type& outer = *in.kind_of(held).type;
    for (const member_key& key : finder_->chosen()) {
      const element_type& owner = *key.owner;
      if (!owner.facts().simple || owner.data_size == 0) continue;
      std::vector<const element_type*> holders = {nullptr};
      std::vector<std::uint8_t> marks = mark_unlisted(in, held, events, [&](const opaque_zone& zone) {
        auto known = std::ranges::find(holders, zone.in);
        if (known == holders.end() && !zone.in->facts().declared_plain && finder_->could_embed(*zone.in, owner))
          known = holders.insert(known, zone.in);
        return static_cast<std::uint8_t>(
            known == holders.end() ? 0 : std::min<std::ptrdiff_t>(known - holders.begin(), UINT8_MAX));
      });
      clear_known(held, events, surveys, marks);
      const std::size_t alignment = std::min(owner.alignment, outer.alignment);
      for (std::size_t at = 0, start = 0; at != marks.size(); ++at) {
        if (at % outer.size == 0) start = at;
        if (marks[at] == 0) start = align_up(at + 1, alignment);
        if (at + 1 != start + owner.data_size) continue;
        const std::scoped_lock lock(mutex_);
        rooms_.emplace(&outer, room{held.host + start, holders[marks[at]], &owner});
        return;
      }
    }
  }

  const record* walked_;
  const occurrence_finder* finder_;
  const element_source* source_;
  std::mutex mutex_;
  std::vector<revealed_members> found_;

  /// By the type of the element.
  std::map<const element_type*, room> rooms_;
  std::set<const element_type*> revealing_;
};

}  // namespace

std::vector<revealed_members> search_members(const record& walked, const occurrence_finder& finder,
                                             std::span<const block_id> blocks, const element_source& source,
                                             replay_mode mode, root& roots, team& workers) {
  searcher search(walked, finder, source, mode);
  workers.for_each(blocks.size(),
                   [&](std::size_t i) { replay(walked, walked.decoded()[blocks[i]], roots, workers, search); });
  return std::move(search).finish();
}

void require_no_variant(const type_survey& seen, address element) {
  if (seen.variant == nullptr) return;
  throw fault{errc::undescribed, element, location{},
              "a chosen member may be inside a " + type_name(*seen.variant->id) +
                  ", whose alternative is a value like any other",
              "Name the member that holds the variant, or transfer everything"};
}

void throw_unseen(const element_type& holder, const element_type& owner, address element) {
  const std::string name = type_name(*owner.id);
  throw fault{errc::undescribed, element, location{},
              "ferry cannot see whether " + type_name(*holder.id) + " holds a " + name + ", whose members were chosen",
              "In its description, list each " + name +
                  " with m.member(x). Then say that the rest are mere values: with "
                  "m.keep(x) for each, or for the whole object"};
}

}  // namespace ferry::detail
