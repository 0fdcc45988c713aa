#pragma once

// All that ferry knows of how libstdc++ lays out its types. Sizes are checked when a type is used, and the words
// are checked against the type's own accessors whenever it is described, which an optimiser reduces to nothing.
//
// A container's words are its last bytes. Before them lies only the state of its allocator or deleter, if any.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <typeinfo>

#include <ferry/detail/config.hpp>
#include <ferry/detail/std/declarations.hpp>

namespace ferry::detail::libstdcxx {

template <class T>
struct [[gnu::may_alias]] vector_words {
  T* begin;
  T* end;
  T* capacity_end;

  template <class Vector>
  [[nodiscard]] bool mirrors(const Vector& real) const {
    return begin == real.data() && end == std::to_address(real.end());
  }
};

template <class Char>
struct [[gnu::may_alias]] string_words {
  Char* data;  ///< At `capacity` itself, for a short string.
  std::size_t size;
  std::size_t capacity;
  std::size_t more_characters;

  template <class String>
  [[nodiscard]] bool mirrors(const String& real) const {
    return data == real.data() && size == real.size();
  }
};

template <class Char>
struct [[gnu::may_alias]] string_view_words {
  std::size_t size;
  const Char* data;

  template <class View>
  [[nodiscard]] bool mirrors(const View& real) const {
    return data == real.data() && size == real.size();
  }
};

inline constexpr std::size_t dynamic_extent = ~std::size_t{0};

template <class T, std::size_t Extent>
struct [[gnu::may_alias]] span_words {
  T* data;
  static constexpr std::size_t size = Extent;

  template <class Span>
  [[nodiscard]] bool mirrors(const Span& real) const {
    return data == real.data();
  }
};

template <class T>
struct [[gnu::may_alias]] span_words<T, dynamic_extent> {
  T* data;
  std::size_t size;

  template <class Span>
  [[nodiscard]] bool mirrors(const Span& real) const {
    return data == real.data() && size == real.size();
  }
};

template <class T>
struct [[gnu::may_alias]] unique_words {
  T* object;

  template <class Pointer>
  [[nodiscard]] bool mirrors(const Pointer& real) const {
    return object == real.get();
  }
};

/// Of a `shared_ptr` or a `weak_ptr`.
template <class T>
struct [[gnu::may_alias]] shared_words {
  T* object;
  void* control;

  template <class Pointer>
  [[nodiscard]] bool mirrors([[maybe_unused]] const Pointer& real) const {
    if constexpr (instance_of<Pointer, std::shared_ptr>) return object == real.get();
    return true;
  }
};

struct [[gnu::may_alias]] tree_links {
  int colour;
  tree_links* parent;
  tree_links* left;
  tree_links* right;
};

template <class Entry>
struct [[gnu::may_alias]] tree_node {
  tree_links links;
  Entry entry;
};

struct [[gnu::may_alias]] tree_words {
  std::uintptr_t comparator;  ///< Empty, yet it takes a word.

  /// Its parent is the root, and the root's parent is this. Its children are the first and last nodes, or itself.
  tree_links header;
  std::size_t size;

  template <class Map>
  [[nodiscard]] bool mirrors(const Map& real) const {
    static_assert(sizeof(*real.begin()._M_node) == sizeof(tree_links));
    return static_cast<const void*>(header.left) == real.begin()._M_node && size == real.size() &&
           static_cast<const void*>(&header) == real.end()._M_node;
  }
};

struct [[gnu::may_alias]] hash_link {
  hash_link* next;
};

/// Nodes of some hashers also keep the hash, after the entry.
template <class Entry, bool KeepsHash = false>
struct [[gnu::may_alias]] hash_node {
  hash_link link;
  Entry entry;
};

template <class Entry>
struct [[gnu::may_alias]] hash_node<Entry, true> {
  hash_link link;
  Entry entry;
  std::size_t hash;
};

template <class Map, class Entry = typename Map::value_type>
using hash_node_of = hash_node<Entry, sizeof(*typename Map::iterator{}._M_cur) != sizeof(hash_node<Entry>)>;

struct [[gnu::may_alias]] hash_bucket {
  hash_link* before_first;  ///< The node before the bucket's first, or null. A key's bucket is its hash's remainder.
};

struct [[gnu::may_alias]] hash_words {
  hash_bucket* buckets;  ///< At `single_bucket`, if there is only one.
  std::size_t bucket_count;
  hash_link before_begin;  ///< All nodes form one list.
  std::size_t size;
  float max_load_factor;
  std::size_t next_resize;
  hash_bucket single_bucket;

  template <class Map>
  [[nodiscard]] bool mirrors(const Map& real) const {
    static_assert(sizeof(hash_node_of<Map>) == sizeof(*real.begin()._M_cur));
    return static_cast<const void*>(before_begin.next) == real.begin()._M_cur && size == real.size() &&
           bucket_count == real.bucket_count();
  }
};

#if FERRY_KNOWN_LIBRARY
/// The base of `std::hash` for an enum, unless the user has specialised that.
template <class K>
using standard_enum_hash = std::__hash_enum<K>;
#else
template <class K>
using standard_enum_hash = std::type_identity<K>;
#endif

/// The standard hash of an integer is the integer. Any other hasher is called, and so must be callable in kernels.
template <class Hash, class K>
FERRY_HOST_DEVICE std::size_t hash(K key) {
  if constexpr (std::is_same_v<Hash, std::hash<K>> &&
                (std::is_integral_v<K> || std::is_base_of_v<standard_enum_hash<K>, Hash>)) {
    return static_cast<std::size_t>(key);
  } else {
    return Hash{}(key);
  }
}

struct stateless {};

/// Which words a type has, and what may come before them.
template <class Words, class State = stateless, class Pointer = void*>
struct shape {
  using words = Words;
  static constexpr bool raw_pointers = std::is_pointer_v<Pointer>;

  /// A final class takes room even if it is empty.
  static constexpr bool has_state = !std::is_empty_v<State> || std::is_final_v<State>;
};

template <class Words, class Allocator>
using allocating = shape<Words, Allocator, typename std::allocator_traits<Allocator>::pointer>;

template <class T, class A>
allocating<vector_words<T>, A> shape_of(const std::vector<T, A>&);
template <class Char, class Traits, class A>
allocating<string_words<Char>, A> shape_of(const std::basic_string<Char, Traits, A>&);
template <class Char, class Traits>
shape<string_view_words<Char>> shape_of(const std::basic_string_view<Char, Traits>&);
template <class T, std::size_t Extent>
shape<span_words<T, Extent>> shape_of(const std::span<T, Extent>&);
template <class T, class D>
shape<unique_words<std::remove_extent_t<T>>, D, typename std::unique_ptr<T, D>::pointer> shape_of(
    const std::unique_ptr<T, D>&);
template <class T>
shape<shared_words<std::remove_extent_t<T>>> shape_of(const std::shared_ptr<T>&);
template <class T>
shape<shared_words<std::remove_extent_t<T>>> shape_of(const std::weak_ptr<T>&);
template <class K, class V, class Less, class A>
allocating<tree_words, A> shape_of(const std::map<K, V, Less, A>&);
template <class K, class V, class Hash, class Equal, class A>
allocating<hash_words, A> shape_of(const std::unordered_map<K, V, Hash, Equal, A>&);

template <class T>
constexpr bool require_known_library() {
  static_assert(FERRY_KNOWN_LIBRARY || never<T>,
                "ferry: standard containers can be copied only as libstdc++ 12 or later lays them out, and not with "
                "_GLIBCXX_DEBUG, _GLIBCXX_USE_CXX11_ABI=0 or libc++. Change that setting (_GLIBCXX_ASSERTIONS works), "
                "or hold the data by a pointer and a count");
  return FERRY_KNOWN_LIBRARY != 0;
}

/// The elements of a `vector<bool>` are bits.
template <class T>
constexpr bool require_addressable() {
  static_assert(!std::is_same_v<T, bool>, "ferry: std::vector<bool> is not supported. Use std::vector<std::uint8_t>");
  return !std::is_same_v<T, bool>;
}

template <class T>
inline constexpr bool addressable = libstdcxx::require_addressable<T>();

template <class T>
struct layout {
  using shaped = decltype(libstdcxx::shape_of(std::declval<const T&>()));
  using words = typename shaped::words;

  static constexpr bool known = libstdcxx::require_known_library<T>();
  static_assert(shaped::raw_pointers,
                "ferry: this allocator or deleter has a pointer type of its own, which ferry cannot move. Use one "
                "with raw pointers");
  static_assert(!known || !shaped::raw_pointers ||
                    (alignof(T) == alignof(words) &&
                     (shaped::has_state ? sizeof(T) >= sizeof(words) : sizeof(T) == sizeof(words))),
                "ferry: this container is not laid out as ferry expects. Its allocator or deleter may be over-aligned, "
                "or its hasher may have state. Use the default ones");

  /// The bytes before the words.
  static constexpr std::size_t state_bytes = sizeof(T) > sizeof(words) ? sizeof(T) - sizeof(words) : 0;
};

template <class U, class Owner>
FERRY_HOST_DEVICE const_like<Owner, U>* at_offset(Owner& object, std::size_t offset) {
  return reinterpret_cast<const_like<Owner, U>*>(&reinterpret_cast<const_like<Owner, char>&>(object) + offset);
}

template <class T>
FERRY_HOST_DEVICE const typename layout<T>::words& words_of(const T& object) {
  return *libstdcxx::at_offset<typename layout<T>::words>(object, layout<T>::state_bytes);
}

[[noreturn]] void refuse_layout(const std::type_info& type);

/// As `words_of`, but checked. It follows no pointer, so it works on a byte copy.
template <class T>
[[gnu::always_inline]] inline const typename layout<T>::words& verified_words(const T& object) {
  const auto& words = libstdcxx::words_of(object);
  if constexpr (layout<T>::known) {
    if (!words.mirrors(object)) [[unlikely]]
      libstdcxx::refuse_layout(typeid(T));
  }
  return words;
}

template <class T, std::size_t Expected>
inline constexpr bool has_size = !libstdcxx::require_known_library<T>() || sizeof(T) == Expected;

/// An optional or a variant starts with its value.
inline constexpr std::size_t value_offset = 0;

template <class T>
inline constexpr std::size_t flag_offset = sizeof(T);

/// The value, if the flag after it is set.
template <class Optional, class T = typename Optional::value_type>
FERRY_HOST_DEVICE const_like<Optional, T>* optional_value(Optional& object) {
  static_assert(has_size<Optional, sizeof(T) + alignof(T)>);
  return *libstdcxx::at_offset<bool>(object, flag_offset<T>) ? libstdcxx::at_offset<T>(object, value_offset) : nullptr;
}

template <class... Ts>
inline constexpr std::size_t union_size = [] {
  std::size_t size = 0;
  std::size_t alignment = 1;
  ((size = sizeof(Ts) > size ? sizeof(Ts) : size, alignment = alignof(Ts) > alignment ? alignof(Ts) : alignment), ...);
  return (size + alignment - 1) / alignment * alignment;
}();

/// A variant is a union, then a byte for the index. All ones means that it has no value.
template <class... Ts>
FERRY_HOST_DEVICE std::size_t variant_index(const std::variant<Ts...>& object) {
  using variant = std::variant<Ts...>;
  static_assert(has_size<variant, union_size<Ts...> + alignof(variant)> && sizeof...(Ts) < 255);
  const unsigned char index = *libstdcxx::at_offset<unsigned char>(object, union_size<Ts...>);
  return index == 255 ? ~std::size_t{0} : index;
}

/// Each element of a tuple is in a private base.
template <std::size_t I, class Tuple, class T = std::tuple_element_t<I, Tuple>>
FERRY_HOST_DEVICE T& tuple_element(Tuple& object) {
#if FERRY_KNOWN_LIBRARY
  using head = std::_Head_base<I, std::tuple_element_t<I, std::remove_cv_t<Tuple>>>;
  return ((const_like<Tuple, head>&)object)._M_head_impl;  // NOLINT: only this cast reaches a private base
#else
  static_assert(has_size<Tuple, 0>);
#endif
}

}  // namespace ferry::detail::libstdcxx
