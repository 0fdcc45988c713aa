#pragma once

// The standard types that ferry knows by name. Their headers would more than double the time that ferry adds to a
// compile, so under libstdc++ they are only declared: whoever uses one has included it.

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#if defined(__GLIBCXX__) && _GLIBCXX_RELEASE >= 12 && _GLIBCXX_USE_CXX11_ABI && !defined(_GLIBCXX_DEBUG) && \
    !_GLIBCXX_INLINE_VERSION
/// The standard library is one whose layout `libstdcxx.hpp` knows.
#define FERRY_KNOWN_LIBRARY 1

// NOLINTBEGIN(bugprone-std-namespace-modification, bugprone-reserved-identifier, cert-dcl58-cpp)
// clang-format off
namespace std {
class any;
template <class T> class complex;
class condition_variable;
template <class T, class A> class deque;
template <class T, class A> class forward_list;
template <class Signature> class function;
template <class K, class V, class Less, class A> class map;
template <class K, class V, class Less, class A> class multimap;
template <class K, class Less, class A> class multiset;
class mutex;
template <class T> class optional;
class recursive_mutex;
class recursive_timed_mutex;
template <class K, class Less, class A> class set;
class shared_mutex;
class shared_timed_mutex;
template <class T, size_t Extent> class span;
class timed_mutex;
template <class K, class V, class Hash, class Equal, class A> class unordered_map;
template <class K, class V, class Hash, class Equal, class A> class unordered_multimap;
template <class K, class Hash, class Equal, class A> class unordered_multiset;
template <class K, class Hash, class Equal, class A> class unordered_set;
template <class T> class valarray;
template <class... Ts> class variant;
inline namespace __cxx11 { template <class T, class A> class list; }
}  // namespace std
// clang-format on
// NOLINTEND(bugprone-std-namespace-modification, bugprone-reserved-identifier, cert-dcl58-cpp)

#else
#define FERRY_KNOWN_LIBRARY 0

#include <any>
#include <complex>
#include <condition_variable>
#include <deque>
#include <forward_list>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <shared_mutex>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <valarray>
#include <variant>
#endif

namespace ferry::detail {

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

/// T, const or not, is some `Template<...>`.
template <class T, template <class...> class Template>
concept instance_of = is_instance<std::remove_cv_t<T>, Template>;

/// T, made const if Owner is.
template <class Owner, class T>
using const_like = std::conditional_t<std::is_const_v<Owner>, const T, T>;

}  // namespace ferry::detail
