#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <typeinfo>

namespace ferry::detail {

class visitor;
struct element_type;

/// Runs a description on `count` elements. `context` is the `each`, if any; `index` is the first element's.
using describe_function = void (*)(visitor&, const void* first, std::size_t count, const void* context,
                                   std::size_t index);

/// `count` adjacent members of one type, at a fixed place in the object that holds them.
struct part {
  enum class nature : std::uint8_t {
    pointer,      ///< A raw pointer to data or to a function: a description must list it unless it is null.
    reference,    ///< A description must list it.
    container,    ///< A standard type that holds pointers: a description must list it.
    lock,         ///< A mutex or its kin, which is skipped unless a description lists it.
    object,       ///< Any other class. Its own parts are not repeated here.
    unplaced,     ///< A class whose offset could not be worked out. Its `count` is 0.
    alternative,  ///< What a variant or an optional may hold.
    flag,         ///< The byte that says whether an optional of a pointer-free class has its value.
    key,          ///< The key in a node of a map. Another part covers it too.
  };

  nature is;
  const element_type* type;
  std::size_t offset;
  std::size_t count;

  /// Its type may have parts of its own.
  [[nodiscard]] bool is_class() const {
    return is == nature::container || is == nature::object || is == nature::unplaced || is == nature::alternative;
  }

  /// It is a member, and no other part covers it.
  [[nodiscard]] bool is_always_there() const {
    return is != nature::unplaced && is != nature::alternative && is != nature::flag && is != nature::key;
  }
};

struct part_list {
  const part* first = nullptr;
  std::size_t count = 0;

  [[nodiscard]] const part* begin() const { return first; }
  [[nodiscard]] const part* end() const { return first + count; }
};

struct anatomy;

/// What few calls need to know of a type.
struct type_facts {
  /// It has a description of the user's; or is an optional or a variant, which lists one thing or another.
  bool described;
  bool chooses;

  /// `parts` might miss a pointer; or a member of class type too.
  bool opaque;
  bool hides_classes;

  bool pointer_free;
  bool declared_plain;
  bool aggregate;

  /// It has no destructor to run and no vtable, so a description may well pass over a member of this type.
  bool simple;

  /// It can be neither copied nor moved, as a class that holds a lock cannot.
  bool immovable;

  bool has_vtable;

  /// Where the core keeps what it has worked out.
  std::atomic<const anatomy*>* known;
};

/// All that the compiled core knows of a C++ type.
struct element_type {
  const std::type_info* id;
  std::size_t size;
  std::size_t alignment;

  /// `size`, less the padding at the end that something else may live in.
  std::size_t data_size;

  /// Null for a pointer-free type.
  describe_function describe;

  /// The pointers and classes directly inside, as far as the type can be inspected. It reads nothing at `object`.
  part_list (*parts)(const void* object);

  /// Given `size` zeros, sets those at which `parts` might miss a pointer. False if the parts are not always live,
  /// as in an optional.
  bool (*mark_opaque)(unsigned char* bytes);

  type_facts (*facts)();
};

}  // namespace ferry::detail
