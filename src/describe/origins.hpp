#pragma once

#include <cstddef>
#include <deque>
#include <string>

#include <ferry/detail/element_type.hpp>

#include "describe/path.hpp"

namespace ferry::detail {

struct origin;

/// An element, by the way that it was reached. With no array, the caller's argument.
struct reached_element {
  const origin* in = nullptr;
  std::size_t index = 0;

  [[nodiscard]] std::string path_text() const;
};

/// An array, and the element that listed it.
struct origin {
  const element_type* type;
  reached_element parent;
};

inline std::string reached_element::path_text() const {
  path steps;
  reached_element at = *this;
  while (at.in != nullptr && steps.add_parent(*at.in->type->id, at.index)) at = at.in->parent;
  return steps.text();
}

/// Keeps origins where they are.
class origins {
 public:
  const origin& add(const element_type& type, reached_element parent) {
    return all_.emplace_back(origin{&type, parent});
  }

  /// Forgets the array of a finished `each`, unless something was reached through it that still needs a path.
  /// A table that many parents share would otherwise be kept for every one.
  void release(const origin& finished) {
    if (all_.size() > kept_ && &all_.back() == &finished) all_.pop_back();
  }

  /// Those added so far will not be forgotten.
  void keep_all() { kept_ = all_.size(); }

 private:
  std::deque<origin> all_;
  std::size_t kept_ = 0;
};

}  // namespace ferry::detail
