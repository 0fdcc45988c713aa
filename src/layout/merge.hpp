#pragma once

#include "layout/host_ranges.hpp"
#include "layout/layout.hpp"

namespace ferry::detail {

/// The layout for any record.
void merge(const record& walked, host_ranges& ranges, const address_lookup& outside, team& workers, layout& output);

/// The same for arrays that have their places on the device already, with offsets from `origin`. The caller sees to
/// the size; and rules on the links, in `rule()`, and on the scratch arrays.
void merge_in_place(const record& walked, const address_lookup& placed, address origin,
                    const std::function<void()>& rule, team& workers, layout& output);

}  // namespace ferry::detail
