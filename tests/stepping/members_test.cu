// A member transfer moves the right bytes or throws, whatever either side has changed since the last one.

#include <gtest/gtest.h>

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <ferry/ferry.hpp>

#include "support/host_arrays.hpp"
#include "support/targets.hpp"

namespace {

struct Point {
  float x;
};

class Wrapped {
 public:
  Point inside = {};

 private:
  [[maybe_unused]] int secret_ = 0;
};

}  // namespace

template <>
inline constexpr bool ferry::plain<Wrapped> = true;

namespace {

using ferry::errc;
using ferry::test::Heap;
using ferry::test::shrink_blocks;
using ferry::test::throws;

FERRY_SUITE(StaleMembers);
FERRY_SUITE(UnseenMembers);

struct Field {
  int width;
  int height;
  int* now;
  int* next;
  int step;
};

void describe(ferry::members& m, const Field& f) {
  m.array(f.now, f.width * f.height);
  m.array(f.next, 6);
}

TEST_P(StaleMembers, APushSeesThatAKernelSwappedItsArray) {
  Heap heap;
  Field host{2, 3, heap.zeroed<int>(6), heap.zeroed<int>(6), 0};
  auto gpu = ferry::upload(host, settings());
  gpu.push(&Field::now);
  const Field device = gpu.root();
  poke(gpu.get(), {2, 3, device.next, device.now, 0});
  host.now[0] = 7;
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Field::now); }, {"kernel"}));
  EXPECT_EQ(peek(device.now) + peek(device.next), 0);

  host.step = 1;
  gpu.push(&Field::step);
  EXPECT_EQ(gpu.root().step, 1);
  EXPECT_EQ(gpu.root().now, device.next);
}

TEST_P(StaleMembers, OneFactorOfALengthCannotMoveAlone) {
  for (const bool on_host : {true, false}) {
    Heap heap;
    Field host{2, 3, heap.zeroed<int>(6), heap.zeroed<int>(6), 0};
    auto gpu = ferry::upload(host, settings());
    if (on_host) {
      std::swap(host.width, host.height);
    } else {
      poke(&gpu.get()->width, 3);
      poke(&gpu.get()->height, 2);
    }
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Field::width); }));
    EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Field::height); }));
    EXPECT_EQ(host.width * host.height, 6);
    EXPECT_EQ(gpu.root().width * gpu.root().height, 6);
    gpu.push(&Field::width, &Field::height);
    EXPECT_EQ(gpu.root().width, host.width);
  }
}

struct Matrix {
  int width;
  int** rows;
};

void describe(ferry::members& m, const Matrix& x) { m.rows(x.rows, 2, x.width); }

TEST_P(StaleMembers, NorCanALengthThatOnlyAnEachUses) {
  Heap heap;
  Matrix host{3, heap.of({heap.zeroed<int>(3), heap.zeroed<int>(3)})};
  auto gpu = ferry::upload(host, settings());
  poke(&gpu.get()->width, 9);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Matrix::width); }));
  EXPECT_EQ(host.width, 3);
  gpu.push();
  host.width = 2;
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Matrix::width); }));
}

struct Circle {
  int radius;
};

struct Box {
  int width;
};

struct Shape {
  std::variant<Circle, Box, std::vector<int>> value;
};

template <class Alternative>
struct Become {
  Shape* shape;
  Alternative value;
  unsigned char index;

  /// libstdc++ keeps the index after the largest alternative.
  FERRY_HOST_DEVICE void operator()(std::size_t /*i*/) const {
    *reinterpret_cast<Alternative*>(shape) = value;
    reinterpret_cast<unsigned char*>(shape)[sizeof(std::vector<int>)] = index;
  }
};

TEST_P(StaleMembers, AVariantMustHoldTheSameOnBothSides) {
  shrink_blocks();
  std::vector<Shape> host(30, {Circle{1}});
  auto gpu = ferry::upload(host, settings(3));
  gpu.pull(&Circle::radius);
  host[20].value = Box{5};
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Box::width); }, {"Shape[20]"}));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Circle::radius); }));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Circle::radius, &Box::width); }));

  gpu.push();
  std::get<Box>(host[20].value).width = 6;
  launch(1, Become<Circle>{gpu.get() + 21, {8}, 0});
  gpu.pull(&Circle::radius);
  EXPECT_EQ(std::get<Box>(host[20].value).width, 6);
  EXPECT_EQ(std::get<Circle>(host[21].value).radius, 8);

  launch(1, Become<Box>{gpu.get() + 22, {9}, 1});
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Circle::radius); }));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Circle::radius); }));
  gpu.pull();
  launch(1, Become<Box>{gpu.get() + 22, {10}, 1});
  gpu.pull(&Box::width);
  EXPECT_EQ(std::get<Box>(host[22].value).width, 10);
}

struct Either {
  bool is_circle;
  union {
    Circle circle;
    int* number;
  };
};

void describe(ferry::members& m, const Either& e) {
  if (e.is_circle) m.member(e.circle);
  if (!e.is_circle) m.object(e.number);
}

TEST_P(StaleMembers, SoMustAUnion) {
  Heap heap;
  std::vector<Either> host = {{.is_circle = true, .circle = {1}}, {.is_circle = false, .number = heap.of({2})}};
  auto gpu = ferry::upload(host, settings());
  poke(&gpu.get()->circle.radius, 3);
  gpu.pull(&Circle::radius);
  EXPECT_EQ(host[0].circle.radius, 3);
  poke(gpu.get(), peek(gpu.get() + 1));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Circle::radius); }));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Circle::radius); }));
  EXPECT_EQ(host[0].circle.radius, 3);
  EXPECT_EQ(peek(gpu.root().number), 2);
}

TEST_P(StaleMembers, SoMustAPointerFreeOptional) {
  std::vector<std::optional<Circle>> host = {Circle{1}, std::nullopt};
  auto gpu = ferry::upload(host, settings());
  poke(gpu.get(), Circle{2});
  gpu.pull(&Circle::radius);
  EXPECT_EQ(host[0]->radius, 2);
  poke(gpu.get() + 1, Circle{3});
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Circle::radius); }, {"optional"}));
  gpu.pull();
  EXPECT_EQ(host[1]->radius, 3);
}

/// Gives a node another key that sorts the same, as erasing and inserting does when malloc hands the node out again.
template <class Key>
void rekey(std::map<Key, Circle>& map, const Key& from, const Key& to) {
  auto node = map.extract(from);
  node.key() = to;
  map.insert(std::move(node));
}

template <class Key>
void check_replaced_key(const Key& low, const Key& high, const Key& higher, const ferry::options& settings) {
  std::map<Key, Circle> host{{low, {1}}, {high, {2}}};
  auto gpu = ferry::upload(host, settings);
  gpu.push(&Circle::radius);
  gpu.pull();
  rekey(host, high, higher);
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.push(&Circle::radius); }, {"key"}));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(&Circle::radius); }, {"key"}));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(); }, {"key"}));
  EXPECT_TRUE(throws(errc::shape_changed, [&] { gpu.pull(ferry::relink); }, {"key"}));
  EXPECT_TRUE(host.contains(higher));
  gpu.push();
  gpu.pull();
  EXPECT_EQ(host.at(higher).radius, 2);
}

TEST_P(StaleMembers, AMapsKeysAreItsShape) {
  check_replaced_key(1, 5, 6, settings());
  check_replaced_key<std::string>("a", "m", "n", settings());
  check_replaced_key(std::string(40, 'a'), std::string(40, 'm'), std::string(40, 'n'), settings());
}

class Body {
 public:
  enum Listing : char { nothing, point, everything };

  explicit Body(Listing lists) : lists_(lists) {}

  Point at = {};
  double mass = 0;
  std::vector<Point> trail = {{}};

 private:
  friend void describe(ferry::members& m, const Body& b) {
    m.member(b.trail);
    if (b.lists_ != nothing) m.member(b.at);
    if (b.lists_ == everything) m.keep(b);
  }

  Listing lists_;
};

TEST_P(UnseenMembers, AnOpaqueClassWithRoomForOneMustSayWhatItHolds) {
  for (const auto listing : {Body::nothing, Body::point}) {
    Body host(listing);
    auto gpu = ferry::upload(host, settings());
    EXPECT_TRUE(throws(errc::undescribed, [&] { gpu.pull(&Point::x); }, {"Body holds a Point", "m.member"}));
    EXPECT_TRUE(throws(errc::undescribed, [&] { gpu.push(&Point::x); }));
    poke(&gpu.get()->mass, 3);
    gpu.pull(&Body::mass);
    EXPECT_EQ(host.mass, 3);
  }
  Body host(Body::everything);
  auto gpu = ferry::upload(host, settings());
  poke(&gpu.get()->at.x, 1);
  poke(gpu.device_address(&host.trail[0].x), 2);
  gpu.pull(&Point::x);
  EXPECT_EQ(host.at.x, 1);
  EXPECT_EQ(host.trail[0].x, 2);
}

struct Base {
  int id;
};

struct Unplaced : Base {
  Point at;
  int* data;
};

struct Numbers : Base {
  float a, b;
  std::vector<Point> points;
};

void describe(ferry::members& m, const Unplaced& u) { m.object(u.data); }
void describe(ferry::members& m, const Numbers& n) { m.member(n.points); }

TEST_P(UnseenMembers, SoMustADerivedStructThatHasOneSomewhere) {
  Unplaced host{};
  auto gpu = ferry::upload(host, settings());
  EXPECT_TRUE(throws(errc::undescribed, [&] { gpu.pull(&Point::x); }, {"Unplaced"}));
  poke(&gpu.get()->id, 4);
  gpu.pull(&Base::id);
  EXPECT_EQ(host.id, 4);

  Numbers plainly{{0}, 0, 0, {{}}};
  auto other = ferry::upload(plainly, settings());
  poke(other.device_address(&plainly.points[0].x), 5);
  other.pull(&Point::x);
  EXPECT_EQ(plainly.points[0].x, 5);
}

TEST_P(UnseenMembers, APointerFreeVariantOrAPlainClassIsNamed) {
  std::vector<std::variant<Point, int>> variants(2);
  auto gpu = ferry::upload(variants, settings());
  EXPECT_TRUE(throws(errc::undescribed, [&] { gpu.pull(&Point::x); }, {"variant"}));
  gpu.pull(&Circle::radius);

  std::vector<Wrapped> wrapped(2);
  auto other = ferry::upload(wrapped, settings());
  EXPECT_TRUE(throws(errc::undescribed, [&] { other.pull(&Point::x); }, {"Wrapped"}));
}

TEST_P(UnseenMembers, ACopyThatPlainlyHoldsNoneIsNoError) {
  std::vector<Shape> host(2);
  auto gpu = ferry::upload(host, settings());
  EXPECT_NO_THROW(gpu.pull(&Point::x));
  EXPECT_NO_THROW(gpu.push(&Field::step));
}

}  // namespace
