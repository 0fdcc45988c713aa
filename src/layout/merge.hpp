#pragma once

#include <cstddef>
#include <functional>
#include <optional>

#include "layout/layout.hpp"

namespace ferry::detail {

/// The offset that a host address already has in the allocation.
using fixed_offsets = std::function<std::optional<std::size_t>(address host)>;

/// The layout for any record. With `fixed`, regions stay where they are, and the caller sees to scratch arrays.
void merge(const record& walked, team& workers, layout& output, const fixed_offsets& fixed = {});

}  // namespace ferry::detail
