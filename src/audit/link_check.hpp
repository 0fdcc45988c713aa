#pragma once

#include <utility>
#include <vector>

#include "describe/origins.hpp"
#include "support/address.hpp"
#include "support/byte_adder.hpp"
#include "support/byte_set.hpp"
#include "support/interval_union.hpp"
#include "support/storage.hpp"

namespace ferry::detail {

/// Finds every link to nothing. The layout stops at the first, and cannot run while there are other mistakes.
class link_check {
 public:
  struct link {
    address target;
    location where;
    reached_element at;
  };

  void add_array(interval copied) { adder_.add(copied, alone); }

  /// An empty array, or an unreadable one: links into that are not to be blamed as well.
  void add_unread_array(interval bytes) {
    if (bytes.begin > address_mask) return;
    if (bytes.size() == 0) {
      empty_arrays_.add(bytes.begin, alone);
    } else {
      unreadable_.add(bytes);
    }
  }

  /// Says whether the link is kept for later. One that an each lists for many parents is kept once.
  bool add_link(address slot, const link& listed) {
    if (is_sound(listed.target) || slots_.add({slot, slot + 1}, alone).size() == 0) return false;
    links_.push_back(listed);
    return true;
  }

  /// The links that point neither into an array nor one past it.
  std::vector<link> dangling() && {
    std::erase_if(links_, [&](const link& listed) { return is_sound(listed.target); });
    return std::move(links_);
  }

 private:
  static constexpr auto alone = downloading::company::alone;

  [[nodiscard]] bool is_sound(address target) const {
    const auto in_array = [&](address place) {
      return arrays_.contains({place, place + 1}) || unreadable_.around(place).size() != 0;
    };
    return target <= address_mask &&
           (in_array(target) || in_array(target - 1) || empty_arrays_.contains({target, target + 1}));
  }

  storage memory_;
  downloading::byte_set arrays_{memory_};
  downloading::byte_adder adder_{arrays_};
  downloading::byte_set empty_arrays_{memory_};
  interval_union unreadable_;
  downloading::byte_set slots_{memory_};
  std::vector<link> links_;
};

}  // namespace ferry::detail
