#pragma once

#include "layout/host_ranges.hpp"
#include "layout/layout.hpp"

namespace ferry::detail {

/// The layout for any record.
void merge(const record& walked, host_ranges& ranges, team& workers, layout& output);

/// The same for arrays that are on the device already, where `to_device` says, in an allocation that starts at
/// `origin`. The caller sees to its size, and rules on the scratch arrays.
void merge_in_place(const record& walked, const address_map& to_device, address origin, team& workers, layout& output);

}  // namespace ferry::detail
