#pragma once

#include "layout/layout.hpp"

namespace ferry::detail {

/// Throws a `bad_link` fault at a link into nothing that is copied. One that equals the address of an empty array is
/// null on the device, as that array is; or stays where `fixed` has it, if there is such a map.
void check_links(const record& walked, const address_map* fixed, address origin, team& workers, layout& output);

}  // namespace ferry::detail
