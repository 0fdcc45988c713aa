#pragma once

#include <cstddef>
#include <utility>

#include <ferry/detail/snapshot_core.hpp>

namespace ferry {

/// Owns the host copy of a structure that `download` brought from the device. It is move-only and frees all at once.
///
/// The copy is there to be read. Its containers do not own their memory, so they must not be changed, and no destructor
/// runs on it. To keep a part for longer, copy that part: a copy of a `shared_ptr` keeps all the memory alive.
template <class T>
class snapshot {
 public:
  /// An empty snapshot, as is one that was moved from.
  snapshot() = default;
  explicit snapshot(detail::snapshot_core core) : core_(std::move(core)) {}

  /// The first root element; null if there is none.
  [[nodiscard]] const T* get() const noexcept { return static_cast<const T*>(core_.get()); }

  /// The number of root elements.
  [[nodiscard]] std::size_t size() const noexcept { return core_.size(); }

  [[nodiscard]] const T* begin() const noexcept { return get(); }
  [[nodiscard]] const T* end() const noexcept { return get() + size(); }
  [[nodiscard]] const T& operator[](std::size_t index) const noexcept { return get()[index]; }
  [[nodiscard]] const T* operator->() const noexcept { return get(); }

 private:
  detail::snapshot_core core_;
};

}  // namespace ferry
