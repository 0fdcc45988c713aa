#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <utility>

#include <ferry/detail/visitor.hpp>

#include "support/address.hpp"
#include "support/interval_union.hpp"

namespace ferry::detail {

/// Measures strings and `until` arrays in memory that is seen a piece at a time, and that may end before they do.
/// A text that many of them share is read once, in whatever order they come.
class sentinel_search {
 public:
  /// The length, with its sentinel, of the array at `first`; 0 if its memory ends first. `view(place)` gives the bytes
  /// from an element on: at least that element's, or none.
  template <class View>
  std::size_t measure(address first, const sentinel& end, const View& view) {
    const std::size_t size = end.type->size;
    // A test with state of its own may answer differently each time.
    const std::size_t glance = end.context == nullptr ? glance_ : SIZE_MAX;
    interval_union* passed = nullptr;
    for (std::size_t length = 0;;) {
      std::size_t most = glance - length;
      if (length >= glance) {
        passed = &passed_[{reinterpret_cast<address>(end.find), first % size}];
        const interval unread = passed->gap_from(first + (length * size));
        if (unread.begin != first + (length * size)) glance_ = shared_glance;
        length = (unread.begin - first) / size;
        most = unread.size() / size;
      }
      const std::span<const std::byte> bytes = view(first + (length * size));
      const std::size_t count = std::min(most, bytes.size() / size);
      const std::size_t found = end.find(bytes.data(), count, end.context);
      length += found;
      if (count != 0 && found == count) continue;
      if (passed != nullptr) passed->add({first, first + (length * size)});
      return count != 0 ? length + 1 : 0;
    }
  }

 private:
  /// How many elements are read before memory is consulted, which pays only once texts have proved to be shared.
  static constexpr std::size_t first_glance = 4096;
  static constexpr std::size_t shared_glance = 64;
  std::size_t glance_ = first_glance;

  /// The elements that end nothing, by the way of ending and their phase.
  std::map<std::pair<address, std::size_t>, interval_union> passed_;
};

}  // namespace ferry::detail
