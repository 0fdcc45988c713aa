#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <unordered_map>

#include "layout/plan.hpp"

namespace ferry::detail {

/// A mirror's baseline by device address, where it outlasts the plans of single calls.
class kept_baseline {
 public:
  void make_room(const plan& some, team& workers);

  /// Makes room too.
  void lend_to(const plan& some, team& workers);

  /// There must be room.
  void take_from(const plan& some) noexcept;

  [[nodiscard]] std::size_t bytes() const { return pages_.size() * page_bytes; }

 private:
  static constexpr std::size_t page_bytes = 4096;

  /// Calls `use(bytes in the plan's baseline, device bytes)` for its opaque elements, a page at a time.
  template <class Use>
  static void for_each_part(const plan& some, const Use& use);

  [[nodiscard]] std::byte* at(address device) const {
    return pages_.find(device / page_bytes)->second->data() + (device % page_bytes);
  }

  std::unordered_map<address, std::unique_ptr<std::array<std::byte, page_bytes>>> pages_;
};

}  // namespace ferry::detail
