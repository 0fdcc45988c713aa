#pragma once

#include <utility>

#include <ferry/detail/root.hpp>
#include <ferry/findings.hpp>
#include <ferry/options.hpp>

namespace ferry {
namespace detail {

findings audit_root(root& roots, const options& settings);

}  // namespace detail

/// Checks what `upload` would copy, and copies nothing. It finds the mistakes for which `upload` throws, pointers and
/// counts that lead to unmapped memory, read-only arrays that `pull` would write, and host pointers in classes that
/// cannot be inspected. It needs no GPU.
///
/// While it runs it catches SIGSEGV and SIGBUS from descriptions, and passes on those of other threads.
template <class X>
[[nodiscard]] findings audit(X&& roots, const options& settings = {},
                             detail::location where = detail::location::here()) {
  return detail::audit_root(*detail::make_root(std::forward<X>(roots), detail::no_each{}, where).erased, settings);
}

/// The same, with `each` as the roots' description.
template <class X, detail::root_each Each>
[[nodiscard]] findings audit(X&& roots, Each each, const options& settings = {},
                             detail::location where = detail::location::here()) {
  return detail::audit_root(*detail::make_root(std::forward<X>(roots), std::move(each), where).erased, settings);
}

/// Checks the `count` elements at `first`, and all that they reach.
template <class T, detail::root_count N>
[[nodiscard]] findings audit(T* first, N count, const options& settings = {},
                             detail::location where = detail::location::here()) {
  return detail::audit_root(*detail::make_root(first, count, detail::no_each{}, where).erased, settings);
}

/// The same, with `each` as the roots' description.
template <class T, detail::root_count N, detail::root_each Each>
[[nodiscard]] findings audit(T* first, N count, Each each, const options& settings = {},
                             detail::location where = detail::location::here()) {
  return detail::audit_root(*detail::make_root(first, count, std::move(each), where).erased, settings);
}

}  // namespace ferry
