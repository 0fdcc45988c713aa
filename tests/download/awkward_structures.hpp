#pragma once

// Structures whose descriptions depend on where their elements lie.

#include <cstddef>

#include <ferry/ferry.hpp>

/// As a C struct with a flexible array member, which C++ does not have.
template <class T>
struct Trailing {
  long count;
  const T* cursor;

  [[nodiscard]] const T* elements() const { return reinterpret_cast<const T*>(this + 1); }
};

template <class T>
void describe(ferry::members& m, const Trailing<T>& t) {
  m.hidden(t, t.elements(), t.count);
}

struct Channel {
  int* samples;
};

struct Recording {
  int count;
  int* lengths;
  Channel* channels;
};

inline void describe(ferry::members& m, const Recording& r) {
  m.array(r.lengths, r.count);
  m.array(r.channels, r.count,
          [&](ferry::members& each, const Channel& c) { each.array(c.samples, r.lengths[&c - r.channels]); });
}

/// Its length is in another described element.
struct Column {
  Column* model;
  int length;
  int* values;
};

inline void describe(ferry::members& m, const Column& c) {
  m.object(c.model);
  m.array(c.values, c.model != nullptr ? c.model->length : c.length);
}

struct Queue {
  int* begin;
  int* end;
  int* cursor;
};

inline void describe(ferry::members& m, const Queue& q) {
  m.link(q.cursor);
  m.range(q.begin, q.end);
}
