#pragma once

// What each listed member holds on either side.

#include <cstddef>
#include <cstdint>

#include "layout/plan.hpp"
#include "support/prefetch.hpp"

namespace ferry::detail {

/// Bytes of a block's strip that are ferry's business rather than the user's values.
struct setting {
  enum class nature : std::uint8_t {
    pointer,   ///< Holds `device` there and `host` here.
    kept,      ///< Holds `host` on both sides.
    length,    ///< Holds `device` there, and something that the plan does not know here.
    cleared,   ///< A skipped member: `bytes` zeros there.
    ignored,   ///< A skipped member that goes up after all.
    growable,  ///< Its `bytes` of pointers: there the first holds `device`, and here they hold anything.
  };

  nature is;
  std::uint32_t offset;
  address device = 0;
  address host = 0;
  std::size_t bytes = sizeof(address);

  [[nodiscard]] bool is_pointer() const { return is == nature::pointer || is == nature::kept; }

  /// No kernel may change its first word.
  [[nodiscard]] bool is_checked() const { return is_pointer() || is == nature::growable; }
};

/// The settings of a pointer to `device`, and of its companions.
template <class Set>
void set_pointer(const edge& listed, const site& from, address device, const Set& set) {
  using enum setting::nature;
  const address host = listed.target();
  const std::size_t bytes = listed.bytes(from);
  const address delta = bytes == 0 ? 0 : static_cast<address>(from.delta);
  set({pointer, listed.slot, device + delta, host + delta});
  for_each_companion(listed, from, [&](std::uint32_t offset, companion::value holds) {
    if (holds == companion::value::end) {
      set({pointer, offset, device + bytes, host + bytes});
    } else {
      set({length, offset, bytes == 0 ? 0 : (bytes / from.as->type->size) - 1});
    }
  });
}

/// The settings of any edge.
template <class Use>
[[gnu::noinline]] void set_member(const block& in, const slice& held, const edge& listed, block_addresses& addresses,
                                  const Use use) {
  using enum setting::nature;
  const site& from = in.site_of(listed);
  const placement how = listed.how();
  const ruling ruled = addresses.ruling_on(listed);
  const bool keeps = ruled == ruling::hosts_bytes;
  const auto set = [&](const setting& made) {
    if (listed.slot != edge::no_slot) use(held, listed, made);
  };
  if (from.lists_growables()) {
    set({growable, listed.slot, addresses.next(listed), 0, (from.as->grows->is_vector() ? 3 : 1) * sizeof(address)});
  } else if (how <= placement::lookup && !keeps) {
    set_pointer(listed, from, addresses.next(listed), set);
  } else if (how == placement::self) {
    set({pointer, listed.slot, addresses.in_own_slice(held, listed), listed.target()});
  } else if (how == placement::skip) {
    set({keeps ? ignored : cleared, listed.slot, 0, 0, listed.bytes(from)});
    if (ruled < ruling::hosts_bytes) set({length, listed.slot, addresses.next(listed)});
  } else {
    set({from.device_vtable != 0 ? pointer : kept, listed.slot, from.device_vtable, listed.target()});
  }
}

/// Looks up where a merged layout has the next few edges' arrays.
class edge_lookups {
 public:
  edge_lookups(const plan& whole, const block& in)
      : whole_(&whole), rest_(in.edges), cached_(whole.lookups.of_edges(in.id)) {}

  /// For each edge of the block in turn.
  [[gnu::always_inline]] address next() {
    if (next_ == devices_.size()) [[unlikely]]
      refill();
    return devices_[next_++];
  }

 private:
  [[gnu::noinline]] void refill() {
    const std::size_t count = std::min(rest_.size(), devices_.size());
    look_up(rest_.first(count), cached_, *whole_->placed.map, whole_->origin, devices_.data());
    if (cached_ != nullptr) cached_ += count;
    rest_ = rest_.subspan(count);
    next_ = 0;
  }

  const plan* whole_;
  std::span<const edge> rest_;
  const std::uint32_t* cached_;
  std::array<address, address_map::batch> devices_;
  std::size_t next_ = address_map::batch;
};

template <bool Merged, class Use>
[[gnu::flatten]] void for_each_setting_in(const plan& whole, const block& in, const Use use) {
  using enum setting::nature;
  block_addresses addresses(whole, in);
  edge_lookups lookups(whole, in);
  const bool has_exceptions = !whole.placed.rulings_in(in.id).empty() || in.scratch_arrays != 0;
  const edge* const edges = in.edges.data();
  const edge* at = edges;
  for (const slice& held : in.slices) {
    for (const edge* const end = edges + held.edges_end; at != end; ++at) {
      const edge listed = *at;
      prefetch_line(address_of(at) + prefetch_bytes);
      const address found = Merged ? lookups.next() : 0;
      // Nearly all are a bare pointer or a vector, to a short array.
      if ((listed.size & ~edge::two_ends) >= long_array_bytes ||
          (Merged && has_exceptions &&
           (listed.how() == placement::scratch || addresses.ruling_on(*at) != ruling::none))) [[unlikely]] {
        set_member(in, held, *at, addresses, use);
        continue;
      }
      const address device = Merged ? found : addresses.next_short(listed);
      use(held, *at, setting{pointer, listed.slot, device, listed.target()});
      if ((listed.size & edge::two_ends) == 0) continue;
      for (const std::uint32_t word : {1U, 2U}) {
        const auto offset = static_cast<std::uint32_t>(listed.slot + (word * sizeof(address)));
        use(held, *at, setting{pointer, offset, device + listed.low_bytes(), listed.target() + listed.low_bytes()});
      }
    }
  }
}

/// Calls `use(slice, edge, setting)` for every setting of a block. It is copied, so its state must be held by
/// reference.
template <class Use>
void for_each_setting(const plan& whole, const block& in, const Use& use) {
  (whole.placed.is_merged() ? for_each_setting_in<true, Use> : for_each_setting_in<false, Use>)(whole, in, use);
}

}  // namespace ferry::detail
