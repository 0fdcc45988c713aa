#include "describe/polymorphic.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <set>
#include <span>

#include <ferry/detail/root.hpp>
#include <ferry/members.hpp>

#include "describe/bases.hpp"
#include "describe/checked_vtables.hpp"
#include "support/process_wide.hpp"

namespace ferry::detail {
namespace {

using vtable_pointers = std::vector<vtable_layout::pointer>;

/// Holds nothing that has to be read in a library, which may be unloaded.
struct known_class {
  address id;
  std::string name;
  std::list<vtable_layout> copies;
};

struct layout_registry {
  std::mutex mutex;
  std::list<known_class> classes;
};

constinit checked_vtables checked;

/// Throws unless the class of `object`, which should be a `type`, can be read from its vtable.
void require_type_information(const void* object, const std::type_info& type, const mapped_memory& memory,
                              address blamed, location where) {
  const address word = load_word(object);
  if (!is_host_vtable(word, memory)) {
    throw fault{errc::bad_pointer, blamed, where, "what should be a " + type_name(type) + " has no vtable pointer",
                "Check the pointer and count that lead here, and that the object has been constructed"};
  }
  if (header_of(word).type == nullptr) {
    throw fault{errc::unknown_type, blamed, where,
                "a " + type_name(type) + " was made by code that has no type information, so its class is unknown",
                "Compile the library that constructs it without -fno-rtti"};
  }
}

void require_complete_object(const element_type& type, const void* object, const mapped_memory& memory) {
  require_type_information(object, *type.id, memory, address_of(object), {});
  const vtable_header header = header_of(load_word(object));
  if (*header.type != *type.id) {
    throw fault{errc::unknown_type, address_of(object), location{},
                "what is described as a " + type_name(*type.id) + " is part of a " + type_name(*header.type),
                "List a pointer to a virtual class with m.object(p), without an each, and a base with m.base<B>(x)"};
  }
}

std::vector<base_class> bases_of(const std::type_info& type, const void* object) {
  std::vector<base_class> bases;
  if (!add_bases(type, 0, bases)) {
    throw fault{errc::unknown_type, address_of(object), location{},
                type_name(type) + " has a virtual base, which cannot be copied to the device",
                "Inherit without `virtual`, or hold it as a member"};
  }
  return bases;
}

vtable_pointers inspect(const element_type& type, const void* object, const mapped_memory& memory) {
  std::set<std::size_t> offsets;
  for (const base_class& base : bases_of(*type.id, object)) offsets.insert(base.offset);

  // Type information does not say which bases are virtual classes. Theirs are the words that lead back to this object.
  const std::type_info* const id = header_of(load_word(object)).type;
  vtable_pointers found;
  for (const std::size_t offset : offsets) {
    if (offset + sizeof(address) > type.size) break;
    const address word = load_word(static_cast<const std::byte*>(object) + offset);
    if (!memory.readable(word - sizeof(vtable_header), sizeof(vtable_header))) continue;
    const vtable_header header = header_of(word);
    if (header.type == id && header.offset_to_top == -static_cast<std::ptrdiff_t>(offset)) {
      found.push_back({offset, word});
    }
  }
  return found;
}

const vtable_layout* copy_with(address word, const vtable_layout* first) {
  while (first != nullptr && first->pointers.front().host != word) first = first->next_copy.load();
  return first;
}

/// The first copy of the class's layout, from which that of `object` can now be reached.
const vtable_layout& enrol(const element_type& type, const void* object) {
  const mapped_memory memory;
  require_complete_object(type, object, memory);
  std::list<known_class> made;
  made.push_back({address_of(type.id), type.id->name(), std::list<vtable_layout>(1)});
  vtable_layout& layout = made.front().copies.front();
  layout.pointers = inspect(type, object, memory);

  auto& registry = immortal<layout_registry>();
  const std::scoped_lock lock(registry.mutex);
  const auto same = std::ranges::find_if(registry.classes, [&](const known_class& other) {
    constexpr auto offset = &vtable_layout::pointer::offset;
    return other.id == made.front().id && other.name == made.front().name &&
           std::ranges::equal(other.copies.front().pointers, layout.pointers, {}, offset, offset);
  });
  if (same == registry.classes.end()) {
    registry.classes.splice(registry.classes.end(), made);
    return layout;
  }
  if (copy_with(load_word(object), &same->copies.front()) == nullptr) {
    same->copies.back().next_copy = &layout;
    same->copies.splice(same->copies.end(), made.front().copies);
  }
  return same->copies.front();
}

/// For the first object of a class, and for any whose vtable is not the one that was seen then.
[[gnu::noinline]] const vtable_layout& examine(const void* object, virtual_class& type) {
  if (const vtable_layout* const known = copy_with(load_word(object), type.layout.load())) return *known;
  const vtable_layout& first = enrol(*type.as.type, object);
  type.layout.store(&first, std::memory_order_release);
  return first;
}

const std::type_info* id_of(const subclass& candidate) { return candidate.as.type->id; }

/// For an object from a library with its own type information, where only names can tell.
[[gnu::noinline]] const subclass* find_by_name(const hierarchy& candidates, const std::type_info& type,
                                               checked_vtables::entry* memo) {
  const auto matches = [&](const subclass& other) { return *id_of(other) == type; };
  const std::size_t hint = memo != nullptr ? memo->hint.load(std::memory_order_relaxed) : 0;
  if (hint < candidates.count && matches(candidates.first[hint])) return candidates.first + hint;
  const subclass* const found = std::ranges::find_if(candidates, matches);
  if (memo != nullptr) memo->hint.store(static_cast<std::size_t>(found - candidates.first), std::memory_order_relaxed);
  return found;
}

}  // namespace

void throw_interface_array(const std::type_info& base) {
  throw error(errc::bad_count, "there can be no array of " + type_name(base) +
                                   ", which is only a base class\n  fix: Give one object, or an array of pointers.");
}

void require_no_virtual_base(const std::type_info& type) { bases_of(type, nullptr); }

const vtable_layout* known_layout(const std::type_info& type) {
  const mapped_memory memory;
  const vtable_layout* found = nullptr;
  auto& registry = immortal<layout_registry>();
  const std::scoped_lock lock(registry.mutex);
  for (const known_class& known : registry.classes) {
    if (known.name != type.name()) continue;
    for (const vtable_layout& layout : known.copies) {
      const address word = layout.pointers.front().host;
      const std::type_info* const id = is_host_vtable(word, memory) ? header_of(word).type : nullptr;
      if (id == &type) return &layout;  // The caller's own, which will stay loaded as long as the caller.
      if (id != nullptr && *id == type) found = &layout;
    }
  }
  return found;
}

const vtable_layout& learn_layout(const element_type& type, const void* object) {
  return *copy_with(load_word(object), &enrol(type, object));
}

fault unlisted_type(const std::string& name, const hierarchy& candidates, address slot, location where) {
  const std::string base = type_name(*candidates.base);
  if (name == base) {
    return {errc::unknown_type, slot, where, "a pointer leads to a " + base + " itself, which has no description",
            "Write void describe(ferry::members& m, const " + base + "& x), empty if it holds no pointers"};
  }
  std::string listed;
  for (const subclass& candidate : candidates) {
    if (*candidate.as.type->id != *candidates.base) listed += type_name(*candidate.as.type->id) + ", ";
  }
  return {errc::unknown_type, slot, where,
          "a pointer to " + base + " leads to a " + name + ", which ferry::derived<" + base + "> does not name",
          "Write template <> struct ferry::derived<" + base + "> : ferry::types<" + listed + name + "> {};"};
}

identity visitor::identify(const void* slot, const hierarchy& candidates, location where) {
  if (!may_read(slot, where)) {
    throw fault{errc::bad_pointer, address_of(slot), where,
                "a pointer to " + type_name(*candidates.base) + " leads to device memory",
                "List it with m.on_device(p) to leave it as it is"};
  }
  const void* const object = bytes_at(load_word(slot));
  const address word = load_word(object);
  checked_vtables::entry* const memo = checked.find(word);
  if (memo == nullptr) [[unlikely]] {
    require_type_information(object, *candidates.base, mapped_memory(), address_of(slot), where);
    checked.add(word);
  }
  const vtable_header header = header_of(word);
  const subclass* found = std::ranges::find(candidates, header.type, id_of);
  if (found == candidates.end()) found = find_by_name(candidates, *header.type, memo);
  if (found == candidates.end()) throw unlisted_type(type_name(*header.type), candidates, address_of(slot), where);
  return {.type = found, .offset = -header.offset_to_top};
}

void list_polymorphic(visitor& listener, const hierarchy& candidates, const void* slot, location where, bool owned) {
  const address base = load_word(slot);
  if (base == 0) {
    listener.list(
        {.as = &role_of<std::byte>, .slot = slot, .target = nullptr, .count = 0, .where = where, .owned = owned});
    return;
  }
  const identity found = listener.identify(slot, candidates, where);
  if (found.type == nullptr) return;
  listener.list({.as = &found.type->as,
                 .slot = slot,
                 .target = bytes_at(base) - found.offset,
                 .count = 1,
                 .where = where,
                 .extra = found.offset,
                 .owned = owned});
}

void list_vtables(visitor& listener, const void* object, virtual_class& type) {
  const auto list_at = [&](std::size_t offset) {
    const void* const slot = static_cast<const std::byte*>(object) + offset;
    listener.list({.as = &type.as,
                   .slot = slot,
                   .target = bytes_at(load_word(slot)),
                   .count = 0,
                   .where = {},
                   .extra = static_cast<std::ptrdiff_t>(offset)});
  };
  list_at(0);
  const vtable_layout* layout = type.layout.load(std::memory_order_acquire);
  if (layout == nullptr || layout->pointers.front().host != load_word(object)) layout = &examine(object, type);
  for (const vtable_layout::pointer& secondary : std::span(layout->pointers).subspan(1)) list_at(secondary.offset);
}

}  // namespace ferry::detail
