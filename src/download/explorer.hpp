#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <ferry/detail/visitor.hpp>

#include "describe/polymorphic.hpp"
#include "describe/sentinel_search.hpp"
#include "download/marker.hpp"
#include "download/memo.hpp"
#include "download/source.hpp"
#include "support/address.hpp"
#include "support/growing_array.hpp"
#include "walk/finished_eaches.hpp"
#include "walk/traversal.hpp"

namespace ferry::detail::downloading {

class search;
struct trail;

/// One thread of a search. It runs descriptions and marks what they list.
///
/// On the host target a description runs on the element itself. On a GPU it runs on a private copy, in which a pointer
/// to an array that it may read is turned into one to the host's view as it is listed. The source itself never
/// changes, so any thread may describe any element, any number of times.
class explorer final : public visitor, public traversal::worker {
 public:
  explicit explorer(search& owner);
  explorer(const explorer&) = delete;
  explorer& operator=(const explorer&) = delete;
  ~explorer() = default;

  std::size_t describe(std::span<const job> jobs) override;

  void list(const listing& call) override;
  void list_array(const void* slot, std::size_t count, const role& as, call_site from) override;
  std::size_t measure(const void* slot, const sentinel& end, location where) override;
  identity identify(const void* slot, const hierarchy& candidates, location where) override;
  void mend_range(const void* first_slot, const void* last_slot) override;
  void listed_hidden(const void* owner, std::size_t bytes) override;

  void finish() { marker_.finish(); }

 private:
  /// The elements under description. With no job it stands for the caller, who holds the pointer to the roots.
  struct frame {
    const job* elements = nullptr;
    std::byte* copy = nullptr;
    std::size_t bytes = 0;
    address device = 0;
    const std::byte* original = nullptr;

    /// From the first element on: how much the copy holds.
    std::size_t copied = 0;

    bool may_postpone = false;

    /// The device has more at hand after what was copied.
    bool cut_short = false;
  };

  /// Leaves a description that needs an array which is better fetched along with others, or which trails its element
  /// and is not all in the copy. It is run again after that.
  struct postponed {
    const void* slot;      ///< Null if the element is not known.
    std::size_t tail = 0;  ///< The bytes that it needs after the last element.
  };

  struct retry {
    job elements;
    std::size_t tail;
    bool begun;
  };

  /// The room for copies at one depth of each inside each.
  struct level {
    growing_array<std::byte> elements;
    growing_array<std::byte> whole_array;
  };

  void describe_part(const job& elements, std::size_t tail, bool begun, bool may_postpone, std::vector<retry>& later);
  void require_same_anywhere(const job& elements, const std::function<void(const job&)>& describe_some);
  [[nodiscard]] bool is_untried(const each_call& description, bool with_parent) {
    return !trial_ && !std::exchange(tried_.get({description.describe, with_parent}, [] { return false; }), true);
  }
  void make_copy(const window& view, std::size_t tail, bool begun);
  void run_descriptions(std::size_t tail, std::vector<retry>& later);
  void run_with_trail(const job& elements, const std::byte* first);
  level& current_level();
  address copy_whole_array(const element_type& type, interval bytes, const window& view);
  void require(interval bytes, const void* slot);
  void require_in_copy(interval trailing);

  [[nodiscard]] std::size_t offset_of(const void* slot) const { return address_of(slot) - address_of(frame_.copy); }
  [[nodiscard]] address on_device(const void* slot) const { return frame_.device + offset_of(slot); }
  [[nodiscard]] address device_value(const void* slot) const {
    return load_word(depth_ == 0 ? slot : frame_.original + offset_of(slot));
  }
  [[nodiscard]] interval element_around(const void* slot) const;

  window locate(interval bytes, const void* slot, location where);

  void require_member(const listing& call) const;
  void take_array(const listing& call);
  void list_link(const listing& call);
  void list_skipped(const listing& call);
  void restore_vtables(const listing& call);

  address first_hidden(const listing& call);
  void point_into_trailing(const void* owner, std::size_t bytes);
  void mark_slots(const listing& call, address value, interval bytes);
  void show(const void* slot, address shift) const {
    if (copies_) store_word(bytes_at(address_of(slot)), device_value(slot) + shift);
  }
  void show_ends(const listing& call, address shift) const;
  [[nodiscard]] static job elements_in(const listing& call, interval bytes, interval part);
  void queue_elements(const listing& call, interval bytes, interval fresh);
  void turn_parent(const listing& call, interval bytes, address from, address to) const;
  void run_each(const listing& call, interval bytes, const window& view);

  search* search_;
  trail* trail_;
  bool copies_;
  bool shows_all_;
  reader reader_;
  marker marker_;
  frame frame_;
  std::size_t work_ = 0;

  std::vector<std::unique_ptr<level>> levels_;
  std::size_t depth_ = 0;

  /// What postponed descriptions are waiting for.
  std::vector<interval> wanted_;

  /// The array that was listed last, as `ready`, if the description may read it.
  window shown_;

  /// The `hidden` array that is being listed, if it lies in or after its element.
  interval trailing_ = {};

  /// How many bytes to copy after an element, for types that have had trailing arrays.
  memo<const element_type*, std::size_t> tails_;
  bool has_tails_ = false;

  /// A description that is tried at another address than its copy would have.
  struct trial {
    std::size_t skew;
    std::size_t digest = 0;  ///< Of the arrays that it lists.
    bool postponed = false;  ///< Then it has listed some twice, and proves nothing.
  };
  std::optional<trial> trial_;
  memo<std::pair<decltype(each_call::describe), bool>, bool> tried_;

  finished_eaches finished_;
  sentinel_search sentinels_;
  memo<std::pair<const hierarchy*, address>, identity> identities_;
  memo<const element_type*, const vtable_layout*> layouts_;
};

}  // namespace ferry::detail::downloading
