#pragma once

#include <type_traits>
#include <typeinfo>
#include <utility>

#include <ferry/detail/root.hpp>
#include <ferry/detail/snapshot_core.hpp>
#include <ferry/mirror.hpp>
#include <ferry/options.hpp>
#include <ferry/snapshot.hpp>

namespace ferry {
namespace detail {

template <class T>
using snapshot_of = snapshot<std::remove_cv_t<T>>;

template <class T, class N>
root_of<T> make_device_root(T* first, N count, location where) {
  if constexpr (std::is_polymorphic_v<T>) {
    constexpr bool only_a_base = std::is_abstract_v<T> || !(user_described<T> || plain<std::remove_cv_t<T>>);
    if (only_a_base && first != nullptr && count != N{0} && count != N{1}) throw_interface_array(typeid(T));
    if constexpr (!only_a_base) {
      if (count != N{1}) return make_root(first, count, no_each{}, where);
    }
    T* const object = count == N{0} ? nullptr : first;
    return erase_root<T, true>([object] { return std::pair{object, 1}; }, no_each{}, where);
  } else {
    return make_root(first, count, no_each{}, where);
  }
}

template <class T, class Each>
snapshot_of<T> download_mirror(const mirror<T>& copy, Each each, const options* settings, location where) {
  const root_of<T> roots = make_root(copy.get(), copy.size(), std::move(each), where);
  return snapshot_of<T>(snapshot_core(copy.core(), roots.erased.get(), settings));
}

}  // namespace detail

/// Makes a new host copy of all that the mirror's roots now reach on the device, following the device's own pointers
/// and counts. It does not look at what was uploaded, which may be gone. It is ordered like `pull`, on the mirror's
/// stream, and is complete on return.
template <class T>
[[nodiscard]] detail::snapshot_of<T> download(const mirror<T>& copy) {
  return detail::snapshot_of<T>(detail::snapshot_core(copy.core(), nullptr, nullptr));
}

/// The same, with the stream and threads of `settings`.
template <class T>
[[nodiscard]] detail::snapshot_of<T> download(const mirror<T>& copy, const options& settings) {
  return detail::snapshot_of<T>(detail::snapshot_core(copy.core(), nullptr, &settings));
}

/// With `each` as the roots' description, in place of the one that they were uploaded with.
template <class T, detail::root_each Each>
[[nodiscard]] detail::snapshot_of<T> download(const mirror<T>& copy, Each each,
                                              detail::location where = detail::location::here()) {
  return detail::download_mirror(copy, std::move(each), nullptr, where);
}

template <class T, detail::root_each Each>
[[nodiscard]] detail::snapshot_of<T> download(const mirror<T>& copy, Each each, const options& settings,
                                              detail::location where = detail::location::here()) {
  return detail::download_mirror(copy, std::move(each), &settings, where);
}

/// Makes a host copy of the `count` elements at the device address `first` and all that they reach, whoever allocated
/// them. `settings.memory` tells the target. One element of a virtual class is the whole object of its dynamic type.
template <class T, detail::root_count N>
[[nodiscard]] detail::snapshot_of<T> download(T* first, N count, const options& settings = {},
                                              detail::location where = detail::location::here()) {
  return detail::snapshot_of<T>(detail::snapshot_core(*detail::make_device_root(first, count, where).erased, settings));
}

/// The same, with `each` as the roots' description.
template <class T, detail::root_count N, detail::root_each Each>
[[nodiscard]] detail::snapshot_of<T> download(T* first, N count, Each each, const options& settings = {},
                                              detail::location where = detail::location::here()) {
  const detail::root_of<T> roots = detail::make_root(first, count, std::move(each), where);
  return detail::snapshot_of<T>(detail::snapshot_core(*roots.erased, settings));
}

}  // namespace ferry
