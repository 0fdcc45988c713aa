#pragma once

// The model's own walk over a structure. It uses no description, and nothing of ferry's.

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <typeindex>
#include <variant>
#include <vector>

#include "sequences/pool.hpp"
#include "sequences/world.hpp"

namespace ferry::test::sequences {

struct Member {
  std::type_index owner;
  std::size_t offset = 0;

  template <class Owner, class Type>
  explicit Member(Type Owner::* member) : owner(typeid(Owner)) {
    std::memcpy(&offset, &member, sizeof(offset));
  }
  bool operator==(const Member&) const = default;
};

enum class Role : std::uint8_t {
  value,
  length,     ///< Or a factor of one.
  tag,        ///< Of a union, a variant or an optional.
  key,        ///< No pull may change one.
  host_only,  ///< Nor one of these.
};

struct Field {
  address at;
  Role role;
  std::int64_t value;
  int key;  ///< Of the map entry that it is in.

  bool operator==(const Field&) const = default;
};

/// A pointer that leads to elements.
struct Link {
  address slot, target;
  std::size_t bytes;

  auto operator<=>(const Link&) const = default;
};

using Part =
    std::variant<Row*, Grid*, Csr*, Hybrid*, Recording*, Task*, Queue*, Tagged*, Choice*, Maybe*, Table*, Opaque*>;

/// What one side holds.
struct Picture {
  std::vector<Field> fields;
  std::vector<Link> links;  ///< Sorted.
  std::vector<Field> chosen_fields;
  std::vector<interval> chosen_bytes;  ///< With their padding and pointers.
  std::vector<Part> parts;
  std::vector<Row> value_arrays;
  std::vector<Link> idle_pointers;  ///< Not null, but with a count of 0.
  bool in_bounds = true;
};

class Survey {
 public:
  /// No `chosen` members means everything. With a `pool`, it follows no pointer out of that pool's arrays.
  static Picture of(std::span<const World> worlds, const Pool* pool, std::span<const Member> chosen = {}) {
    Survey survey(pool, chosen);
    survey.cover(worlds.data(), worlds.size_bytes());
    for (const World& world : worlds) survey.look(world);
    std::vector<Link>& links = survey.seen_.links;
    std::ranges::sort(links);
    links.erase(std::ranges::unique(links).begin(), links.end());
    return std::move(survey.seen_);
  }

 private:
  Survey(const Pool* pool, std::span<const Member> chosen) : pool_(pool), chosen_(chosen), inside_(chosen.empty()) {}

  /// While it lives, the survey is in one member of an object.
  class In {
   public:
    template <class Owner, class Type>
    In(Survey* survey, const Owner& owner, Type Owner::* member) : survey_(survey), was_inside_(survey->inside_) {
      survey->enter(Member(member), &(owner.*member), sizeof(Type));
    }
    In(const In&) = delete;
    In& operator=(const In&) = delete;
    ~In() { survey_->inside_ = was_inside_; }

   private:
    Survey* survey_;
    bool was_inside_;
  };

  void enter(const Member& member, const void* first, std::size_t bytes) {
    if (inside_ || std::ranges::find(chosen_, member) == chosen_.end()) return;
    inside_ = true;
    cover(first, bytes);
  }

  void cover(const void* first, std::size_t bytes) {
    if (inside_) seen_.chosen_bytes.push_back({address_of(first), address_of(first) + bytes});
  }

  void note(const void* at, Role role, std::int64_t value) {
    seen_.fields.push_back({address_of(at), role, value, key_});
    if (inside_) seen_.chosen_fields.push_back(seen_.fields.back());
  }

  /// The elements that may be looked at.
  template <class T>
  std::span<T> follow(T* const& pointer, int count) {
    if (pointer != nullptr && count == 0) seen_.idle_pointers.push_back({address_of(&pointer), address_of(pointer), 0});
    seen_.in_bounds = seen_.in_bounds && count >= 0;
    if (pointer == nullptr || count <= 0) return {};
    const Link link{address_of(&pointer), address_of(pointer), static_cast<std::size_t>(count) * sizeof(T)};
    seen_.links.push_back(link);
    if (pool_ != nullptr && !pool_->has_in_one_array({link.target, link.target + link.bytes})) {
      seen_.in_bounds = false;
      return {};
    }
    cover(pointer, link.bytes);
    return {pointer, static_cast<std::size_t>(count)};
  }

  template <class Owner, class Type>
  void look(const Owner& owner, Type Owner::* member) {
    const In in(this, owner, member);
    look(owner.*member);
  }

  template <class Owner>
  void length(const Owner& owner, int Owner::* member) {
    const In in(this, owner, member);
    note(&(owner.*member), Role::length, owner.*member);
  }

  template <class Owner>
  std::span<int> numbers(const Owner& owner, int* Owner::* member, int count, Role role = Role::value) {
    const In in(this, owner, member);
    const std::span<int> found = follow(owner.*member, count);
    for (const int& number : found) note(&number, role, number);
    if (role == Role::value && !found.empty()) seen_.value_arrays.push_back({found.data(), count});
    return found;
  }

  template <class T>
  void add_part(const T& part) {
    seen_.parts.emplace_back(const_cast<T*>(&part));
  }

  void look(const int& value) { note(&value, Role::value, value); }

  void look(const Item& i) {
    for (const auto member : {&Item::mass, &Item::charge, &Item::spin}) look(i, member);
  }

  void look(const Row& r) {
    add_part(r);
    length(r, &Row::count);
    numbers(r, &Row::values, r.count);
  }

  void look(const Grid& g) {
    add_part(g);
    length(g, &Grid::height);
    length(g, &Grid::width);
    numbers(g, &Grid::cells, g.height * g.width);
  }

  void look(const Csr& a) {
    add_part(a);
    length(a, &Csr::rows);
    const std::span<int> starts = numbers(a, &Csr::row_start, a.rows + 1, Role::length);
    if (!starts.empty()) numbers(a, &Csr::columns, starts.back());
  }

  void look(const Hybrid& h) {
    add_part(h);
    length(h, &Hybrid::is_indirect);
    length(h, &Hybrid::count);
    const std::span<int> indirect = numbers(h, &Hybrid::indirect_count, 1, Role::length);
    if (!indirect.empty()) numbers(h, &Hybrid::values, h.is_indirect != 0 ? indirect.front() : h.count);
  }

  void look(const Recording& r) {
    add_part(r);
    length(r, &Recording::channel_count);
    const std::span<int> lengths = numbers(r, &Recording::lengths, r.channel_count, Role::length);
    const In in(this, r, &Recording::channels);
    const std::span<Channel> channels = follow(r.channels, r.channel_count);
    for (std::size_t i = 0; i != std::min(channels.size(), lengths.size()); ++i) {
      look(channels[i], &Channel::gain);
      numbers(channels[i], &Channel::samples, lengths[i]);
    }
  }

  void look(const Queue& q) {
    add_part(q);
    const In in(this, q, &Queue::first);
    look_along(q.first, {});
  }

  /// A list may run in a circle. It goes round twice, as a `next` leads to the tasks before it too.
  void look_along(Task* const& pointer, std::vector<const Task*> passed) {
    if (follow(pointer, 1).empty() || std::ranges::count(passed, pointer) == 2) return;
    passed.push_back(pointer);
    add_part(*pointer);
    look(*pointer, &Task::item);
    const In in(this, *pointer, &Task::next);
    look_along(pointer->next, std::move(passed));
  }

  void look(const Tagged& t) {
    add_part(t);
    {
      const In in(this, t, &Tagged::kind);
      note(&t.kind, Role::tag, t.kind);
    }
    if (t.kind == Tagged::of_item) look(t.item);
    if (t.kind == Tagged::of_row) look(t.row);
    for (int k = 0; k != 3 && t.kind == Tagged::of_numbers; ++k) look(t.numbers[k]);
  }

  void look(const Choice& c) {
    add_part(c);
    const In in(this, c, &Choice::held);
    note(&c.held, Role::tag, static_cast<std::int64_t>(c.held.index()));
    std::visit([&](const auto& held) { look(held); }, c.held);
  }

  template <class T>
  void look(const std::optional<T>& optional) {
    note(&optional, Role::tag, optional.has_value() ? 1 : 0);
    if (optional) {
      look(*optional);
    } else {
      // Any call may write where the value would be.
      seen_.chosen_bytes.push_back({address_of(&optional), address_of(&optional) + sizeof(T)});
    }
  }

  void look(const Maybe& m) {
    add_part(m);
    look(m, &Maybe::item);
    look(m, &Maybe::row);
  }

  void look(const Table& t) {
    add_part(t);
    const In in(this, t, &Table::entries);
    for (const auto& entry : t.entries) {
      key_ = entry.first;
      cover(&entry, sizeof(entry));
      note(&entry.first, Role::key, entry.first);
      look(entry.second);
    }
    key_ = 0;
  }

  void look(const Opaque& o) {
    add_part(o);
    note(&o.cache, Role::host_only, static_cast<std::int64_t>(address_of(o.cache)));
    look(o, &Opaque::item);
    look(o, &Opaque::total);
    look(o, &Opaque::row);
  }

  template <class T>
  void look(const Many<T>& many) {
    length(many, &Many<T>::count);
    const In in(this, many, &Many<T>::first);
    for (const T& element : follow(many.first, many.count)) look(element);
  }

  template <class... Ts>
  void look_at_each(const World& w, Ts World::*... arrays) {
    (look(w, arrays), ...);
  }

  void look(const World& w) {
    look_at_each(w, &World::rows, &World::grids, &World::matrices, &World::hybrids, &World::recordings, &World::queues,
                 &World::unions, &World::choices, &World::maybes, &World::tables, &World::opaques);
  }

  const Pool* pool_;
  std::span<const Member> chosen_;
  bool inside_;
  int key_ = 0;
  Picture seen_;
};

}  // namespace ferry::test::sequences
