// Types that do not describe themselves.

#include <any>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include <ferry/ferry.hpp>

template <class T>
void refuse() {
  T* const objects = nullptr;
  static_cast<void>(ferry::upload(objects, 0));
}

struct Pointer {
  int count;
  float* __restrict values;
};
struct Outer {
  std::vector<Pointer> inner;
};
struct Callback {
  void (*call)();
};
struct ConstantReference {
  const int& other;
};
struct Reference {
  int& other;
};

union Either {
  int number;
  float real;
};
struct Tagged {
  int tag;
  union {
    int number;
    char* text;
  };
};

class Opaque {
 public:
  int get() const { return value_; }

 private:
  int value_ = 0;
};

struct Described {
  int* values;
};
void describe(ferry::members& m, const Described& d) { m.array(d.values, 1); }
struct Borrowing : Described {};

struct Empty {};
struct Diamond : virtual Empty {};
void describe(ferry::members& /*m*/, const Diamond& /*d*/) {}

struct Writable {
  int* values;
};
void describe(ferry::members& m, Writable& w) { m.array(w.values, 1); }

struct Header {
  int length;
  char text[0];
};

#define TEN(x) int x##0, x##1, x##2, x##3, x##4, x##5, x##6, x##7, x##8, x##9;
struct Wide {
  TEN(a) TEN(b) TEN(c) TEN(d) TEN(e) TEN(f) TEN(g) std::string name;
};

struct FancyDeleter {
  using pointer = std::shared_ptr<int>;
  void operator()(const pointer& /*object*/) const {}
};
struct alignas(32) AlignedDeleter {
  int state;
  void operator()(int* /*object*/) const {}
};

void mistakes() {
  refuse<Outer>();              // expect: T holds a raw pointer
  refuse<std::vector<int*>>();  // expect: T is a raw pointer
  refuse<Callback>();           // expect: T holds a function pointer
  refuse<void (*)()>();         // expect: T is a function pointer
  refuse<ConstantReference>();  // expect: T holds a reference, which cannot be moved
  refuse<Reference>();          // expect: T holds a reference, which cannot be moved
  refuse<Either>();             // expect: T is a union
  refuse<Tagged>();             // expect: T holds a union
  refuse<Opaque>();             // expect: so it cannot be inspected. Write void describe(ferry::members& m, const T& x)
  refuse<Borrowing>();          // expect: T inherits members
  refuse<Diamond>();            // expect: a virtual base cannot be copied
  refuse<Writable>();           // expect: must take the object by const reference
  refuse<Header>();             // expect: T ends in a flexible array
  refuse<Wide>();               // expect: T has more than 64 members

  refuse<std::vector<bool>>();                     // expect: Use std::vector<std::uint8_t>
  refuse<std::deque<int>>();                       // expect: valarray are not supported. Use std::vector
  refuse<std::list<int>>();                        // expect: valarray are not supported. Use std::vector
  refuse<std::set<int>>();                         // expect: Use a sorted std::vector or a std::map
  refuse<std::multimap<int, int>>();               // expect: Use a std::map of std::vector
  refuse<std::function<void()>>();                 // expect: Use std::variant or a virtual class
  refuse<std::any>();                              // expect: Use std::variant or a virtual class
  refuse<std::map<int, int, std::greater<>>>();    // expect: numbers or strings as keys, and std::less
  refuse<std::unordered_map<std::string, int>>();  // expect: For strings, use std::map
  refuse<std::unique_ptr<float[]>>();              // expect: m.hidden(x.pointer, x.pointer.get(), x.count)
  refuse<std::tuple<int&>>();                      // expect: a pair or tuple of references
  refuse<std::unique_ptr<int, FancyDeleter>>();    // expect: has a pointer type of its own
  refuse<std::unique_ptr<int, AlignedDeleter>>();  // expect: may be over-aligned
}
