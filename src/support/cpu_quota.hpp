#pragma once

#include <optional>
#include <string>

namespace ferry::detail {

/// How many CPUs' worth of time, rounded up, the process's control groups allow it, in version 1 or 2. Nothing if there
/// is no limit, or it cannot be read. `root` is put before every path.
std::optional<int> cpu_quota(const std::string& root = "");

}  // namespace ferry::detail
