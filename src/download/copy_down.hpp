#pragma once

#include <cstdint>
#include <span>

#include "memory/channel.hpp"
#include "support/address.hpp"

namespace ferry::detail::downloading {

enum class readable_by : std::uint8_t { copies, kernels_only };

/// Copies each array to its device address plus `shift`, in as few trips over the link as staging allows. Any thread
/// may call it on a widened channel.
void copy_down(channel& bus, std::span<const interval> arrays, address shift, readable_by readers);

}  // namespace ferry::detail::downloading
