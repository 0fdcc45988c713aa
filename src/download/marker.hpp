#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <unordered_set>
#include <utility>
#include <vector>

#include <ferry/detail/visitor.hpp>

#include "download/findings.hpp"
#include "download/memo.hpp"
#include "support/byte_adder.hpp"

namespace ferry::detail::downloading {

/// One thread's way of adding to the findings.
class marker {
 public:
  marker(findings& found, const company& threads)
      : found_(&found), threads_(&threads), pointers_(found.pointers), link_targets_(found.link_targets) {}

  /// Marks an array with no `each` as reached. Calls `fresh(interval)` for what has yet to be described, or more.
  template <class Fresh>
  [[gnu::always_inline]] void reach(const listing& call, interval bytes, const Fresh& fresh) {
    adder_for(call).add(bytes, *threads_, fresh);
  }

  /// Marks an array with an `each` as reached. Says whether some of it had been already.
  bool reach_with_each(const listing& call, interval bytes) {
    std::size_t fresh = 0;
    adder_for(call).add(bytes, *threads_, [&](interval part) { fresh += part.size(); });
    if (fresh == bytes.size()) return false;
    if (!found_->repeats.load(std::memory_order_relaxed)) found_->repeats = true;
    return true;
  }

  /// The word at `slot`, which holds `old`, is to be the host's counterpart of `value`.
  [[gnu::always_inline]] void point(address slot, address old, address value) {
    if (value != 0) pointers_.add(slot, *threads_);
    set(slot, old, value);
  }

  /// The word at `slot`, which holds `old`, is to hold `value`.
  void set(address slot, address old, address value) {
    if (old != value) add(patches_, {value != 0 ? patch::kind::word : patch::kind::unused, slot, value});
  }

  /// The word at `slot` is an end of an array at `first` that has no elements.
  void leave_unused(address slot, address first) { add(patches_, {patch::kind::unused, slot, first}); }

  void note_link_to(address target) {
    if (target != 0 && target <= address_mask) link_targets_.add(target, *threads_);
  }

  void zero(address first, std::size_t bytes) { add(patches_, {patch::kind::zeros, first, bytes}); }

  void substitute(const patch& change) { add(substitutes_, change); }

  /// Hands over what is not shared as it is found. One thread at a time.
  void finish() {
    found_->patches.push_back(std::move(patches_));
    if (!substitutes_.empty()) found_->substitutes.push_back(std::move(substitutes_));
    found_->alignment = std::max(found_->alignment, alignment_);
  }

 private:
  struct patch_hash {
    std::size_t operator()(const patch& change) const noexcept { return change.at + change.value; }
  };

  byte_adder& adder_for(const listing& call) {
    const element_type* const type = call.as->type;
    return adders_.get(type, [&] {
      alignment_ = std::max(alignment_, type->alignment);
      return byte_adder(found_->reached(type->describe != nullptr ? type : nullptr));
    });
  }

  [[gnu::noinline]] void add(std::vector<patch>& list, const patch& change) {
    if (!found_->repeats.load(std::memory_order_relaxed) || distinct_.insert(change).second) list.push_back(change);
  }

  findings* found_;
  const company* threads_;
  byte_adder pointers_;
  byte_adder link_targets_;
  memo<const element_type*, byte_adder> adders_;

  std::vector<patch> patches_;
  std::vector<patch> substitutes_;
  std::unordered_set<patch, patch_hash> distinct_;
  std::size_t alignment_ = 1;
};

}  // namespace ferry::detail::downloading
