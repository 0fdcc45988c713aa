#pragma once

#include <cstddef>
#include <cstdint>

#include <ferry/detail/element_type.hpp>

namespace ferry::detail {

/// The place of a call in a description, when used as a default argument.
struct location {
  const char* file = nullptr;
  unsigned line = 0;

  static constexpr location here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    return {.file = file, .line = line};
  }
};

/// Which ways an array's values travel.
enum class flow : std::uint8_t { none = 0, up = 1, down = 2, both = 3 };

/// A word beside an array's pointer that is set with it, and is never pulled.
struct companion {
  enum class value : std::uint8_t {
    none,
    end,         ///< The address one past the last element.
    last_index,  ///< The count less one: a string's capacity.
  };

  value holds = value::none;
  std::int32_t offset = 0;  ///< From the pointer.
};

/// What a snapshot holds in place of skipped bytes, where zeros would not work on the host.
enum class substitute : std::uint8_t {
  zeros,
  control_block,    ///< The snapshot's own, unless the pointer just before it is null.
  weak_self,        ///< A `weak_ptr` to the object that starts `extra` bytes from the slot.
  memory_resource,  ///< Of a `std::pmr` allocator.
};

struct role;

/// How a growable keeps its size, in a word `extra` bytes from its pointer.
struct growth {
  /// The role of its live elements, as an ordinary array.
  const role* live;

  /// For a vector, whose size is the address of its end: makes room on the host, given the address of its pointer.
  void (*reserve)(void* slot, std::size_t count) = nullptr;
  /// Its allocator may be called from several threads at once.
  bool reserves_in_parallel = true;

  std::size_t size_bytes = sizeof(void*);

  [[nodiscard]] bool is_vector() const { return reserve != nullptr; }
};

/// What is fixed at compile time about a call in a description.
struct role {
  enum class verb : std::uint8_t {
    array,      ///< `count` elements at `target`.
    range,      ///< An array whose end is a pointer too, `extra` bytes from the slot.
    subobject,  ///< One object at `target`; the slot points `extra` bytes into it, at a base class.
    rows,       ///< An array whose `each` depends on nothing but `extra`.
    scratch,    ///< `count` elements that exist only on the device.
    growable,   ///< Room on the device for `count` elements, of which some are live.
    link,       ///< A pointer into something else's array.
    on_device,  ///< A pointer that stays as it is.
    keep,       ///< A value that looks like a pointer. Only visitors that want details hear of it.
    skip,       ///< `count` bytes at the slot.
    vtable,     ///< A vtable pointer, `extra` bytes into an object of `type`.
  };

  verb does = verb::array;
  flow moves = flow::none;
  const element_type* type = nullptr;

  /// The elements may lie inside the object that points at them, as a short string's do. Companions then do not apply.
  bool may_be_inline = false;

  /// The elements are a map's key, and so part of the shape.
  bool is_key = false;

  /// The link leads to a node of its own container, which is therefore copied.
  bool stays_inside = false;

  /// The skipped bytes belong to their place rather than to a value, as a lock does, so `relink` may move values past
  /// them.
  bool stays_put = false;

  companion first_companion = {};
  companion second_companion = {};

  substitute in_snapshot = substitute::zeros;

  const growth* grows = nullptr;

  /// It leads to elements whose values travel.
  [[nodiscard]] constexpr bool has_elements() const { return does <= verb::rows || does == verb::growable; }
};

/// The description that an array's elements get from their parent.
struct each_call {
  describe_function describe;
  const void* context;

  /// It captures nothing, so `describe` and `function` are all there is to it. The latter is null for a class.
  bool stateless = false;
  const void* function = nullptr;
  bool takes_index = false;
};

struct call_site {
  const char* file;
  unsigned line;
  bool owned;
};

/// One call in a description.
struct listing {
  const role* as;
  const void* slot;    ///< The member. Null if no word of a `hidden` object points at the array's start.
  const void* target;  ///< The first element: the slot's value, but for `subobject`.
  std::size_t count;
  location where;
  std::ptrdiff_t extra = 0;
  const each_call* each = nullptr;
  bool owned = false;  ///< Part of a container, which cannot be relinked.
};

inline const void* read_pointer(const void* slot) {
  const void* value = nullptr;
  __builtin_memcpy(static_cast<void*>(&value), slot, sizeof(value));
  return value;
}

inline listing array_listing(const void* slot, std::size_t count, const role& as, call_site from) {
  return {&as, slot, read_pointer(slot), count, {from.file, from.line}, 0, nullptr, from.owned};
}

/// A mistake that a description's own calls reveal.
struct mistake {
  enum class cause : std::uint8_t {
    negative_count,
    huge_count,
    backward_range,
    size_outside_room,
    not_a_member,
    left_out,
    hides_nothing,
  };

  cause is;
  const void* object;        ///< What was being described.
  const element_type* type;  ///< Its type.
  location where;
  long long count = 0;            ///< For `negative_count`; or the room.
  const part* member = nullptr;   ///< For `left_out`: what it is,
  std::size_t member_offset = 0;  ///< and where in the object.
};

/// How to find the last element of an array that carries no count.
struct sentinel {
  const element_type* type;

  /// The index of the first of `limit` elements that ends the array, or `limit`.
  std::size_t (*find)(const void* first, std::size_t limit, const void* context);
  const void* context;
};

struct hierarchy;
struct subclass;

/// The dynamic type of an object, and how far into that object a pointer to it points.
struct identity {
  const subclass* type;
  std::ptrdiff_t offset;
};

/// Receives what descriptions say. Uploading, checking a shape, downloading and auditing are each a visitor.
class visitor {
 public:
  visitor(const visitor&) = delete;
  visitor& operator=(const visitor&) = delete;

  virtual void list(const listing& call) = 0;

  /// The commonest listing, with verb `array` and no `each`, in registers. `count` is 0 for a null pointer.
  virtual void list_array(const void* slot, std::size_t count, const role& as, call_site from);

  /// A growable with `size` live elements, which may be more than its room. By default they are an ordinary array.
  virtual void list_growable(const listing& room, std::size_t size);

  /// Throws, unless the visitor collects mistakes. If it returns, the call at fault is ignored.
  virtual void report(const mistake& found);

  /// The length, with its sentinel, of the array that the non-null pointer at `slot` leads to.
  virtual std::size_t measure(const void* slot, const sentinel& end, location where);

  /// The dynamic type of the object that the non-null pointer at `slot` leads to. With no type, the call is ignored.
  virtual identity identify(const void* slot, const hierarchy& candidates, location where);

  /// The pointer at `slot` is about to be listed for a second time by one description.
  virtual void relisted(const void* /*slot*/) {}

  /// The ends of a range make no sense together. A visitor that describes its own copies may put them right.
  virtual void mend_range(const void* /*first_slot*/, const void* /*last_slot*/) {}

  /// All the words of `owner` that point into a `hidden` array have been listed.
  virtual void listed_hidden(const void* /*owner*/, std::size_t /*bytes*/) {}

  /// An element, or a member or base inside one, is about to be described. Called only if `wants_details`.
  virtual void enter(const void* /*object*/, const element_type& /*type*/) {}

  /// A count is about to be read from outside the object under description. Called only if `watches_counts`.
  virtual void read_count(const void* /*count*/, std::size_t /*bytes*/) {}

  [[nodiscard]] bool wants_details() const { return wants_details_; }
  [[nodiscard]] bool watches_counts() const { return watches_counts_; }

 protected:
  explicit visitor(bool wants_details = false, bool watches_counts = false)
      : wants_details_(wants_details), watches_counts_(watches_counts) {}
  ~visitor() = default;

  /// Asked before `measure` or `identify` reads through the pointer at `slot`. False: it leads to device memory.
  virtual bool may_read(const void* /*slot*/, location /*where*/) { return true; }

 private:
  bool wants_details_;
  bool watches_counts_;
};

}  // namespace ferry::detail
