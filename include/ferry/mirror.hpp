#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <type_traits>
#include <utility>

#include <ferry/arena.hpp>
#include <ferry/detail/mirror_core.hpp>
#include <ferry/only.hpp>
#include <ferry/stats.hpp>

namespace ferry {

struct relink_t {
  explicit relink_t() = default;
};

/// Asks `mirror::pull` to follow the pointers that kernels moved.
inline constexpr relink_t relink{};

/// Owns the device copy of a structure. Destroying it waits for its stream (with none, for the device) and frees all.
///
/// With no stream, each transfer waits for the device's earlier work and is complete on return. With a stream it is
/// ordered on that stream; `pull` is still complete on return. Transfers need the uploaded object or container alive
/// and where it was, and throw `errc::shape_changed` before they write if the shape differs from the uploaded one.
template <class T>
class mirror {
 public:
  /// An empty mirror, as is one that was moved from. Its transfers do nothing.
  mirror() = default;
  explicit mirror(detail::mirror_core core) : core_(std::move(core)) {}

  /// The device address of the first root element; null if there is none.
  [[nodiscard]] T* get() const noexcept { return static_cast<T*>(core_.get()); }

  /// The number of root elements.
  [[nodiscard]] std::size_t size() const noexcept { return core_.size(); }

  /// The first element as the device has it, to pass to a kernel by value. It waits as `pull` does, so keep the value.
  [[nodiscard]] auto root() const {
    static_assert(!std::is_array_v<T>, "ferry: root() cannot return an array. Pass get() to the kernel instead");
    static_assert(
        std::is_trivially_copyable_v<T>,
        "ferry: root() copies the element, so it must be trivially copyable. Pass get() to the kernel instead");
    std::array<std::byte, sizeof(T)> bytes{};
    core_.read_root(bytes.data(), bytes.size());
    return std::bit_cast<std::remove_cv_t<T>>(bytes);
  }

  /// Where a byte of the host structure lives on the device, or null. The first call builds an index.
  template <class U>
  [[nodiscard]] U* device_address(U* host) const {
    return static_cast<U*>(core_.device_address(const_cast<const std::remove_cv_t<U>*>(host)));
  }
  [[nodiscard]] std::nullptr_t device_address(std::nullptr_t) const { return nullptr; }

  /// Sends the host's values and restores its shape on the device. Outputs and scratch arrays keep their contents.
  void push() { core_.transfer(detail::flow::up, nullptr, {}); }

  /// Sends only these members of every object of their class; for a pointer or container, what it reaches.
  template <class... Members, class... Owners>
    requires(sizeof...(Members) > 0)
  void push(Members Owners::*... chosen) {
    core_.transfer(detail::flow::up, nullptr, {detail::key_of(chosen)...});
  }

  /// Sends these roots and what they reach, but not through links; or only some members of that. It waits as `pull`
  /// does.
  template <class... Members, class... Owners>
  void push(const root_choice& roots, Members Owners::*... chosen) {
    core_.transfer(detail::flow::up, &roots, {detail::key_of(chosen)...});
  }

  /// Brings the device's values back into the host structure. Host pointers never change.
  void pull()
    requires(!std::is_const_v<T>)
  {
    core_.transfer(detail::flow::down, nullptr, {});
  }

  /// Brings back only these members, matched by position; for a pointer or container, what it reaches.
  template <class... Members, class... Owners>
    requires(sizeof...(Members) > 0 && !std::is_const_v<T>)
  void pull(Members Owners::*... chosen) {
    core_.transfer(detail::flow::down, nullptr, {detail::key_of(chosen)...});
  }

  /// Brings back these roots and what they reach, but not through links; or only some members of that.
  template <class... Members, class... Owners>
    requires(!std::is_const_v<T>)
  void pull(const root_choice& roots, Members Owners::*... chosen) {
    core_.transfer(detail::flow::down, &roots, {detail::key_of(chosen)...});
  }

  /// As `pull()`, and raw pointers that kernels moved within the copy become the matching host pointers.
  void pull(relink_t /*tag*/)
    requires(!std::is_const_v<T>)
  {
    core_.relink();
  }

  /// Makes the copy what a new upload of the same roots would give, whatever their shape is now. Device addresses may
  /// change: fetch `get()`, `root()` and `arena()` again.
  void update() { core_.update(); }

  /// The same for roots that were given as a pointer or a span, and have moved. They keep their `each`.
  void update(T* first, detail::root_number count) {
    core_.update(const_cast<const std::remove_cv_t<T>*>(first), count);
  }

  /// As `push(roots)`, but these roots may have any new shape. All that they do not reach stays where and as it is.
  void update(const root_choice& roots) { core_.update(roots); }

  /// The allocator over `options::spare_bytes`.
  [[nodiscard]] ferry::arena arena() const noexcept { return core_.arena(); }

  /// It waits as `pull` does.
  [[nodiscard]] ferry::arena_stats arena_stats() const { return core_.arena_stats(); }

  [[nodiscard]] ferry::stats stats() const { return core_.stats(); }

  /// For ferry's own use.
  [[nodiscard]] const detail::mirror_core& core() const noexcept { return core_; }

 private:
  detail::mirror_core core_;
};

}  // namespace ferry
