#pragma once

// map and unordered_map, node by node, so that kernels search the very tree or table that the host built.

#include <cstddef>
#include <type_traits>

#include <ferry/detail/parts.hpp>
#include <ferry/detail/std/container.hpp>
#include <ferry/detail/std/sequences.hpp>

namespace ferry::detail {

template <class K>
concept integer_key = std::is_integral_v<K> || std::is_enum_v<K>;

template <class K>
concept string_key = (instance_of<K, std::basic_string> || instance_of<K, std::basic_string_view>) &&
                     std::is_same_v<typename K::traits_type, std::char_traits<typename K::value_type>>;

template <class K, class V, class Less, class A>
constexpr bool require_searchable(std::type_identity<std::map<K, V, Less, A>> /*map*/) {
  static_assert(
      (integer_key<K> || std::is_floating_point_v<K> || string_key<K>) && one_of<Less, std::less<K>, std::less<>>,
      "ferry: a std::map needs numbers or strings as keys, and std::less, so that kernels can search it. Otherwise "
      "use a sorted std::vector of pairs");
  return true;
}

template <class K, class V, class Hash, class Equal, class A>
constexpr bool require_searchable(std::type_identity<std::unordered_map<K, V, Hash, Equal, A>> /*map*/) {
  static_assert(integer_key<K> && std::is_empty_v<Hash> && one_of<Equal, std::equal_to<K>, std::equal_to<>>,
                "ferry: a std::unordered_map needs integer keys, std::equal_to and a hasher without state, so that "
                "kernels can search it. For strings, use std::map");
  return true;
}

inline constexpr role inner_link_role = {.does = role::verb::link, .stays_inside = true};

template <class P>
[[gnu::always_inline]] inline void list_inner_link(members& m, P* const& pointer) {
  detail::list_elements(m, inner_link_role, pointer, 0);
}

template <class Node>
struct node_type : owning_type {
  static part_list parts(const void* object) {
    return cached_parts<Node, 2>(object, [](auto& collector, const Node& node) {
      collector(&node.entry);
      const auto offset = reinterpret_cast<const char*>(&node.entry.first) - reinterpret_cast<const char*>(&node);
      collector.template add_as<decltype(node.entry.first)>(part::nature::key, static_cast<std::size_t>(offset));
    });
  }
};

template <class Char>
inline constexpr role key_role = [] {
  role as = string_role<Char>;
  as.moves = flow::up;
  as.is_key = true;
  return as;
}();

template <class Char>
inline constexpr role key_view_role = {.moves = flow::up, .type = &type_of<Char>, .is_key = true};

template <class K, class V>
[[gnu::always_inline]] inline void list_entry(members& m, const std::pair<const K, V>& entry) {
  if constexpr (string_key<K>) {
    const auto& words = detail::open_container(m, entry.first);
    if constexpr (instance_of<K, std::basic_string>) {
      detail::list_elements(m, key_role<typename K::value_type>, words.data, words.size + 1);
    } else {
      detail::list_elements(m, key_view_role<typename K::value_type>, words.data, words.size);
    }
    detail::list_inside(m, entry.second);
  } else {
    detail::list_inside(m, entry);
  }
}

template <class Entry>
struct builtin<libstdcxx::tree_node<Entry>> : node_type<libstdcxx::tree_node<Entry>> {
  [[gnu::always_inline]] static void describe(members& m, const libstdcxx::tree_node<Entry>& node) {
    detail::list_inner_link(m, node.links.parent);
    detail::list_one<libstdcxx::tree_node<Entry>>(m, node.links.left);
    detail::list_one<libstdcxx::tree_node<Entry>>(m, node.links.right);
    detail::list_entry(m, node.entry);
  }
};

template <class K, class V, class Less, class A>
struct builtin<std::map<K, V, Less, A>> : owning_type {
  static void describe(members& m, const std::map<K, V, Less, A>& map) {
    static_assert(detail::require_searchable(std::type_identity<std::map<K, V, Less, A>>{}));
    const libstdcxx::tree_links& header = detail::open_container(m, map).header;
    detail::list_one<libstdcxx::tree_node<std::pair<const K, V>>>(m, header.parent);
    detail::list_inner_link(m, header.left);
    detail::list_inner_link(m, header.right);
  }
};

template <class Entry, bool KeepsHash>
struct builtin<libstdcxx::hash_node<Entry, KeepsHash>> : node_type<libstdcxx::hash_node<Entry, KeepsHash>> {
  [[gnu::always_inline]] static void describe(members& m, const libstdcxx::hash_node<Entry, KeepsHash>& node) {
    detail::list_one<libstdcxx::hash_node<Entry, KeepsHash>>(m, node.link.next);
    detail::list_entry(m, node.entry);
  }
};

template <>
struct builtin<libstdcxx::hash_bucket> : owning_type {
  static void describe(members& m, const libstdcxx::hash_bucket& bucket) {
    detail::list_inner_link(m, bucket.before_first);
  }
};

template <class K, class V, class Hash, class Equal, class A>
struct builtin<std::unordered_map<K, V, Hash, Equal, A>> : owning_type {
  using type = std::unordered_map<K, V, Hash, Equal, A>;

  static void describe(members& m, const type& map) {
    static_assert(detail::require_searchable(std::type_identity<type>{}));
    const auto& words = detail::open_container(m, map);
    if constexpr (libstdcxx::layout<type>::known) {
      detail::list_one<libstdcxx::hash_node_of<type>>(m, words.before_begin.next);
    }
    if (words.bucket_count == 1) {
      detail::list_inner_link(m, words.buckets);
      detail::list_inner_link(m, words.single_bucket.before_first);
    } else {
      m.array(words.buckets, words.bucket_count, location{});
      m.skip({words.single_bucket, location{}});  // It may be stale.
    }
  }
};

}  // namespace ferry::detail
