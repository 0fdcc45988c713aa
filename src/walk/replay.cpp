#include "walk/replay.hpp"

#include <algorithm>
#include <iterator>
#include <memory>
#include <vector>

#include "describe/fault.hpp"
#include "describe/known_ends.hpp"
#include "support/prefetch.hpp"

namespace ferry::detail {
namespace {

class replayer final : public visitor {
 public:
  replayer(const record& walked, team& workers, replay_observer& observer)
      : visitor(observer.wants_details()), walked_(&walked), workers_(&workers), observer_(&observer) {}
  replayer(const replayer&) = delete;
  replayer& operator=(const replayer&) = delete;
  ~replayer() = default;

  void describe(const block& in, root& roots) {
    begin(in, in.slices.front(), nullptr);
    to_image_ = edge::no_slot - address_of(static_cast<const void*>(&roots.first));
    run([&] { roots.describe(*this); });
  }

  /// `array` is the start of the whole array, from which an `each` counts its index.
  void describe(const block& in, const slice& held, const each_call* each, address array) {
    const std::byte* const first = observer_->elements(in, held, scratch_);
    if (first == nullptr) return;
    begin(in, held, first);
    const element_type& type = *in.kind_of(held).type;
    const std::size_t count = held.bytes == type.size ? 1 : held.bytes / type.size;
    run([&] {
      if (each != nullptr) {
        each->describe(*this, first, count, each->context, (held.host - array) / type.size);
      } else {
        type.describe(*this, first, count, nullptr, 0);
      }
    });
  }

  void list(const listing& call) override {
    const bool expected = next_ != end_ && matches(*next_, call);
    if (!expected && !catch_up(call)) [[unlikely]]
      return;
    const edge& recorded = *next_++;
    if (call.each != nullptr && recorded.how() == placement::holders) describe_nested(recorded, *call.each);
  }

  void list_array(const void* slot, std::size_t count, const role& as, call_site from) override {
    if (next_ != end_) [[likely]] {
      const edge recorded = *next_;
      prefetch_line(address_of(next_) + prefetch_bytes);
      const site& known = sites_[recorded.site_index()];
      if (known.as == &as && count < known.replay_count &&
          ((count * known.element_bytes) | known.size_flags) == recorded.size &&
          recorded.slot == static_cast<std::uint32_t>(address_of(slot) + to_image_) &&
          recorded.target() == (load_word(slot) & address_mask)) [[likely]] {
        ++next_;
        return;
      }
    }
    visitor::list_array(slot, count, as, from);
  }

  std::size_t measure(const void* slot, const sentinel& end, location where) override {
    if (!may_read(slot, where)) return 1;
    // The room of one copy serves for the next.
    const address first = load_word(slot);
    return host_target(first) == first ? ends_.measure(first, end, SIZE_MAX)
                                       : known_ends().measure(first, end, SIZE_MAX);
  }

  void report(const mistake& found) override {
    observer_->differs({*in_, nullptr, nullptr, address_of(found.object) + to_host_, found.where});
  }

  void enter(const void* object, const element_type& type) override {
    observer_->enter(*in_, *held_, address_of(object) + to_host_, type);
  }

 private:
  /// Thrown to leave the rest of a slice, when reading through a changed pointer is the only way on.
  struct unreadable {};

  void begin(const block& in, const slice& held, const std::byte* first) {
    in_ = &in;
    sites_ = in.sites.data();
    held_ = &held;
    const std::span<const edge> edges = in.edges_of(held);
    next_ = edges.data();
    end_ = next_ + edges.size();
    first_ = address_of(first);
    to_host_ = held.host - first_;
    to_image_ = held.image - first_;
  }

  template <class Describe>
  void run(const Describe& describe) {
    try {
      describe();
    } catch (const unreadable&) {  // NOLINT(bugprone-empty-catch): what is left counts as missing
    }
    while (next_ != end_) miss_next();
  }

  [[nodiscard]] std::uint32_t slot_of(const void* slot) const {
    return slot == nullptr ? edge::no_slot : static_cast<std::uint32_t>(address_of(slot) + to_image_);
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
    if (call.as->does == role::verb::rows && recorded.how() == placement::lookup && from.extra != call.extra)
      return false;
    if (recorded.target() == (address_of(call.target) & address_mask)) [[likely]]
      return true;
    const bool never_followed =
        recorded.how() == placement::scratch || (recorded.how() == placement::null && type != nullptr);
    return never_followed || recorded.target() == host_target(address_of(call.target));
  }

  /// The next recorded edge for a slot, among those of the same element.
  [[nodiscard]] const edge* find(const void* slot) const {
    const std::uint32_t offset = slot_of(slot);
    const element_type* const type = in_->kind_of(*held_).type;
    const std::size_t limit =
        type == nullptr || slot == nullptr ? SIZE_MAX : offset - ((offset - held_->image) % type->size) + type->size;
    for (const edge* recorded = next_; recorded != end_ && (recorded->slot < limit || recorded->slot == edge::no_slot);
         ++recorded) {
      if (recorded->slot == offset) return recorded;
    }
    return nullptr;
  }

  void miss_next() {
    const edge& missing = *next_++;
    observer_->differs({*in_, &missing, nullptr, in_->element_of(missing), in_->site_of(missing).where});
  }

  /// Reports differences until the next edge matches `call`. False if none does.
  bool catch_up(const listing& call) {
    if (call.as->does == role::verb::keep) return false;
    const edge* const recorded = find(call.slot);
    if (recorded != nullptr) {
      while (next_ != recorded) miss_next();
      if (matches(*recorded, call)) return true;
      ++next_;
    }
    listing said = call;
    said.slot = bytes_at(address_of(call.slot) + to_host_);
    said.target = bytes_at(host_target(address_of(call.target)));
    observer_->differs({*in_, recorded, &said, address_of(said.slot), call.where});
    return false;
  }

  bool may_read(const void* slot, location where) override {
    const edge* const recorded = next_ != end_ && next_->slot == slot_of(slot) ? next_ : find(slot);
    if (recorded != nullptr &&
        recorded->target() + static_cast<address>(in_->site_of(*recorded).delta) == host_target(load_word(slot))) {
      return recorded->how() != placement::as_is;
    }
    // The host's own pointers are as valid as they were for the upload. A copy's may be device addresses.
    observer_->differs({*in_, recorded, nullptr, address_of(slot) + to_host_, where});
    if (load_word(slot) != load_word(bytes_at(address_of(slot) + to_host_))) throw unreadable{};
    return recorded == nullptr || recorded->how() != placement::as_is;
  }

  void describe_nested(const edge& recorded, const each_call& each) {
    const auto index = static_cast<std::uint32_t>(in_->index_of(recorded));
    if (nested_in_ != in_ || next_nested_ == in_->nested.size() || in_->nested[next_nested_].edge_index != index) {
      nested_in_ = in_;
      next_nested_ = static_cast<std::size_t>(
          std::ranges::lower_bound(in_->nested, index, {}, &nested_slice::edge_index) - in_->nested.begin());
    }
    const std::size_t first = next_nested_;
    while (next_nested_ != in_->nested.size() && in_->nested[next_nested_].edge_index == index) ++next_nested_;
    const std::span<const nested_slice> parts = in_->nested.subspan(first, next_nested_ - first);

    const auto describe_part = [&](replayer& by, const nested_slice& part) {
      const block& in = walked_->blocks[part.in];
      by.describe(in, in.slices[part.slice_index], &each, recorded.target());
    };
    if (parts.size() <= 2) {  // Two are just a short array across a seam.
      if (!nested_) nested_ = std::make_unique<replayer>(*walked_, *workers_, *observer_);
      for (const nested_slice& part : parts) describe_part(*nested_, part);
      return;
    }
    workers_->for_each(parts.size(), [&](std::size_t i) {
      replayer helper(*walked_, *workers_, *observer_);
      describe_part(helper, parts[i]);
    });
  }

  const edge* next_ = nullptr;
  const edge* end_ = nullptr;
  const site* sites_ = nullptr;
  const block* in_ = nullptr;
  const slice* held_ = nullptr;
  address first_ = 0;
  address to_image_ = 0;
  address to_host_ = 0;

  const record* walked_;
  team* workers_;
  replay_observer* observer_;
  growing_array<std::byte> scratch_;
  known_ends ends_;

  std::unique_ptr<replayer> nested_;
  const block* nested_in_ = nullptr;
  std::size_t next_nested_ = 0;
};

}  // namespace

void replay(const record& walked, block_id id, root& roots, team& workers, replay_observer& observer) {
  constexpr std::size_t lookahead = 8;
  const block& in = walked.blocks[id];
  replayer checker(walked, workers, observer);
  if (id == 0) checker.describe(in, roots);
  for (std::size_t i = id == 0 ? 1 : 0; i != in.slices.size(); ++i) {
    if (i + lookahead < in.slices.size()) __builtin_prefetch(bytes_at(in.slices[i + lookahead].host));
    checker.describe(in, in.slices[i], nullptr, 0);
  }
}

void replay_all(const record& walked, root& roots, team& workers, replay_observer& observer,
                const std::function<bool(block_id)>& wanted) {
  std::vector<block_id> chosen;
  for (const std::vector<block_id>& wave : walked.waves) {
    chosen.clear();
    std::ranges::copy_if(wave, std::back_inserter(chosen), [&](block_id id) { return !wanted || wanted(id); });
    workers.for_each(chosen.size(), [&](std::size_t i) { replay(walked, chosen[i], roots, workers, observer); });
  }
}

}  // namespace ferry::detail
