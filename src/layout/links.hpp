#pragma once

#include "layout/layout.hpp"

namespace ferry::detail {

/// Rules on the links into nothing that is copied. One may lead `outside`. One that equals the address of an empty
/// array is null on the device, as that array is, unless it is `placed` already. Any other is a `bad_link` fault.
void check_links(const record& walked, const address_lookup& outside, const address_lookup& placed, team& workers,
                 layout& output);

}  // namespace ferry::detail
