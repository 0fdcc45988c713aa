#include "walk/replay.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>
#include <optional>
#include <vector>

#include "describe/each_depth.hpp"
#include "describe/fault.hpp"
#include "describe/known_ends.hpp"
#include "support/intervals.hpp"
#include "support/prefetch.hpp"
#include "walk/each_digest.hpp"

namespace ferry::detail {
namespace {

class replayer final : public visitor, tag_policy {
 public:
  replayer(const record& walked, team& workers, replay_observer& observer, const replayer* outer)
      : visitor(observer.mode().details, observer.mode().watched),
        mode_(observer.mode()),
        depth_(outer != nullptr ? outer->depth_ + 1 : 0),
        outer_(outer),
        walked_(&walked),
        workers_(&workers),
        observer_(&observer) {}
  replayer(const replayer&) = delete;
  replayer& operator=(const replayer&) = delete;
  ~replayer() = default;

  void describe(const block& in, root& roots) {
    begin(in, in.slices.front());
    locate(nullptr);
    to_strip_ = edge::no_slot - address_of(static_cast<const void*>(&roots.first));
    run([&] { roots.describe(*this); });
    events_.clear();
    counts_.clear();
  }

  /// `slices()` describes some. One guard serves them all, where the first wild read makes the rest pointless.
  template <class Slices>
  void describe_together(const Slices& slices) {
    if (!mode_.tagged || mode_.guarded || mode_.details) {
      slices();
      return;
    }
    run(slices);
    report_counts();
  }

  /// `array` is the start of the whole array, from which an `each` counts its index.
  [[gnu::always_inline]] void describe(const block& in, const slice& held, const each_call* each, address array) {
    if (mode_.guarded || mode_.details) [[unlikely]] {
      describe_and_report(in, held, each, array);
    } else {
      describe_slice(in, held, each, array, [this](const auto& body) {
        try {
          body();
        } catch (const unreadable&) {
          leave_if_faulted();
        }
        if (next_ != end_) leave_if_faulted();
        while (next_ != end_) miss_next();
      });
    }
  }

  /// The same for an outermost block's slices from `held` on, with nothing done for each that can be done once.
  void describe_all(const block& in, const slice* held, replay_observer::whole_block source) {
    constexpr std::ptrdiff_t lookahead = 12;
    const slice* const end = in.slices.data() + in.slices.size();
    const edge* const edges = in.edges.data();
    const slice_kind* const kinds = in.kinds.data();
    begin(in, *held);
    for (; held != end; ++held) {
      if (source.strip == nullptr && end - held > lookahead) __builtin_prefetch(bytes_at(held[lookahead].host));
      held_ = held;
      end_ = edges + held->edges_end;
      const element_type& type = *kinds[held->kind].type;
      if (&type == source.passed_over) {
        next_ = end_;
        continue;
      }
      locate(source.strip != nullptr ? source.strip + held->strip : bytes_at(held->host));
      try {
        type.describe(*this, bytes_at(first_), held->bytes == type.size ? 1 : held->bytes / type.size, nullptr, 0);
      } catch (const unreadable&) {
        leave_if_faulted();
      }
      if (next_ == end_) [[likely]]
        continue;
      leave_if_faulted();
      while (next_ != end_) miss_next();
    }
  }

  void list(const listing& call) override {
    const bool expected = next_ != end_ && matches(*next_, call);
    if (!expected && !catch_up(call)) [[unlikely]]
      return;
    const edge& recorded = *next_++;
    if (call.each != nullptr || followed_a_tag_) [[unlikely]]
      go_on_from(recorded, call);
  }

  [[gnu::noinline]] void go_on_from(const edge& recorded, const listing& call) {
    leave_if_faulted();
    if (call.each == nullptr) return;
    if (mode_.watched && in_->kind_of(*held_).type == nullptr && !call.each->stateless) observer_->has_captures();
    if (!in_->repeats.empty() && !repeats_as_recorded(recorded, call)) [[unlikely]] {
      observer_->differs({*in_, *held_, &recorded, nullptr, in_->element_of(recorded), call.where});
    } else if (recorded.how() == placement::holders) {
      describe_nested(recorded, *call.each);
    }
  }

  void list_array(const void* slot, std::size_t count, const role& as, call_site from) override {
    if (next_ != end_) [[likely]] {
      const edge recorded = *next_;
      prefetch_line(address_of(next_) + prefetch_bytes);
      const site& known = sites_[recorded.site_index()];
      if (known.as == &as && count < known.replay_count &&
          ((count * known.element_bytes) | known.size_flags) == recorded.size &&
          recorded.slot == static_cast<std::uint32_t>(address_of(slot) + to_strip_) &&
          recorded.target() == (load_word(slot) & address_mask)) [[likely]] {
        ++next_;
        if (followed_a_tag_) [[unlikely]]
          leave_if_faulted();
        return;
      }
    }
    visitor::list_array(slot, count, as, from);
  }

  /// Its size and the place of its elements are values, and a vector's room was reckoned once.
  void list_growable(const listing& room, std::size_t /*size*/) override {
    if (next_ != end_ && sites_[next_->site_index()].as == room.as && next_->slot == slot_of(room.slot) &&
        room.as->grows->is_vector() && !followed_a_tag_) [[likely]] {
      ++next_;
      return;
    }
    listing same = room;
    const edge* const recorded = next_ != end_ && next_->slot == slot_of(room.slot) ? next_ : find(room.slot);
    if (recorded != nullptr && in_->site_of(*recorded).as == room.as) {
      same.target = bytes_at(recorded->target());
      if (room.as->grows->is_vector()) same.count = in_->bytes_of(*recorded) / room.as->type->size;
    }
    replayer::list(same);
  }

  /// It reads no further than the recorded length. If the array does not end there, the answer is `SIZE_MAX`.
  std::size_t measure(const void* slot, const sentinel& end, location where) override {
    const edge* const recorded = readable_edge(slot, where);
    if (recorded == nullptr) return 1;
    const site& from = in_->site_of(*recorded);
    const std::size_t count = recorded->bytes(from) / end.type->size;
    if (mode_.watched && includes(from.as->moves, flow::down)) report_array(from);
    if (mode_.displaced && (mode_.watched || is_tagged(load_word(slot)))) return count;
    // The room of one copy serves for the next.
    const address first = pointer_in(slot);
    const std::size_t found =
        host_target(first) == first ? ends_.measure(first, end, count) : known_ends().measure(first, end, count);
    return found != 0 ? found : SIZE_MAX;
  }

  identity identify(const void* slot, const hierarchy& candidates, location where) override {
    const edge* const recorded = readable_edge(slot, where);
    if (recorded == nullptr) return {};
    if (!mode_.displaced)
      return visitor::identify(is_tagged(load_word(slot)) ? bytes_at(address_of(slot) + to_host_) : slot, candidates,
                               where);
    const site& from = in_->site_of(*recorded);
    const subclass* const found = std::ranges::find(candidates, from.as, [](const subclass& one) { return &one.as; });
    return {.type = found != candidates.end() ? found : nullptr, .offset = from.delta};
  }

  void report(const mistake& found) override {
    leave_if_faulted();
    observer_->differs({*in_, *held_, nullptr, nullptr, address_of(found.object) + to_host_, found.where});
  }

  void enter(const void* object, const element_type& type) override {
    note(detail_event::nature::entered, object, type.data_size, &type);
  }

  void listed_hidden(const void* owner, std::size_t bytes) override {
    if (mode_.details) note(detail_event::nature::hides, owner, bytes);
  }

  void read_count(const void* count, std::size_t bytes) override {
    const interval place{address_of(count), address_of(count) + bytes};
    const bool temporary = place.begin > address_of(__builtin_frame_address(0)) && place.begin < outermost_frame_;
    if (temporary || place.begin - parents_.begin < parents_.size()) return;
    // A table of lengths is read in order.
    if (!counts_.empty() && place.begin == counts_.back().end && place.begin - first_ >= held_->bytes &&
        place.begin <= address_mask) {
      counts_.back().end = place.end;
      return;
    }
    // As in a sparse matrix, it may be in the array that was just listed.
    if (next_ != in_->edges.data() && next_[-1].is_short() &&
        place.begin - next_[-1].target() < next_[-1].low_bytes() &&
        reported_[next_[-1].site_index() % reported_.size()] == sites_ + next_[-1].site_index())
      return;
    note_count(place);
  }

 private:
  /// Thrown to leave the rest of a slice, when reading through a changed pointer is the only way on.
  struct unreadable {};

  [[gnu::noinline]] void note_count(interval place) {
    for (const replayer* one = this; one != nullptr; one = one->outer_) {
      if (place.begin - one->first_ < one->held_->bytes) return;
    }
    // Most lengths behind a pointer are in an array that was just listed.
    constexpr std::ptrdiff_t recent = 4;
    for (const edge* listed = next_ - std::min(recent, next_ - in_->edges.data()); listed != next_; ++listed) {
      if (!is_payload(listed->how()) || !covers(in_->host_array(*listed), place)) continue;
      report_array(in_->site_of(*listed));
      return;
    }
    if (!counts_.empty() && place.begin - counts_.back().begin <= counts_.back().size()) {
      counts_.back().end = std::max(counts_.back().end, place.end);
    } else {
      counts_.push_back(place);
    }
    if (place.begin > address_mask) throw leave_slice{};
  }

  void report_array(const site& from) {
    if (std::exchange(reported_[from.index % reported_.size()], &from) != &from) observer_->reads_array(from);
  }

  void report_counts() {
    if (!counts_.empty()) observer_->reads_counts(counts_);
    counts_.clear();
  }

  [[nodiscard]] address pointer_in(const void* slot) const {
    const address word = load_word(slot);
    return mode_.tagged && is_tagged(word) ? word & address_mask : word;
  }

  template <class Run>
  [[gnu::always_inline]] void describe_slice(const block& in, const slice& held, const each_call* each, address array,
                                             const Run& run_it) {
    begin(in, held);
    run_it([&]() __attribute__((always_inline)) {
      const std::byte* const first = observer_->elements(in, held, scratch_);
      if (first == nullptr) {
        next_ = end_;
        return;
      }
      locate(first);
      const element_type& type = *in.kind_of(held).type;
      const std::size_t count = held.bytes == type.size ? 1 : held.bytes / type.size;
      if (each != nullptr) {
        each->describe(*this, first, count, each->context, (held.host - array) / type.size);
      } else {
        type.describe(*this, first, count, nullptr, 0);
      }
    });
  }

  [[gnu::noinline]] void describe_and_report(const block& in, const slice& held, const each_call* each, address array) {
    describe_slice(in, held, each, array, [this](const auto& body) { run(body); });
    if (!events_.empty()) observer_->details(in, held, events_);
    events_.clear();
    report_counts();
  }

  void begin(const block& in, const slice& held) {
    in_ = &in;
    sites_ = in.sites.data();
    held_ = &held;
    const std::span<const edge> edges = in.edges_of(held);
    next_ = edges.data();
    end_ = next_ + edges.size();
  }

  void locate(const std::byte* first) {
    first_ = address_of(first);
    to_host_ = held_->host - first_;
    to_strip_ = held_->strip - first_;
  }

  template <class Describe>
  void compare(const Describe& describe) {
    try {
      if (!mode_.guarded && !mode_.tagged) [[likely]] {
        describe();
      } else if (const std::optional<wild_read> read = guard().run(describe, mode_.tagged ? this : nullptr)) {
        if (observer_->excuses(*in_, *held_, *read)) return;
        observer_->differs({*in_, *held_, nullptr, nullptr, held_->host, {}});
      }
    } catch (const unreadable&) {  // NOLINT(bugprone-empty-catch): what is left counts as missing
    } catch (const std::exception& thrown) {
      // It may have looked a tagged pointer up, or a copy's address. On the host's own element it threw nothing.
      const bool ours =
          dynamic_cast<const error*>(&thrown) != nullptr || dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr;
      if (!mode_.tagged || ours || !observer_->excuses(*in_, *held_, {})) throw;
      return;
    }
    while (next_ != end_) miss_next();
  }

  template <class Describe>
  void run(const Describe& describe) {
    followed_a_tag_ = false;
    try {
      compare(describe);
    } catch (const leave_slice&) {  // NOLINT(bugprone-empty-catch): the observer has heard enough
    }
  }

  /// Beyond a pointer-free array, a loop might look for the element's own address, and never find the copy's.
  [[nodiscard]] bool may_follow(address pointer) const override {
    followed_a_tag_ = true;
    return lists_array_at(pointer);
  }

  [[nodiscard]] bool lists_array_at(address pointer) const {
    const auto holds_it = [&](const edge& listed) {
      return is_payload(listed.how()) && pointer - listed.target() <= in_->bytes_of(listed);
    };
    return std::ranges::any_of(in_->edges_of(*held_), holds_it) ||
           (outer_ != nullptr && outer_->lists_array_at(pointer));
  }

  fault_guard& guard() { return guard_ ? *guard_ : guard_.emplace(); }

  /// After a wild read the description says nonsense, which is nobody's difference.
  [[gnu::noinline]] void leave_if_faulted() const {
    if ((mode_.guarded || mode_.tagged) && fault_guard::has_faulted()) throw leave_slice{};
  }

  void note(detail_event::nature is, const void* first, std::size_t bytes, const element_type* type = nullptr) {
    const address host = address_of(first) + to_host_;
    events_.push_back({is, {host, host + bytes}, type});
  }

  bool repeats_as_recorded(const edge& recorded, const listing& call) {
    const auto found = std::ranges::lower_bound(in_->repeats, in_->index_of(recorded), {}, &repeat::edge_index);
    if (found == in_->repeats.end() || found->edge_index != in_->index_of(recorded)) return true;
    listing on_host = call;
    on_host.target = bytes_at(recorded.target());
    if (is_pure(call)) return digest_of_each(on_host) == found->digest;
    if (mode_.displaced) return true;
    if (!readable_) readable_ = std::make_unique<mapping_window>(memory_, permission::read);
    return digest_of_listings(on_host, 0, call.count, *readable_, depth_) == found->digest;
  }

  [[nodiscard]] std::uint32_t slot_of(const void* slot) const {
    return slot == nullptr ? edge::no_slot : static_cast<std::uint32_t>(address_of(slot) + to_strip_);
  }

  /// A copy's pointers into their own element lead into the copy.
  [[nodiscard]] address host_target(address target) const {
    return target - first_ <= held_->bytes ? target + to_host_ : target;
  }

  [[nodiscard, gnu::always_inline]] bool matches(const edge& recorded, const listing& call) const {
    const site& from = in_->site_of(recorded);
    const element_type* const type = call.as->type;
    std::size_t bytes = 0;
    if (from.as != call.as || recorded.slot != slot_of(call.slot) ||
        __builtin_mul_overflow(call.count, type != nullptr ? type->size : 1, &bytes) || bytes != recorded.bytes(from)) {
      return false;
    }
    if (recorded.target() == (address_of(call.target) & address_mask)) [[likely]]
      return true;
    const bool never_followed =
        recorded.how() == placement::scratch || (recorded.how() == placement::null && type != nullptr);
    return never_followed || mode_.displaced || recorded.target() == host_target(address_of(call.target));
  }

  /// The next recorded edge for a slot, among those of the same element.
  [[nodiscard]] const edge* find(const void* slot) const {
    const std::uint32_t offset = slot_of(slot);
    const element_type* const type = in_->kind_of(*held_).type;
    const std::size_t limit =
        type == nullptr || slot == nullptr ? SIZE_MAX : offset - ((offset - held_->strip) % type->size) + type->size;
    for (const edge* recorded = next_; recorded != end_ && (recorded->slot < limit || recorded->slot == edge::no_slot);
         ++recorded) {
      if (recorded->slot == offset) return recorded;
    }
    return nullptr;
  }

  void miss_next() {
    const edge& missing = *next_++;
    observer_->differs({*in_, *held_, &missing, nullptr, in_->element_of(missing), in_->site_of(missing).where});
  }

  /// Reports differences until the next edge matches `call`. False if none does.
  [[gnu::noinline]] bool catch_up(const listing& call) {
    leave_if_faulted();
    if (call.as->does == role::verb::keep) {
      note(detail_event::nature::kept, call.slot, call.count);
      return false;
    }
    const edge* const recorded = find(call.slot);
    if (recorded != nullptr) {
      while (next_ != recorded) miss_next();
      if (matches(*recorded, call)) return true;
      ++next_;
    }
    listing said = call;
    said.slot = bytes_at(address_of(call.slot) + to_host_);
    said.target = bytes_at(host_target(address_of(call.target)));
    observer_->differs({*in_, *held_, recorded, &said, address_of(said.slot), call.where});
    return false;
  }

  /// The recorded edge of a pointer that is to be read through; null if it leads to device memory, or has changed.
  const edge* readable_edge(const void* slot, location where) {
    const edge* const recorded = next_ != end_ && next_->slot == slot_of(slot) ? next_ : find(slot);
    const bool same = recorded != nullptr && recorded->how() != placement::null &&
                      (mode_.displaced || recorded->target() + static_cast<address>(in_->site_of(*recorded).delta) ==
                                              host_target(pointer_in(slot)));
    if (same) return recorded->how() != placement::as_is ? recorded : nullptr;
    leave_if_faulted();
    observer_->differs({*in_, *held_, recorded, nullptr, address_of(slot) + to_host_, where});
    // The host's own pointers are as valid as they were for the upload. A copy's may be device addresses.
    if (pointer_in(slot) != load_word(bytes_at(address_of(slot) + to_host_))) throw unreadable{};
    return nullptr;
  }

  void describe_nested(const edge& recorded, const each_call& each) {
    require_stack_for_each(depth_, held_->host, in_->site_of(recorded).where);
    const auto index = static_cast<std::uint32_t>(in_->index_of(recorded));
    if (nested_in_ != in_->id || next_nested_ == in_->nested.size() || in_->nested[next_nested_].edge_index != index) {
      nested_in_ = in_->id;
      next_nested_ = static_cast<std::size_t>(
          std::ranges::lower_bound(in_->nested, index, {}, &nested_slice::edge_index) - in_->nested.begin());
    }
    const std::size_t first = next_nested_;
    while (next_nested_ != in_->nested.size() && in_->nested[next_nested_].edge_index == index) ++next_nested_;
    const std::span<const nested_slice> parts = in_->nested.subspan(first, next_nested_ - first);

    const auto describe_part = [&](replayer& by, const nested_slice& part) {
      const block& in = by.reader_.read(*walked_, part.in);
      by.describe(in, in.slices[part.slice_index], &each, recorded.target());
    };
    if (parts.empty()) return;
    if (parts.size() <= 2) {  // Two are just a short array across a seam.
      if (!nested_) nested_ = std::make_unique<replayer>(*walked_, *workers_, *observer_, this);
      nested_->outermost_frame_ = outermost_frame_;
      nested_->parents_ = {first_, first_ + held_->bytes};
      nested_->describe_together([&] {
        for (const nested_slice& part : parts) describe_part(*nested_, part);
      });
      return;
    }
    workers_->for_each(parts.size(), [&](std::size_t i) {
      replayer helper(*walked_, *workers_, *observer_, this);
      helper.parents_ = {first_, first_ + held_->bytes};
      helper.describe_together([&] { describe_part(helper, parts[i]); });
    });
  }

  const edge* next_ = nullptr;
  const edge* end_ = nullptr;
  const site* sites_ = nullptr;
  const block* in_ = nullptr;
  const slice* held_ = nullptr;
  address first_ = 0;
  address to_strip_ = 0;
  address to_host_ = 0;

  replay_mode mode_;
  mutable volatile bool followed_a_tag_ = false;  ///< Set in a signal handler.
  std::size_t depth_;
  const replayer* outer_;
  interval parents_ = {};  ///< What that is describing.

  /// Temporaries of descriptions lie below this.
  address outermost_frame_ = address_of(__builtin_frame_address(0));

  const record* walked_;
  team* workers_;
  replay_observer* observer_;
  block_reader reader_;  ///< For nested blocks.
  growing_array<std::byte> scratch_;
  known_ends ends_;
  std::vector<detail_event> events_;
  std::vector<interval> counts_;
  std::array<const site*, 8> reported_ = {};
  std::optional<fault_guard> guard_;
  mapped_memory memory_;
  std::unique_ptr<mapping_window> readable_;

  std::unique_ptr<replayer> nested_;
  std::optional<block_id> nested_in_;
  std::size_t next_nested_ = 0;
};

}  // namespace

void replay(const record& walked, const block& in, root& roots, team& workers, replay_observer& observer) {
  constexpr std::size_t lookahead = 8;
  replayer checker(walked, workers, observer, nullptr);
  if (in.id == 0) checker.describe(in, roots);
  const std::size_t first = in.id == 0 ? 1 : 0;
  if (first == in.slices.size()) return;
  const replay_mode mode = observer.mode();
  const auto source = mode.guarded || mode.details ? std::nullopt : observer.all_elements();
  checker.describe_together([&] {
    if (source) {
      checker.describe_all(in, &in.slices[first], *source);
      return;
    }
    for (std::size_t i = first; i != in.slices.size(); ++i) {
      if (i + lookahead < in.slices.size()) __builtin_prefetch(bytes_at(in.slices[i + lookahead].host));
      checker.describe(in, in.slices[i], nullptr, 0);
    }
  });
}

void replay_roots(const record& walked, root& roots, team& workers, replay_observer& observer) {
  block_reader reader;
  replayer(walked, workers, observer, nullptr).describe(reader.read(walked, 0), roots);
}

void replay_all(const record& walked, root& roots, team& workers, replay_observer& observer,
                const std::function<bool(block_id)>& wanted) {
  std::vector<block_id> chosen;
  for (const std::vector<block_id>& wave : walked.waves) {
    chosen.clear();
    std::ranges::copy_if(wave, std::back_inserter(chosen), [&](block_id id) { return !wanted || wanted(id); });
    for_each_block(walked, chosen, workers, [&](const block& in) { replay(walked, in, roots, workers, observer); });
  }
}

}  // namespace ferry::detail
