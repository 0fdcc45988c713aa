#pragma once

#include <cstddef>
#include <iterator>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <ferry/detail/unit.hpp>
#include <ferry/error.hpp>
#include <ferry/members.hpp>
#include <ferry/options.hpp>

namespace ferry::detail {

/// What the caller handed over. The core treats it as one element with one pointer member, so that the roots are
/// listed, and later checked, like any other array.
class root {
 public:
  root() = default;
  root(const root&) = delete;
  root& operator=(const root&) = delete;
  virtual ~root() = default;

  /// Looks at the caller's object or container again and lists its elements. Makes exactly one call to `list`.
  virtual void describe(visitor& listener) = 0;

  /// Lists, in the same way, the `size` elements that `copy` leads to in place of the caller's.
  virtual void describe_copy(visitor& listener, const void* const& copy, std::size_t size) const = 0;

  struct elements {
    const void* first;
    std::size_t count;
  };

  /// If set, the roots have moved here from where the caller first gave them.
  std::optional<elements> moved_to;

  /// The pointer member.
  const void* first = nullptr;
  std::size_t count = 0;
};

[[noreturn]] void throw_interface_array(const std::type_info& base);

/// Stands for the elements' own description.
struct no_each {};

/// `Source` returns the current pointer and count. `One`: the root is a single object, of any dynamic type.
template <class T, bool One, class Source, class Each>
class typed_root final : public root {
 public:
  typed_root(Source source, Each each, location where) : source_(source), each_(std::move(each)), where_(where) {}

  void describe(visitor& listener) override {
    if (moved_to) {
      describe(listener, moved_to->first, moved_to->count);
    } else {
      const auto [given, size] = source_();
      describe(listener, const_cast<const std::remove_cv_t<T>*>(given), size);
    }
  }

  void describe_copy(visitor& listener, const void* const& copy, std::size_t size) const override {
    list(listener, static_cast<const void*>(&copy), size);
  }

 private:
  template <class N>
  void describe(visitor& listener, const void* given, N size) {
    first = given;
    count = given == nullptr ? 0 : static_cast<std::size_t>(size);
    list(listener, static_cast<const void*>(&first), size);
  }

  template <class N>
  void list(visitor& listener, const void* slot, N size) const {
    scope object(listener, slot, outline_of<const void*>, nullptr, false);
    if constexpr (One && std::is_polymorphic_v<T>) {
      if (read_pointer(slot) != nullptr && size != N{1}) throw_interface_array(typeid(T));
      list_object<T>(object, slot, where_);
    } else if constexpr (std::is_same_v<Each, no_each>) {
      list_pointer(object, role_of<T>, slot, size, where_);
    } else {
      with_each<T>(each_,
                   [&](const each_call* call) { list_pointer(object, role_with_each<T>, slot, +size, where_, call); });
    }
  }

  Source source_;
  Each each_;
  location where_;
};

/// A root, with its element type.
template <class T>
struct root_of {
  using element = T;
  std::unique_ptr<root> erased;
};

template <class T, bool One, class Source, class Each>
root_of<T> erase_root(Source source, Each each, location where) {
  try {
    return {std::make_unique<typed_root<T, One, Source, Each>>(source, std::move(each), where)};
  } catch (const std::bad_alloc&) {
    throw error(errc::out_of_memory, "the host ran out of memory\n  fix: Free host memory.");
  }
}

/// Uploaded as its elements. A type with a description of the user's is an object, even if it is also a range.
template <class R>
concept root_range = !user_described<R> && !plain<std::remove_cv_t<R>> && requires(R& range) {
  requires std::is_pointer_v<decltype(std::data(range))>;
  requires std::contiguous_iterator<decltype(std::begin(range))>;
  std::size(range);
};

template <class N>
concept root_count = std::is_integral_v<N> || std::is_enum_v<N>;

template <class Each>
concept root_each = !root_count<Each> && !std::is_same_v<Each, options>;

template <class T, class N, class Each>
root_of<T> make_root(T* first, N count, Each each, location where) {
  return erase_root<T, false>([first, count] { return std::pair{first, count}; }, std::move(each), where);
}

template <class X, class Each>
auto make_root(X&& given, Each each, location where) {
  using R = std::remove_reference_t<X>;
  constexpr bool borrowed = std::ranges::enable_borrowed_range<std::remove_cv_t<R>>;
  static_assert(!std::is_pointer_v<R>,
                "ferry: a pointer does not say how many elements there are. Write upload(pointer, count), or "
                "upload(*pointer) for one object");
  static_assert(std::is_lvalue_reference_v<X> || borrowed || std::is_pointer_v<R>,
                "ferry: a temporary cannot be uploaded, as there would be nothing to pull into. Give it a name first");
  R* const original = std::addressof(given);
  if constexpr (std::is_pointer_v<R>) {
    return make_root(given, 0, std::move(each), where);  // Refused above. This spares the user a second message.
  } else if constexpr (root_range<R> && borrowed) {
    return make_root(std::data(given), std::size(given), std::move(each), where);
  } else if constexpr (root_range<R>) {
    using T = std::remove_pointer_t<decltype(std::data(given))>;
    return erase_root<T, false>([original] { return std::pair{std::data(*original), std::size(*original)}; },
                                std::move(each), where);
  } else {
    return erase_root<R, std::is_same_v<Each, no_each>>([original] { return std::pair{original, 1}; }, std::move(each),
                                                        where);
  }
}

}  // namespace ferry::detail
