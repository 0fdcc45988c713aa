#pragma once

#include <cstddef>

#include <ferry/arena.hpp>

#include "layout/layout.hpp"
#include "memory/target.hpp"

namespace ferry::detail {

/// A mirror's one allocation: the structure, then the arena's counter and spare bytes.
class allocation {
 public:
  allocation(target& where, const layout& placed, std::size_t spare_bytes);
  allocation(const allocation&) = delete;
  allocation& operator=(const allocation&) = delete;
  ~allocation();

  /// All of it.
  [[nodiscard]] interval addresses() const { return {address_of(memory_), address_of(memory_) + bytes_}; }

  /// Where the layout's offsets count from.
  [[nodiscard]] address origin() const { return origin_; }

  [[nodiscard]] ferry::arena arena() const;
  void reset_arena(channel& bus) const;

 private:
  target* target_;
  void* memory_ = nullptr;
  std::size_t bytes_ = 0;
  address origin_ = 0;
  address counter_ = 0;
  std::size_t spare_bytes_;
};

}  // namespace ferry::detail
