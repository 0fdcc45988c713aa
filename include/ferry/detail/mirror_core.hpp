#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <type_traits>

#include <ferry/arena.hpp>
#include <ferry/members.hpp>
#include <ferry/only.hpp>
#include <ferry/options.hpp>
#include <ferry/stats.hpp>

namespace ferry::detail {

class root;
class mirror_state;

/// A pointer to member, without its types.
struct member_key {
  const element_type* owner;
  std::size_t offset;
  std::size_t bytes;

  [[nodiscard]] bool is_null() const { return offset == SIZE_MAX; }

  friend bool operator==(const member_key&, const member_key&) = default;
};

template <class Owner, class Member>
member_key key_of(Member Owner::* member) {
  static_assert(!std::is_function_v<Member>, "ferry: push and pull take pointers to data members, such as &Node::x");
  // The Itanium ABI stores a pointer to a data member as its offset.
  static_assert(sizeof(member) == sizeof(std::size_t));
  member_key key{&outline_of<std::remove_cv_t<Owner>>, 0, data_size<Member>()};
  __builtin_memcpy(&key.offset, &member, sizeof(member));
  return key;
}

/// The compiled half of `mirror<T>`.
class mirror_core {
 public:
  mirror_core() noexcept;
  mirror_core(std::unique_ptr<root> roots, const options& settings, const void* unit);
  mirror_core(mirror_core&& other) noexcept;
  mirror_core& operator=(mirror_core&& other) noexcept;
  ~mirror_core();

  [[nodiscard]] void* get() const noexcept;
  [[nodiscard]] std::size_t size() const noexcept;
  [[nodiscard]] void* device_address(const void* host) const;
  [[nodiscard]] ferry::stats stats() const;
  [[nodiscard]] ferry::arena arena() const noexcept;
  void read_root(void* destination, std::size_t bytes) const;

  [[nodiscard]] ferry::arena_stats arena_stats() const;

  /// With no `roots`, all of them; with no `members`, whole objects.
  void transfer(flow direction, const root_choice* roots, std::initializer_list<member_key> members);
  void relink();

  void update();
  void update(const void* first, root_number count);
  void update(const root_choice& roots);

  [[nodiscard]] const linkable* for_links() const noexcept;

  /// Null for an empty or moved-from mirror.
  [[nodiscard]] const mirror_state* state() const noexcept { return state_.get(); }

 private:
  /// Mirrors that link into it share it.
  std::shared_ptr<mirror_state> state_;
};

}  // namespace ferry::detail
