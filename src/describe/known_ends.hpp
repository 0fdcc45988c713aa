#pragma once

#include <cstddef>
#include <map>
#include <tuple>

#include <ferry/detail/visitor.hpp>

#include "support/address.hpp"

namespace ferry::detail {

/// Remembers where long strings end, so that one which many elements share, or point into, is read once.
/// The memory must not change while this lives.
class known_ends {
 public:
  /// The length, with its sentinel, of the array at `first`; or 0 if none of its first `limit` elements ends it.
  std::size_t measure(address first, const sentinel& end, std::size_t limit);

 private:
  /// By the way of ending, the elements' phase and the sentinel's address: the first element that was read.
  std::map<std::tuple<address, std::size_t, address>, address> starts_;
};

}  // namespace ferry::detail
