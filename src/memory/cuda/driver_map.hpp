#pragma once

#include <memory>

#include "memory/cuda/context.hpp"
#include "memory/device_map.hpp"

namespace ferry::detail {

/// What the driver says that the kernels of `context` can read.
std::unique_ptr<device_map> open_driver_map(const gpu_context& context);

}  // namespace ferry::detail
