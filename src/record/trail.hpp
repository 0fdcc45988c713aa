#pragma once

#include <string>

#include "describe/fault.hpp"
#include "record/record.hpp"

namespace ferry::detail {

/// How the walk reached the element at a host address. It searches the whole record, so it is for errors only.
std::string path_to(const record& walked, address element);

/// Runs `work()`, and turns a `fault` into an error with its path.
template <class Work>
void with_paths(const record& walked, const Work& work) {
  try {
    work();
  } catch (const fault& found) {
    throw found.at(path_to(walked, found.element));
  }
}

}  // namespace ferry::detail
