#pragma once

#include <cstddef>

#include "support/address.hpp"
#include "support/byte_set.hpp"
#include "support/interval_union.hpp"

namespace ferry::detail::downloading {

/// One thread's way of adding arrays to a set, in which shared arrays and sliding windows cost only what is new.
class byte_adder {
 public:
  explicit byte_adder(byte_set& set) : set_(&set) {}

  /// Calls `fresh(interval)` for intervals that hold every byte that was new, and maybe some more.
  template <class Fresh>
  [[gnu::always_inline]] void add(interval bytes, company threads, const Fresh& fresh) {
    if (is_long_repeat(bytes)) [[unlikely]] {
      add_repeat(bytes, threads, fresh);
    } else if (const interval added = set_->add(bytes, threads, recent_); added.size() != 0) {
      fresh(added);
    }
  }

  [[gnu::always_inline]] void add(interval bytes, company threads) {
    add(bytes, threads, [](interval /*fresh*/) {});
  }

  [[gnu::always_inline]] void add(address place, company threads) { set_->add({place, place + 1}, threads, recent_); }

 private:
  /// Adding an array again takes time in proportion to its length. From this length on that is worth avoiding.
  static constexpr std::size_t long_array = 512;

  /// Arrays of like length whose middles are new cannot overlap much, so those need not be remembered.
  [[nodiscard]] bool is_long_repeat(interval bytes) const {
    const address middle = bytes.begin + (bytes.size() / 2);
    return bytes.size() >= long_array && set_->contains({middle, middle + 1});
  }

  template <class Fresh>
  [[gnu::noinline]] void add_repeat(interval bytes, company threads, const Fresh& fresh) {
    repeated_.add(bytes, [&](interval part) {
      if (const interval added = set_->add(part, threads); added.size() != 0) fresh(added);
    });
  }

  byte_set* set_;
  byte_set::recent_page recent_;
  interval_union repeated_;
};

}  // namespace ferry::detail::downloading
