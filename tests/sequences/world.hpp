#pragma once

// The types that sequences run on: one for each way in which a value can decide a shape.

#include <cstddef>
#include <map>
#include <memory_resource>
#include <optional>
#include <variant>

#include <ferry/ferry.hpp>

namespace ferry::test::sequences {

/// Most of the other types hold some, so that one member transfer has to find them in all those places.
struct Item {
  int mass, charge, spin;
};

struct Row {
  int* values;
  int count;
};

inline void describe(members& m, const Row& r) { m.array(r.values, r.count); }

struct Grid {
  int* cells;
  int height, width;
};

inline void describe(members& m, const Grid& g) { m.array(g.cells, g.height * g.width); }

struct Csr {
  int rows;
  int* row_start;
  int* columns;
};

inline void describe(members& m, const Csr& a) {
  m.array(a.row_start, a.rows + 1);
  m.array(a.columns, a.row_start[a.rows]);
}

/// Its description reads through a pointer only some of the time.
struct Hybrid {
  int is_indirect;
  int count;
  int* indirect_count;
  int* values;
};

inline void describe(members& m, const Hybrid& h) {
  m.object(h.indirect_count);
  m.array(h.values, h.is_indirect != 0 ? *h.indirect_count : h.count);
}

struct Channel {
  int gain;
  int* samples;
};

struct Recording {
  int channel_count;
  int* lengths;
  Channel* channels;
};

inline void describe(members& m, const Recording& r) {
  m.array(r.lengths, r.channel_count);
  m.array(r.channels, r.channel_count,
          [&](members& each, const Channel& c, std::size_t i) { each.array(c.samples, r.lengths[i]); });
}

struct Task {
  Item item;
  Task* next;
};

inline void describe(members& m, const Task& t) { m.object(t.next); }

struct Queue {
  Task* first;
};

inline void describe(members& m, const Queue& q) { m.object(q.first); }

struct Tagged {
  enum Kind : int { of_numbers, of_item, of_row } kind;
  union {
    int numbers[3];
    Item item;
    Row row;
  };
};

inline void describe(members& m, const Tagged& t) {
  if (t.kind == Tagged::of_numbers) m.keep(t.numbers);
  if (t.kind == Tagged::of_item) m.member(t.item);
  if (t.kind == Tagged::of_row) m.member(t.row);
}

struct Choice {
  std::variant<int, Item, Row> held;
};

struct Maybe {
  std::optional<Item> item;
  std::optional<Row> row;
};

struct Table {
  std::pmr::map<int, Item> entries;
};

/// Its constructor hides its members from ferry, and its description leaves two out.
struct Opaque {
  Opaque() : item{}, row{} {}

  const int* cache = nullptr;  ///< Stands for a container that only the host uses.
  Item item;
  int total = 0;
  Row row;
};

inline void describe(members& m, const Opaque& o) { m.member(o.item, o.row); }

template <class T>
struct Many {
  T* first;
  int count;
};

template <class T>
void describe(members& m, const Many<T>& many) {
  m.array(many.first, many.count);
}

struct World {
  Many<Row> rows;
  Many<Grid> grids;
  Many<Csr> matrices;
  Many<Hybrid> hybrids;
  Many<Recording> recordings;
  Many<Queue> queues;
  Many<Tagged> unions;
  Many<Choice> choices;
  Many<Maybe> maybes;
  Many<Table> tables;
  Many<Opaque> opaques;
};

}  // namespace ferry::test::sequences
