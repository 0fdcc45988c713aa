// Calls given the wrong kind of argument.

#include <vector>

#include <ferry/ferry.hpp>

struct Row {
  int* values;
};
void describe(ferry::members& m, const Row& r) { m.array(r.values, 1); }

struct Empty {};

struct Holder : private virtual Empty {
  int* numbers;
  long* longs;
  const int* constants;
  void* untyped;
  char** words;
  float (*triples)[3];
  short* fixed[2];
  Row* rows;
  std::vector<int> vector;

  double* get() const;
  int length() const;
};

void describing(ferry::members& m, const Holder& h) {
  m.array(h.get(), 1);                      // expect: pass the member itself, not a temporary. To read
  m.skip(h.length());                       // expect: pass the member itself, not a temporary
  m.link(h.fixed);                          // expect: a fixed array is copied with the struct
  m.link(h.vector);                         // expect: For a container or a smart pointer, use m.member(x)
  m.array(h.untyped, 1);                    // expect: use m.array_as<U>(p, n)
  m.array(h.numbers, 1.5);                  // expect: a count must be an integer
  m.array(h.numbers, 1, [](int /*i*/) {});  // expect: an each must be callable
  m.range(h.numbers, h.longs);              // expect: both ends of a range must point to the same type
  m.scratch(h.rows, 1);                     // expect: output and scratch take pointer-free elements
  m.output(h.constants, 1);                 // expect: its elements cannot be const
  m.rows(h.triples, 1, 3);                  // expect: m.rows takes a U**
  m.string(h.words);                        // expect: m.string takes a pointer to characters
  m.base<Row>(h);                           // expect: needs B to be a base class of x
  m.base<Empty>(h);                         // expect: a virtual base cannot be copied
}

struct Shape {
  virtual ~Shape() = default;
};
template <>
struct ferry::derived<Shape> : ferry::types<Row> {};

void describing(ferry::members& m, Shape* const& shape) {
  m.object(shape);  // expect: may name only classes that inherit from Base
}

void moving(ferry::mirror<std::vector<int>>& gpu) {
  gpu.pull(&Holder::length);  // expect: take pointers to data members
}

struct Bag {
  std::vector<Row> rows;
  int* numbers;
  short size;
};

void describe(ferry::members& m, const Bag& bag) {
  m.growable(bag.rows, 8);               // expect: a growable takes pointer-free, trivially copyable elements
  m.growable(bag.numbers, 8);            // expect: For a raw pointer, use m.growable(p, size, capacity)
  m.growable(bag.numbers, bag.size, 8);  // expect: the size of a growable must be a 32- or 64-bit integer
}
