#pragma once

// What an `each` lists, as one number. Parents that share a table have it recorded once, and keep only this.

#include <cstddef>
#include <cstdint>
#include <optional>

#include <ferry/detail/visitor.hpp>

#include "support/mapped_memory.hpp"

namespace ferry::detail {

/// It says the same of an element whichever parent gives it, as long as `digest_of_each` is the same.
inline bool is_pure(const listing& call) { return call.each->stateless || call.as->does == role::verb::rows; }

/// Tells one pure `each` from another.
std::uint64_t digest_of_each(const listing& call);

/// Runs the `each` on `count` of the host's elements, from `index` on. Nothing, if it makes a mistake there.
/// `depth` is how many others are running.
std::optional<std::uint64_t> digest_of_listings(const listing& call, std::size_t index, std::size_t count,
                                                mapping_window& readable, std::size_t depth);

}  // namespace ferry::detail
