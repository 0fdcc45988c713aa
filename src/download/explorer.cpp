// How an explorer runs descriptions. What it does with their calls is in explorer_calls.cpp.

#include "download/explorer.hpp"

#include <algorithm>
#include <cstring>

#include <ferry/members.hpp>

#include "download/faults.hpp"
#include "download/search.hpp"
#include "download/trail.hpp"
#include "support/fault_guard.hpp"
#include "support/tuning.hpp"

namespace ferry::detail::downloading {
namespace {

/// With fewer elements than this, a trip over the link for each array costs less than describing them twice.
constexpr std::size_t fewest_to_postpone = 4;

constexpr std::size_t shortest_tail = 256;

constexpr std::size_t elements_tried = 8;

/// In elements. It changes an index's remainder and its quotient, by any likely number.
constexpr std::size_t odd_skew = 257;

/// Room for a copy, and after it a zero word, at which a description that measures a trailing string stops.
std::byte* make_room(growing_array<std::byte>& buffer, std::size_t bytes, std::size_t alignment, std::size_t skew) {
  if (const std::size_t needed = skew + bytes + alignment + sizeof(address); buffer.size() < needed) {
    buffer.clear();
    buffer.resize(needed);
  }
  std::byte* const first = bytes_at(align_up(address_of(buffer.begin()), alignment) + skew);
  store_word(first + bytes, 0);
  return first;
}

}  // namespace

explorer::explorer(search& owner)
    : search_(&owner),
      trail_(owner.kept_trail()),
      copies_(owner.where().is_gpu()),
      shows_all_(owner.shows() == readable::all_arrays),
      reader_(owner.from()),
      marker_(owner.found(), owner.threads()) {}

inline explorer::level& explorer::current_level() {
  while (levels_.size() <= depth_) levels_.push_back(std::make_unique<level>());
  return *levels_[depth_];
}

inline void explorer::make_copy(const window& view, std::size_t tail, bool begun) {
  const job& elements = *frame_.elements;
  if (elements.each != nullptr && elements.each->to_copy != 0 && tail == 0) {
    frame_.copy = bytes_at(frame_.device + elements.each->to_copy);
    if (begun) std::memcpy(frame_.copy, frame_.original, frame_.bytes);
    return;
  }
  const std::size_t at_hand = view.ready.end - frame_.device;
  const std::size_t likely_tail = has_tails_ ? tails_.get(elements.type, [] { return std::size_t{0}; }) : 0;
  frame_.copied = std::min(at_hand, frame_.bytes + std::max(tail, likely_tail));
  frame_.cut_short = frame_.copied != at_hand;
  frame_.copy = make_room(current_level().elements, frame_.copied, elements.type->alignment, trial_ ? trial_->skew : 0);
  std::memcpy(frame_.copy, frame_.original, frame_.copied);
}

[[gnu::always_inline]] inline void explorer::run_descriptions(std::size_t tail, std::vector<retry>& later) {
  const job& elements = *frame_.elements;
  const std::size_t size = elements.type->size;
  const each_call description = elements.description();
  for (std::size_t done = 0; done != elements.count;) {
    try {
      if (trail_ == nullptr) [[likely]] {
        description.describe(*this, frame_.copy + (done * size), elements.count - done, description.context,
                             elements.index + done);
        return;
      }
      run_with_trail(elements.part(done, 1), frame_.copy + (done * size));
      ++done;
    } catch (const postponed& at) {
      if (trial_) trial_->postponed = true;
      if (at.slot != nullptr) done = offset_of(at.slot) / size;
      const std::size_t end = at.slot != nullptr ? done + 1 : elements.count;
      for (; done != end; ++done)
        later.push_back({elements.part(done, 1), done + 1 == elements.count ? std::max(tail, at.tail) : 0, true});
    }
  }
}

[[gnu::always_inline]] inline void explorer::describe_part(const job& elements, std::size_t tail, bool begun,
                                                           bool may_postpone, std::vector<retry>& later) {
  const interval bytes = elements.bytes();
  const interval needed{bytes.begin, bytes.end + tail};
  const window& view = reader_.look(needed);
  if (!covers(view.ready, needed)) {
    wanted_.push_back(needed);
    later.push_back({elements, tail, begun});
    return;
  }

  std::byte* const original = bytes_at(bytes.begin + view.shift);
  frame_ = {&elements, original, bytes.size(), bytes.begin, original, bytes.size(), may_postpone};
  if (copies_) make_copy(view, tail, begun);
  work_ += elements.count;
  run_descriptions(tail, later);
}

std::size_t explorer::describe(std::span<const job> jobs) {
  for (const job& elements : copies_ ? jobs : std::span<const job>()) {
    if ((elements.each == nullptr || elements.each->to_copy == 0) && is_untried(elements.description(), false))
      require_same_anywhere(elements, [this](const job& some) { describe({&some, 1}); });
  }
  const std::size_t work_before = work_;
  const bool may_postpone = jobs.size() >= fewest_to_postpone || jobs.front().count >= fewest_to_postpone;

  struct nesting {
    explorer& self;
    frame outer;
    ~nesting() {
      self.frame_ = outer;
      --self.depth_;
    }
  };
  const nesting restore{*this, frame_};
  ++depth_;

  std::vector<retry> later;
  for (const job& elements : jobs) describe_part(elements, 0, false, may_postpone, later);
  while (!later.empty()) {
    if (!wanted_.empty()) search_->from().fetch(std::exchange(wanted_, {}));
    for (const retry& next : std::exchange(later, {}))
      describe_part(next.elements, next.tail, next.begun, may_postpone, later);
  }
  return work_ - work_before;
}

/// A copy is not where its element is. So the first few elements that a description meets are tried at two addresses.
void explorer::require_same_anywhere(const job& elements, const std::function<void(const job&)>& describe_some) {
  const job some = elements.part(0, std::min(elements.count, elements_tried));
  const auto try_at = [&](std::size_t skew) {
    trial_ = {.skew = skew};
    describe_some(some);
    return *std::exchange(trial_, std::nullopt);
  };
  const std::size_t size = elements.type->size;
  const std::size_t skew = size * (size <= odd_skew ? odd_skew : 1);
  trial far = try_at(skew);
  if (far.postponed) far = try_at(skew);
  const trial near = try_at(0);
  if (far.postponed || near.postponed || far.digest == near.digest) return;
  if (trail_ != nullptr) trail_->current = {some.from, some.index};
  throw depends_on_address();
}

/// A fault leaves the trail at its element.
void explorer::run_with_trail(const job& elements, const std::byte* first) {
  const auto stop_after_wild_read = [] {
    if (fault_guard::has_faulted()) throw wild_read{};
  };
  stop_after_wild_read();
  const reached_element outer = std::exchange(trail_->current, {elements.from, elements.index});
  const each_call description = elements.description();
  try {
    description.describe(*this, first, 1, description.context, elements.index);
  } catch (const postponed&) {
    stop_after_wild_read();
    trail_->current = outer;
    throw;
  }
  stop_after_wild_read();
  trail_->current = outer;
}

/// Gives what turns an element's address into its copy's.
address explorer::copy_whole_array(const element_type& type, interval bytes, const window& view) {
  std::byte* const copy =
      make_room(current_level().whole_array, bytes.size(), type.alignment, trial_ ? trial_->skew : 0);
  const std::byte* const original = bytes_at(bytes.begin + view.shift);
  const std::size_t piece = tuned.thread_bytes;
  if (bytes.size() <= piece) {
    std::memcpy(copy, original, bytes.size());
  } else {
    search_->workers().for_each(divide_up(bytes.size(), piece), [&](std::size_t i) {
      std::memcpy(copy + (i * piece), original + (i * piece), std::min(piece, bytes.size() - (i * piece)));
    });
  }
  return address_of(copy) - bytes.begin;
}

void explorer::require(interval bytes, const void* slot) {
  wanted_.push_back(bytes);
  if (frame_.may_postpone && !noexcept_adapter::is_answering()) throw postponed{slot};
  search_->from().fetch(std::exchange(wanted_, {}));
}

/// The description reads a trailing array from the copy, and may have done so to find its length. So one that only just
/// fits may have been cut off.
void explorer::require_in_copy(interval trailing) {
  const std::size_t end = trailing.end - frame_.device;
  if (end < frame_.bytes) return;
  const std::size_t tail = end - frame_.bytes;
  has_tails_ = true;
  std::size_t& likely_tail = tails_.get(frame_.elements->type, [] { return std::size_t{0}; });
  likely_tail = std::max({shortest_tail, 2 * tail, likely_tail / 2});
  if (end > frame_.copied) throw postponed{nullptr, tail};
  if (end == frame_.copied && frame_.cut_short) throw postponed{nullptr, tail + 1};
}

}  // namespace ferry::detail::downloading
