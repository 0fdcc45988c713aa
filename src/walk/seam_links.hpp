#pragma once

#include <span>

#include "record/record.hpp"
#include "support/address.hpp"

namespace ferry::detail {

/// Where host and device memory meet, one address is past the end of one and at the start of the other. A link to such
/// a seam has been left as it is; this makes it the host's if a host array lies there. Throws a fault if arrays lie on
/// both sides.
void settle_links_at(std::span<const address> seams, record& walked);

}  // namespace ferry::detail
