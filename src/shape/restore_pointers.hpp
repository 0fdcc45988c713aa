#pragma once

#include <cstddef>
#include <functional>

#include "layout/settings.hpp"
#include "shape/dependence.hpp"

namespace ferry::detail {

[[gnu::always_inline]] inline bool is_as_planned(const setting& set, const std::byte* word) {
  const address found = load_word(word);
  return set.is == setting::nature::kept ? (found & address_mask) == set.host : found == set.device;
}

/// Throws a `shape_changed` fault unless `word`, which came from the device, is the pointer that the plan put there.
[[gnu::always_inline]] inline void check_pointer(const block& in, const slice& held, const edge& listed,
                                                 const setting& set, const std::byte* word) {
  if (!is_as_planned(set, word)) [[unlikely]]
    throw_shape_changed({in, held, &listed, nullptr, held.host_of(set.offset), in.site_of(listed).where}, side::device);
}

/// Checks the pointers in a block's strip, which came from the device, and gives it the host's pointers and skipped
/// members, so that descriptions can run on it. It calls `before_reading` with each slice of the host's that it is
/// about to read; those before it are then complete. Says how many pointers it has tagged.
std::size_t restore_pointers(const plan& whole, const block& in, std::byte* strip, const block_tags& tags,
                             const std::function<void(const slice&)>& before_reading);

}  // namespace ferry::detail
