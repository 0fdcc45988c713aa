#pragma once

#include <mutex>

namespace ferry::detail {

/// `fork` waits for this lock. It is for short work on state that a child inherits, and must not find half changed.
[[nodiscard]] std::unique_lock<std::mutex> hold_off_fork();

}  // namespace ferry::detail
