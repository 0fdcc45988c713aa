#pragma once

#include <string>
#include <vector>

namespace ferry::detail {

/// The paths of the process's shared libraries.
std::vector<std::string> loaded_libraries();

/// Makes `dlclose` leave the library that ferry is linked into. Its workers run that library's code, and only its
/// statics know of what ferry keeps between calls.
void keep_ferry_loaded() noexcept;

}  // namespace ferry::detail
