#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "partial/entry_store.hpp"
#include "partial/kept_baseline.hpp"
#include "partial/room_pool.hpp"
#include "support/sorted_pairs.hpp"

namespace ferry::detail {

/// What an update does to an inventory, in the order of its steps.
struct revision {
  struct new_home {
    entry_id array;
    interval host;
  };

  /// Pointers to room that was in use before. One may name the array that it is to.
  std::vector<placed_pointer> added_first;
  std::vector<entry_id> removed;
  std::vector<new_home> moved_on_host;

  /// The one pointer to an array that meets no other now leads to another, in new room.
  struct replacement {
    entry_id pointer;
    interval host;
    interval device;
    address word;
    bool has_gap;
  };
  std::vector<replacement> replaced;

  std::vector<placed_pointer> added_last;

  std::vector<entry_id> stale;
};

/// The same knowledge as a plan has, in a form in which any part can be found and changed at the cost of that part:
/// each pointer by its place on the device, each array by its place on the host, and the pointers to each array.
///
/// Arrays that overlap on the host, and are not stale, have the same shift.
class inventory {
 public:
  /// It does not look at the host.
  inventory(const plan& whole, std::size_t root_count, team& workers);

  /// The roots are an array to which no pointer leads. Its kind is `none` if they were not copied.
  static constexpr entry_id roots = 0;
  [[nodiscard]] const role& root_role() const { return *root_role_; }
  [[nodiscard]] std::size_t root_count() const { return root_count_; }
  [[nodiscard]] std::size_t root_bytes() const { return root_role_->type->size; }

  [[nodiscard]] const known_array& array(entry_id id) const { return arrays_[id]; }
  [[nodiscard]] const known_pointer& pointer(entry_id id) const { return pointers_[id]; }

  /// Calls `use(entry_id)` for the pointers that lie in these bytes of the device, in order.
  template <class Use>
  void for_each_pointer_in(interval device, const Use& use) const {
    by_slot_.any_in(device.begin, device.end, [&](sorted_pairs::pair one) {
      use(static_cast<entry_id>(one.second));
      return false;
    });
  }

  /// The same for many stretches, whose cache misses overlap: `use(index, std::span<const entry_id>)` for each in turn.
  void for_each_of(std::span<const interval> device,
                   const std::function<void(std::size_t, std::span<const entry_id>)>& use) const;

  template <class Use>
  void for_each_pointer_to(entry_id array, const Use& use) const {
    for (entry_id id = arrays_[array].first_pointer; id != no_entry; id = pointers_[id].next) use(id);
  }

  /// Calls `use(entry_id)` for the arrays that have any of these host bytes, and the links that lead to one.
  template <class Use>
  void for_each_array_at(interval host, const Use& use) const {
    any_array_at(host, [&](entry_id id) {
      use(id);
      return false;
    });
  }

  /// The same until `test(entry_id)` is true.
  template <class Test>
  bool any_array_at(interval host, const Test& test) const {
    return any_apart_at(host, test) || any_overlapping_at(host, test);
  }

  /// Calls `use(const known_array&, const element_type&)` for all but links.
  template <class Use>
  void for_each_array(const Use& use) const {
    for (entry_id id = 0; id != arrays_.size(); ++id) {
      const known_array& one = arrays_[id];
      if (one.kind == array_kind::none || one.kind == array_kind::link) continue;
      use(one, *(id == roots ? root_role_ : pointers_[one.first_pointer].as)->type);
    }
  }

  /// Where a host byte is; 0 if it is in nothing that was copied, or only in what is stale.
  [[nodiscard]] address device_of(address host) const;

  /// All that `device_of` knows, with what overlaps or touches on both sides joined.
  [[nodiscard]] std::vector<address_map::region> regions() const;

  /// The room of every array; `with_gaps`, as if each had a byte after its end.
  [[nodiscard]] std::vector<interval> rooms(bool with_gaps) const;

  /// The positions of the roots that reach these bytes of holders, other than through links or other roots.
  struct place {
    address host;
    address device;
  };
  [[nodiscard]] std::vector<interval> roots_that_reach(std::vector<place> places) const;

  /// Before a transfer by a plan, gives that the baseline. After it, takes that back, with the growables' host blocks;
  /// which cannot fail.
  void lend_to(const plan& some, team& workers) { baseline_.lend_to(some, workers); }
  void take_from(const plan& some) noexcept;

  /// For a growable, or an output that has its room to itself.
  void move_on_host(revision::new_home moved);

  /// Call `expect` before the device is written, and `commit` after that. It leaves to `settle` what there is no memory
  /// for, and nothing else may be called until that has succeeded.
  void expect(const revision& changes, room_pool& room);
  void commit(revision changes, room_pool& room, const plan& sent) noexcept;
  void settle(room_pool* room);

  [[nodiscard]] std::size_t bytes() const;

 private:
  /// Arrays that may overlap others are indexed by level: those of level n are at most 16 to the n bytes long.
  static constexpr std::size_t levels = 11;

  static std::size_t level_of(interval host) {
    return (static_cast<std::size_t>(std::bit_width(std::max<std::size_t>(host.size(), 1) - 1)) + 3) / 4;
  }
  static std::uint64_t key_of(std::size_t level, address host) { return (level << (address_bits + 1)) | host; }
  static bool is_indexed(const known_array& one) { return one.host.size() != 0 || one.kind == array_kind::link; }

  template <class Test>
  bool any_apart_at(interval host, const Test& test) const {
    const auto meets = [&](sorted_pairs::pair one) {
      const auto id = static_cast<entry_id>(one.second);
      return (one.first >= host.begin || arrays_[id].host.end > host.begin) && test(id);
    };
    return apart_.any_in(host.begin, host.end, meets, true);
  }

  template <class Test>
  bool any_overlapping_at(interval host, const Test& test) const {
    for (std::size_t level = 0; level != levels; ++level) {
      if (level_counts_[level] == 0) continue;
      const address earliest = host.begin - std::min(host.begin, (address{1} << (4 * level)) - 1);
      const auto meets = [&](sorted_pairs::pair one) {
        const auto id = static_cast<entry_id>(one.second);
        return (arrays_[id].host.begin >= host.begin || arrays_[id].host.end > host.begin) && test(id);
      };
      if (overlapping_.any_in(key_of(level, earliest), key_of(level, host.end), meets)) return true;
    }
    return false;
  }

  friend class inventory_builder;

  [[nodiscard]] entry_id find_same(const placed_pointer& added) const;
  void add(const placed_pointer& added);
  void attach(entry_id pointer, entry_id array) noexcept;
  void remove(entry_id id, room_pool& room) noexcept;
  void index(known_array& one, entry_id id);
  void unindex(const known_array& one, entry_id id) noexcept;
  void vacate(const revision::replacement& next, room_pool& room) noexcept;
  void replace(const revision::replacement& next);
  void free_shared_room(room_pool& room);

  entry_store<known_array, &known_array::first_pointer> arrays_;
  entry_store<known_pointer, &known_pointer::next> pointers_;
  sorted_pairs by_slot_;
  sorted_pairs apart_;  ///< No two of these overlap.
  sorted_pairs overlapping_;
  std::array<std::size_t, levels> level_counts_ = {};

  const role* root_role_ = nullptr;
  std::size_t root_count_;
  kept_baseline baseline_;

  revision unsettled_;

  /// Of arrays that are gone, and may have shared some with others.
  struct shared_room {
    interval device;
    address shift;
  };
  std::vector<shared_room> released_;
};

}  // namespace ferry::detail
